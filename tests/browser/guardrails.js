// Writes a policy from a starter, tries it, sees it stop a plan beside a run task's findings, and overrides it.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

import { inspect, problems } from "./inspect.js";
import { follow, inBrowser, press, row, sees, signIn, status } from "./support.js";

const outcome = { "outcome-id": "COST-1", description: "Saves 40 a month <script>alert(1)</script>", body: "The **database** goes away.", tags: { Severity: [{ label: "Low", level: "info" }] } };
const service = createServer(async (request, response) => {
  const asked = await json(request);
  response.end();
  if (asked.access_token === "test-token") return;
  const data = { attributes: { status: "passed", message: "1 estimate", url: "https://costs.example/1" }, relationships: { outcomes: { data: [{ attributes: outcome }] } } };
  await fetch(asked.task_result_callback_url, { method: "PATCH", headers: { authorization: `Bearer ${asked.access_token}` }, body: JSON.stringify({ data }) });
}).listen(0, "127.0.0.1").unref();
await once(service, "listening");

await inBrowser(async (page) => {
  await signIn(page);
  await follow(page, "Policies");
  await follow(page, "Start from protected-types");
  const rego = (await page.getByLabel("Rego").inputValue()).replace("aws_db_instance", "terraform_data");
  await page.getByLabel("Rego").fill(`${rego}\n]`);
  await press(page, "Save policy");
  await sees(page.getByRole("alert"), "protected-types.rego line 21");
  await page.getByLabel("Rego").fill(rego);
  await press(page, "Try on the last 100 plans");
  await sees(page, "Of the last 2 plans, it would have stopped 1");
  await inspect(page, "policy-trial");
  await press(page, "Save policy");

  await follow(page, "New policy set");
  await page.getByLabel("Name", { exact: true }).fill("production");
  await page.getByLabel("protected-types").check();
  await page.getByLabel("In these workspaces", { exact: true }).fill("nowhere");
  await press(page, "Save set");
  await sees(page.getByRole("alert"), "no workspace named nowhere");
  await page.getByLabel("In these workspaces", { exact: true }).fill("database");
  await press(page, "Save set");
  await sees(page, "The set is saved");
  await press(page, "Try on the last 100 plans");
  await sees(page, "it would have stopped 1");
  await inspect(page, "policy-set");
  await follow(page, "Policies");
  await inspect(page, "policies");

  await follow(page, "Run tasks");
  await page.getByLabel("Name", { exact: true }).fill("costs");
  await page.getByLabel("Endpoint URL").fill(`http://127.0.0.1:${service.address().port}`);
  await press(page, "Add task");
  await page.getByRole("link", { name: "costs" }).waitFor();
  await page.getByLabel("In every workspace").check();
  await inspect(page, "run-tasks");
  await follow(page, "costs");
  await page.getByLabel("Description").fill("Estimates the bill");
  await inspect(page, "run-task");
  await press(page, "Save task");
  await sees(page, "Estimates the bill");
  await page.goto("/app/acme/workspaces/database/automation");
  await page.getByText("Attach a run task").click();
  await press(page, "Attach task");
  await sees(page.locator("#tasks"), "After the plan, advisory");

  await follow(page, "New run");
  await page.locator("[value=destroy]").check();
  await press(page, "Start run");
  await status(page, "Needs override");
  await sees(row(page, "terraform_data.greeting"), "Fails protected-types");
  await sees(row(page, "terraform_data.greeting"), "would be destroyed, and its type is protected.");
  await page.getByText("Saves 40 a month <script>").click();
  await page.locator("#gates .prose strong", { hasText: "database" }).waitFor();
  await inspect(page, "run-needs-override");
  await press(page, "Override");
  await sees(page.getByRole("alert"), "needs a reason");
  await page.getByLabel("Reason for the override").fill("It is a test database");
  await press(page, "Override");
  await sees(page.locator("#gates"), "admin overrode the policies: It is a test database");
  await press(page, "Confirm and apply");
  await status(page, "Applied");
});
service.close();
assert.deepEqual(problems, []);
