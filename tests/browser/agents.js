// Sets up an agent pool, starts an agent with the command that its page gives, and watches it work.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn, status } from "./support.js";

await inBrowser(async (page, open) => {
  await signIn(page);
  await follow(page, "Agents");
  await inspect(page, "pools-empty");
  await page.getByLabel("Name").fill("datacenter");
  await press(page, "Create pool");
  await sees(page, "None has connected");
  const poolPage = page.url();
  await page.getByLabel("Description of a new token").fill("Rack 7");
  await press(page, "Create token");
  await sees(page, "--work-dir terrace-agent");
  const command = await page.locator(".copyable pre").textContent();
  await inspect(page, "pool-token");

  const runner = await open();
  await signIn(runner, "/app/acme/workspaces/database/settings");
  await runner.getByLabel("Plans and applies run").selectOption({ label: "On the agents of datacenter" });
  await runner.getByLabel("Auto-apply").check();
  await press(runner, "Save settings");
  await sees(runner, "The settings are saved");
  await runner.goto("/app/acme/workspaces/database/runs/new");
  await press(runner, "Start run");
  await sees(runner.locator("#decision"), "Waiting for an agent of the pool datacenter. None is connected.");
  await inspect(runner, "run-without-agent");
  await follow(page, "watch the agent connect");
  await sees(page, "No agent is connected, and 1 job is waiting.");

  const env = { ...facts.environment, PATH: `${dirname(facts.program)}:${facts.environment.PATH}` };
  const agent = spawn("sh", ["-c", `exec env ${command}`], { cwd: facts.directory, env, stdio: "inherit" });
  try {
    await sees(page.locator("#agents"), "Apply in database");
    await sees(page.locator("#agents"), "rack-7 <b>a</b>");
    await sees(page.locator("#agents"), "Busy");
    await inspect(page, "pool");
    await sees(runner.getByRole("log", { name: "Apply log" }), "pausing");
    await press(runner, "Cancel run");
    await status(runner, "Canceled");
    await sees(page.locator("#agents"), "Idle");
    agent.kill();
    await once(agent, "exit");
    await sees(page.locator("#agents"), "Exited");
  } finally {
    agent.kill("SIGKILL");
  }

  await page.getByLabel("Only for those below").check();
  await page.getByLabel("Payments").check();
  await page.getByLabel("Workspaces", { exact: true }).fill("billing");
  await press(page, "Save pool");
  await sees(page.getByRole("alert"), "The workspace database uses this pool");
  await page.getByLabel("Workspaces", { exact: true }).fill("billing, Database");
  await press(page, "Save pool");
  await sees(page, "The pool is saved");
  assert.equal(await page.getByLabel("Workspaces", { exact: true }).inputValue(), "billing, database");
  assert.ok(await page.getByLabel("Payments").isChecked());
  await press(page, "Revoke");
  await page.getByText("Rack 7", { exact: true }).waitFor({ state: "detached" });
  await follow(page, "Agents");
  await inspect(page, "pools");

  await page.goto("/app/admin/organizations");
  await page.getByLabel("Runs at once").fill("3");
  await press(page, "Set");
  await page.locator("[name=limit][value='3']").waitFor();
  await inspect(page, "admin-limit");
  await page.goto("/app/acme/settings");
  await sees(page, "limited the organization to 3 at once");

  await runner.goto("/app/acme/workspaces/database/settings");
  await runner.getByLabel("Plans and applies run").selectOption({ label: "As the project says" });
  await press(runner, "Save settings");
  await sees(runner, "The settings are saved");
  await page.goto(poolPage);
  await press(page, "Delete");
  await sees(page, "No agent pools");
});
assert.deepEqual(problems, []);
