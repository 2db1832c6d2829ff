// Makes a workspace of each Terragrunt unit in a repository.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page, facts.page);
  await sees(page.locator("#units"), "after live/network");
  await page.getByLabel("Start of each name").fill("tg");
  await page.getByLabel("Engine").selectOption(facts.engine);
  await inspect(page, "terragrunt-units");
  await press(page, "Create workspaces");
  await sees(page, "tg-live-app");
});
assert.deepEqual(problems, []);
