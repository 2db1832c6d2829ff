// A state, a policy set's files and a configuration, each chosen in a form, and the run's downloads.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn, status } from "./support.js";

await inBrowser(async (page) => {
  const upload = async (label, file, button) => {
    await page.getByLabel(label, { exact: true }).setInputFiles(`${facts.files}/${file}`);
    await press(page, button);
  };
  await signIn(page, "/app/acme/workspaces/app/states");
  await follow(page, "Upload a state");
  await upload("State file", "state", "Upload state");
  await sees(page, "brought along");
  await page.goto("/app/acme/workspaces/app/states/upload");
  await upload("State file", "policies", "Upload state");
  await sees(page, "This is not a state file");
  await inspect(page, "upload-state");

  await page.goto(`/app/acme/policy-sets/${facts.set}`);
  await upload("Archive", "policies", "Upload policies");
  await sees(page, "From an upload");
  await page.getByText("Credentials for a private repository").click();
  await inspect(page, "upload-policies");

  await page.goto("/app/acme/workspaces/app/runs");
  await inspect(page, "no-runs");
  await follow(page, "Upload a configuration");
  await inspect(page, "upload-configuration");
  await upload("Archive", "configuration", "Upload and plan");
  await press(page, "Confirm and apply");
  await status(page, "Applied");
  await inspect(page, "uploaded-run");

  const download = async (name) => {
    const [file] = await Promise.all([page.waitForEvent("download"), follow(page, name)]);
    return readFile(await file.path());
  };
  assert.deepEqual(await download("Download the configuration"), await readFile(`${facts.files}/configuration`));
  assert.deepEqual(JSON.parse(await download("Download as JSON, with its secrets")).resource_changes[0].change.actions, ["create"]);
});
assert.deepEqual(problems, []);
