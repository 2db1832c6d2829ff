// Uses every page that is about workspaces and their runs.

import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

async function runs(page) {
  for (const [name, path] of Object.entries(facts.runs)) {
    await page.goto(path);
    if (["applied", "failed", "lost"].includes(name)) await page.locator("[data-log=apply] p").first().waitFor();
    await inspect(page, `run-${name}`);
  }
  await page.goto(facts.runs.lost);
  await press(page, "Release workspace");
  await page.waitForURL("/app/acme/workspaces/slow");
  assert.doesNotMatch(await page.content(), /is held/);
  await page.goto(facts.runs.waiting);
  await page.getByLabel("Add to the timeline").fill("Is <b>this</b> expected?");
  await press(page, "Post");
  await sees(page.locator("#timeline"), "Is <b>this</b> expected?");
  await follow(page, "1 to create");
  await page.waitForURL(/action=create/);
  assert.equal(await page.locator("[id^=change-]").count(), 1);
  await follow(page, "Runs");
  await sees(page, "Waiting for run #2 to finish.");
  await inspect(page, "runs");
  await follow(page, "New run");
  await inspect(page, "run-new");
  await page.getByLabel("Plan only").check();
  await press(page, "Start run");
  await sees(page.locator("#run-status"), "Planned");
  await page.goto(facts.runs.queued);
  await press(page, "Go first");
  await sees(page.locator("#run-status"), "Needs review");
  await press(page, "Discard");
  await sees(page.locator("#run-status"), "Discarded");
}

async function variables(page) {
  await follow(page, "Variables");
  await page.getByLabel("Key", { exact: true }).fill("two words");
  await page.getByLabel("Value", { exact: true }).fill("\nkept\nas typed");
  await press(page, "Add variable");
  await sees(page.getByRole("alert"), "two words");
  await inspect(page, "variables");
  await page.getByLabel("Key", { exact: true }).fill("motd");
  await press(page, "Add variable");
  await follow(page, "Edit motd");
  assert.equal(await page.getByLabel("Value", { exact: true }).inputValue(), "\nkept\nas typed");
  await inspect(page, "variable");
  await press(page, "Delete");
  await follow(page, "Edit AWS_SECRET_ACCESS_KEY");
  await page.getByLabel("Description").fill("For the deploy role");
  await press(page, "Save variable");
  await sees(page, "For the deploy role");
  assert.doesNotMatch(await page.content(), /canary-|motd/);
}

async function imports(page) {
  await follow(page, "Import a file");
  await page.getByLabel("Or paste it").fill("zones = [");
  await press(page, "Preview");
  await sees(page.getByRole("alert"), /line 1/i);
  await inspect(page, "import");
  const file = Buffer.from("\ufeffexport REGION=eu-west-1\r\nDB_PASSWORD='canary-db'\r\nSIGNER=canary-signer\r\n", "utf16le");
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "prod.env", mimeType: "text/plain", buffer: file });
  await page.waitForFunction(() => document.querySelector("textarea").value.startsWith("export"));
  await press(page, "Preview");
  await page.getByLabel("Sensitive: SIGNER").check();
  assert.doesNotMatch(await page.content(), /canary-db/);
  await inspect(page, "import-preview");
  await press(page, "Import 3 variables");
  await sees(page, "eu-west-1");
  assert.doesNotMatch(await page.content(), /canary-/);
}

async function sets(page) {
  await follow(page, "All sets");
  await page.getByLabel("Name", { exact: true }).fill("Cloud account");
  await press(page, "Create set");
  await page.getByLabel("Kind").selectOption("env");
  await page.getByLabel("Key", { exact: true }).fill("REGION");
  await page.getByLabel("Value", { exact: true }).fill("us-east-2");
  await press(page, "Add variable");
  await page.getByLabel("And to these workspaces").fill("web-shop, nowhere");
  await press(page, "Save set");
  await sees(page.getByRole("alert"), "nowhere");
  await page.getByLabel("And to these workspaces").fill("web-shop");
  await page.getByLabel("Priority").check();
  await press(page, "Save set");
  await sees(page, "The set is saved");
  await inspect(page, "set");
  await follow(page, "Workspaces");
  await follow(page, "All runs");
  await sees(page, "acme / web-shop");
  await inspect(page, "all-runs");
  await follow(page, "Variable sets");
  await inspect(page, "sets");
  await page.goto("/app/acme/workspaces/web-shop/variables");
  await sees(page, "because that set has priority");
  await inspect(page, "variables-contested");
  await follow(page, "CLI");
  await sees(page.locator("#block"), 'name = "web-shop"');
  await inspect(page, "cli");
}

async function organization(page) {
  await page.goto("/app/acme/projects");
  await page.getByLabel("Name", { exact: true }).fill("Payments");
  await page.getByLabel("Tags").fill("team=payments, pci");
  await press(page, "Create project");
  await inspect(page, "projects");
  await follow(page, "Edit Payments");
  await inspect(page, "project");
  await page.goto("/app/acme/ssh-keys");
  await page.getByLabel("Name", { exact: true }).fill("Module reader");
  await page.getByLabel("Private key").fill(facts.key);
  await press(page, "Add key");
  await inspect(page, "ssh-keys");
  await follow(page, "Module reader");
  await inspect(page, "ssh-key");

  await page.goto("/app/acme/workspaces/billing/settings");
  await page.getByLabel("Project", { exact: true }).selectOption("Payments");
  await page.getByLabel("SSH key for modules").selectOption("Module reader");
  await page.getByLabel("Workspaces", { exact: true }).fill("web-shop");
  await press(page, "Save settings");
  await sees(page, "The settings are saved");
  assert.equal(await page.getByLabel("Workspaces", { exact: true }).inputValue(), "web-shop");
  await page.goto("/app/acme/projects");
  await follow(page, "team=payments");
  await sees(page, "billing");
  assert.equal(await page.getByText("web-shop").count(), 0);
  await inspect(page, "workspaces-tagged");

  await follow(page, "Settings");
  await press(page.getByRole("form", { name: "Organization token" }), "Create token");
  await sees(page, "Copy the token now.");
  await inspect(page, "organization-settings");
  await page.getByLabel("Type the organization's name").fill("acme");
  await press(page, "Delete organization");
  await sees(page.getByRole("alert"), "is locked or manages resources");
  await page.goto(`/app/settings/authorize?client_id=terraform-cli&response_type=code&code_challenge_method=S256&code_challenge=${"a".repeat(43)}&redirect_uri=http://localhost:10000/login`);
  await inspect(page, "consent");
}

async function states(page) {
  await follow(page, "States");
  await follow(page, "Version 1");
  assert.doesNotMatch(await page.content(), /hunter2/);
  await press(page, "Reveal password");
  await sees(page, "hunter2-hunter2");
  await inspect(page, "output");
}

async function settings(page) {
  await follow(page, "Settings");
  await page.getByLabel("Version").fill("~> 1.6");
  await press(page, "Save settings");
  await sees(page, "The settings are saved");
  await inspect(page, "settings");
  await page.goto("/app/acme/workspaces/empty");
  await inspect(page, "workspace-empty");
  await follow(page, "Settings");
  await page.getByLabel("Type the workspace's name").fill("empty");
  await press(page, "Delete workspace");
  await page.waitForURL("/app/acme/workspaces");
  await page.goto("/app/acme/workspaces/empty");
  await sees(page, "Nothing here");
  await inspect(page, "not-found");
}

async function account(page) {
  await page.goto("/app/settings/tokens");
  await page.getByLabel("What it is for").fill("Nightly pipeline");
  await press(page, "Create token");
  await sees(page, /^tru_/);
  await inspect(page, "tokens");
  await page.goto("/app/organizations");
  await inspect(page, "organizations");
  await page.getByLabel("Name", { exact: true }).fill("second");
  await press(page, "Create organization");
  await sees(page, "No workspaces yet");
  await inspect(page, "workspaces-empty");
  await follow(page, "New workspace");
  await inspect(page, "workspace-new");
  await page.getByLabel("Account").click();
  await press(page, "Sign out");
  await page.waitForURL("/sign-in");
  await inspect(page, "sign-in");
}

await inBrowser(async (page) => {
  await signIn(page);
  await sees(page, "web-shop");
  await inspect(page, "workspaces");
  await follow(page, "web-shop");
  await inspect(page, "workspace");
  for (const part of [runs, variables, imports, sets, states, settings, organization, account]) await part(page);
  assert.deepEqual(problems, []);
});
