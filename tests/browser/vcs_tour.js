// Uses every page that is about version control.

import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

async function connections(page) {
  await follow(page, "VCS");
  await inspect(page, "vcs");
  await follow(page, "GitHub");
  await follow(page, "GitHub App");
  await inspect(page, "vcs-new-app");
  await page.goto("/app/acme/new-connection?service=github_enterprise");
  await page.getByLabel("Address").fill(facts.address);
  await page.getByLabel("Name", { exact: true }).fill("Second <b>one</b>");
  await page.getByLabel("Token", { exact: true }).fill("mistyped");
  await press(page, "Test and connect");
  await sees(page.getByRole("alert"), "does not accept the connection's token");
  await inspect(page, "vcs-new-refused");
  await page.getByLabel("Token", { exact: true }).fill(facts.token);
  await press(page, "Test and connect");
  await sees(page, "As robot");
  await press(page, "Save");
  await sees(page, "The connection is saved");
  await sees(page.getByRole("heading", { level: 1 }), "Second <b>one</b>");
  await press(page, "Delete");
  await page.locator(".row-link[href*='/vcs/']").click();
  await inspect(page, "vcs-connection");
  await page.getByRole("link", { name: /to branch main/ }).click();
  await sees(page, "envs/prod/notes.tf changed.");
  await press(page, "Redeliver");
  await sees(page, "Redelivered");
  await inspect(page, "vcs-delivery");
}

async function picking(page) {
  await page.goto("/app/acme/new-workspace");
  await inspect(page, "vcs-new-workspace");
  await follow(page, "GitHub Enterprise Server");
  await page.getByLabel("Search by name").fill("INFRA");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=INFRA/);
  await inspect(page, "vcs-repositories");
  await follow(page, "team/infra");
  await page.getByLabel("Branch").selectOption("fewer-replicas");
  await press(page, "Switch branch");
  await page.waitForURL(/branch=fewer/);
  await sees(page, "Used as a module");
  await inspect(page, "vcs-directories");
  await follow(page, "modules/service");
  await page.getByText("What starts a run").click();
  await page.getByLabel("Also these paths").fill("policies/\n\nscripts/\n");
  await page.getByLabel("Plan on connecting").uncheck();
  await inspect(page, "vcs-picked");
  await press(page, "Create workspace");
  await sees(page, "The configuration needs a value for replicas, subnet");
  await inspect(page, "vcs-needs-variables");
  await follow(page, "Settings");
  await press(page, "Save settings");
  await sees(page, "The settings are saved");
  assert.equal(await page.getByLabel("Also these paths").inputValue(), "policies/\nscripts/");
  assert.equal(await page.getByLabel("Repository URL or name").inputValue(), "team/infra");
}

async function pullRequests(page) {
  await page.goto("/app/acme/workspaces/prod");
  await follow(page, "Commits");
  await inspect(page, "vcs-commits");
  await follow(page, "fewer-replicas");
  await sees(page, "Destroy module.service.terraform_data.instance[2]");
  await sees(page, "envs/dev/typo.tf:2");
  await inspect(page, "vcs-pull");
  await page.goBack();
  await follow(page, "From a fork");
  await inspect(page, "vcs-fork");
  await page.getByRole("button", { name: /^Allow/ }).click();
  await sees(page, "envs/prod/main_override.tf is not formatted");
}

await inBrowser(async (page) => {
  await signIn(page);
  for (const part of [connections, picking, pullRequests]) await part(page);
  assert.deepEqual(problems, []);
});
