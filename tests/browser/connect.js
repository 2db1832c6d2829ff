// Connects a service by OAuth, and picks a workspace from it.
import assert from "node:assert/strict";

import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page);
  await follow(page, "VCS");
  await page.locator(`a[href$="service=${facts.service}"]`).click();
  await follow(page, "OAuth application");
  await sees(page, `${facts.url}/app/settings/vcs-callback`);
  await page.getByLabel("Address").fill(` ${facts.address}/ `);
  await page.getByLabel("Client ID").fill(facts.key);
  await page.getByLabel("Client secret").fill(facts.secret);
  await press(page, "Continue");
  await sees(page, "Not authorized");
  await follow(page, "Authorize");
  if (facts.service === "gitea") {
    await page.locator("#user_name").fill("team");
    await page.locator("#password").fill(facts.password);
    await page.locator("#password").press("Enter");
    await page.locator("#authorize-app").click();
  }
  await sees(page, "Connected");
  await press(page, "Test");
  await sees(page, "The connection works");

  await follow(page, "New workspace");
  await follow(page, facts.repository);
  await sees(page, "Used as a module");
  assert.deepEqual(await page.locator(".row-link").allInnerTexts(), ["envs/dev", "envs/prod", "modules/network", "modules/service"]);
  await sees(page, "Needs replicas, subnet");
  await follow(page, "envs/dev");
  assert.equal(await page.getByLabel("Name", { exact: true }).inputValue(), "infra-envs-dev");
  await page.getByLabel("Name", { exact: true }).fill("dev");
  await page.getByLabel("Engine", { exact: true }).selectOption(facts.engine);
  await press(page, "Create workspace");
  await sees(page, "Needs review");
});
