import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, row, rows, sees, signIn, status } from "./support.js";

const home = "/app/acme/workspaces/ports";

async function browseTo(page, address) {
  await page.goto(`${home}/states`);
  await follow(page, "Browse resources");
  if (address) await follow(page, address);
}

async function propose(page, expected) {
  await press(page, "Propose the edit");
  await status(page, "Needs review");
  assert.deepEqual(await rows(page), expected);
}

async function confirm(page) {
  await press(page, "Confirm and apply");
  await status(page, "Applied");
}

async function edits(page) {
  await browseTo(page, "terraform_data.obsolete");
  await follow(page, "Taint");
  await propose(page, ["Changed terraform_data.obsolete"]);
  await confirm(page);

  await browseTo(page, "terraform_data.old_name");
  await follow(page, "Move");
  await page.getByLabel("New address").fill("two words");
  await press(page, "Propose the edit");
  await sees(page.getByRole("alert"), "is not an address");
  await inspect(page, "state-edit");
  await page.getByLabel("New address").fill(" terraform_data.new_name ");
  await propose(page, ["Moved terraform_data.new_name"]);
  await confirm(page);

  await browseTo(page, "random_integer.port");
  await follow(page, "Forget");
  await propose(page, ["Removed random_integer.port"]);
  await sees(page, "This changes the record, not the infrastructure.");
  await inspect(page, "state-edit-run");
  await confirm(page);

  await browseTo(page);
  await follow(page, "Edit the state");
  await page.getByLabel("Address", { exact: true }).fill("random_integer.port");
  await page.getByLabel("Its ID").fill("8080,1024,65535");
  await propose(page, ["Added random_integer.port"]);
  await sees(row(page, "random_integer.port"), /result\s*8080/);
  await confirm(page);
}

async function browsing(page) {
  const listed = () => page.locator("#resources .row code").allInnerTexts();
  await page.goto(`${home}/states`);
  await sees(page.locator(".row", { hasText: "Version 6" }), "1 added");
  await sees(page.locator(".row", { hasText: "Version 1" }), facts.commit);
  await inspect(page, "state-history");
  await page.getByLabel("From version").fill("1");
  await press(page, "Compare");
  await sees(page, "From version 1 to version 6");
  assert.deepEqual(await rows(page), ["Changed terraform_data.obsolete", "Added random_integer.port", "Moved terraform_data.new_name"]);
  await inspect(page, "state-compare");

  await browseTo(page);
  await inspect(page, "state-resources");
  await follow(page, "1 tainted");
  await page.waitForURL(/tainted=true/);
  assert.deepEqual(await listed(), ["terraform_data.obsolete"]);
  await page.getByLabel("Search the resources").fill("Longer ours");
  await press(page, "Search");
  await page.waitForURL(/q=/);
  assert.deepEqual(await listed(), ["terraform_data.handed_over"]);

  await page.goto("/app/acme/resources");
  await sees(page, "terraform_data.greeting");
  await inspect(page, "resources");
  await page.getByLabel("Search by address").fill("port");
  await page.keyboard.press("Enter");
  await page.waitForURL(/q=port/);
  assert.equal(await page.locator(".row").count(), 1);
  await follow(page, "random_integer.port");
  await sees(page.locator(".attributes"), /result\s*8080/);
  assert.deepEqual(await page.locator("#history .row-link").allInnerTexts(), ["Added in version 6", "Removed in version 5", "Added in version 2"]);
  await inspect(page, "state-resource");
}

async function rollbacks(page) {
  const preview = async (version) => {
    await page.goto(`${home}/states`);
    await follow(page, version);
    await follow(page, "Roll back to this");
    await sees(page, "This changes the record, not the infrastructure.");
  };
  await preview("Version 2");
  const previewed = await rows(page);
  assert.deepEqual(previewed, ["Changed random_integer.port", "Changed terraform_data.obsolete", "Moved terraform_data.old_name"]);
  await inspect(page, "rollback");
  await press(page, "Propose the rollback");
  await status(page, "Needs review");
  assert.deepEqual(await rows(page), previewed);
  await confirm(page);

  await preview("Version 1");
  await press(page, "Run this earlier commit again");
  await status(page, "Needs review");
  await sees(page.locator("#run .meta"), facts.commit);
  assert.deepEqual(await rows(page), ["Destroy random_integer.port"]);
  await press(page, "Discard");
  await status(page, "Discarded");
}

await inBrowser(async (page) => {
  await signIn(page);
  await sees(page, "ports");
  for (const part of [edits, browsing, rollbacks]) await part(page);
  assert.deepEqual(problems, []);
});
