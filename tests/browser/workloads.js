import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, row, rows, sees, signIn, status, tap } from "./support.js";

const { runs } = facts;

async function applyAndRead(page) {
  await status(page, "Needs review");
  await page.locator("#plan-phase").evaluate((fold) => (fold.open = true));
  await sees(page.locator("[data-log=plan]"), "Plan: ");
  await press(page, "Confirm and apply");
  await status(page, "Applied");
  await sees(page.locator("[data-log=apply]"), "Apply complete");
}

async function secrets(page) {
  await applyAndRead(page);
  await page.locator("#progress").getByText("2. local-exec").click();
  await sees(page.locator("#progress"), "token is (sensitive)");
  await page.getByLabel("Search the apply log").fill("canary");
  await page.keyboard.press("Enter");
  await sees(page.locator("#apply-phase"), "Not found");

  const attributes = { key: "password", value: "canary-password-new", category: "terraform", sensitive: true };
  await fetch(facts.url + facts.variables, { method: "POST", headers: { authorization: `Bearer ${facts.token}` }, body: JSON.stringify({ data: { attributes } }) });
  await follow(page, "New run");
  await press(page, "Start run");
  await sees(row(page, "terraform_data.nested"), /password\s*sensitive → sensitive/);
  await inspect(page, "review-sensitive");
  await applyAndRead(page);
  await follow(page, "Graph");

  await follow(page, "States");
  await press(page, "Compare");
  await sees(row(page, "terraform_data.nested"), /password\s*sensitive → sensitive/);
  for (const address of ["terraform_data.nested", "local_sensitive_file.key", "random_password.generated"]) {
    await follow(page, "States");
    await follow(page, "Version 1");
    await follow(page, address);
    await sees(page.locator(".attributes"), "sensitive");
  }
  await follow(page, "Version 1 of the state");
  await sees(page.locator("#outputs"), "it holds a secret");
  await follow(page, "Roll back to this");
  await press(page, "Propose the rollback");
  await sees(row(page, "output.connection"), /sensitive → sensitive/);
}

await inBrowser(async (page) => {
  await signIn(page, runs.moved);
  await status(page, "Needs review");
  assert.deepEqual(await rows(page), [
    "Destroy terraform_data.obsolete",
    "Import random_integer.port",
    "Move terraform_data.new_name",
    "Forget terraform_data.handed_over",
    "Create output.port",
  ]);
  await sees(row(page, "new_name"), "Moved from terraform_data.old_name");
  await sees(row(page, "random_integer"), 'Imported as "8080,1024,65535"');
  await inspect(page, "review-moved");

  await page.goto(runs.drift);
  assert.deepEqual(await rows(page), ["Create local_file.motd", "Was deleted local_file.motd"]);
  await inspect(page, "review-drift");

  await page.goto(runs.warned);
  await sees(page.locator("#checks"), "check.redundant");
  await sees(page.locator("#notes .snippet"), "var.replicas is 1");
  await inspect(page, "review-checks");
  await page.goto(runs.refused);
  await sees(page.locator("#alarms"), "main.tf, line 18");
  assert.equal(await page.locator("#alarms mark").innerText(), "var.replicas <= 10");
  await sees(page.locator("[data-log=plan] [aria-current]"), "The quota allows ten replicas.");
  await inspect(page, "review-error");

  await page.goto(runs.secret);
  await secrets(page);
  assert.deepEqual(problems, []);

  // The tap does hear streams, and would hear a secret: only revealing an output sends one.
  assert.ok(tap.carried("event: log").length > 0);
  assert.deepEqual(tap.carried("canary-"), []);
  await follow(page, "Overview");
  await press(page, "Reveal connection");
  await sees(page, "canary-password-new");
  assert.equal(tap.carried("canary-").length, 1);
  facts.secrets = [];
});
