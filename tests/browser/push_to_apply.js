import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { writeFile } from "node:fs/promises";

import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  let loads = 0;
  page.on("load", () => loads++);
  await signIn(page);
  await follow(page, "New workspace");
  await page.getByLabel("Name", { exact: true }).fill("greeter");
  await page.getByLabel("Repository URL").fill(facts.repository);
  await page.getByLabel("Engine", { exact: true }).selectOption(facts.engine);
  await press(page, "Create workspace");
  await sees(page, "No runs yet");

  // The lock keeps the run waiting until its page is open, so that all of its log arrives live.
  await page.locator("#lock-menu summary").click();
  await press(page, "Lock workspace");
  await sees(page, "Locked by admin");
  await page.waitForLoadState();
  let before = loads;
  execSync(`git add --all && git commit -m 'Say hello' && git push ${facts.repository} HEAD`, { cwd: facts.clone, stdio: "pipe" });
  await sees(page, "Say hello");
  assert.equal(loads, before, "the run appears without a reload");

  await follow(page, "Say hello");
  await sees(page.locator("#decision"), "Waiting for admin to unlock");
  await page.waitForLoadState();
  before = loads;
  const csrf = await page.locator("[name=csrf]").first().inputValue();
  await page.request.post("/app/acme/workspaces/greeter/lock", { form: { csrf, change: "unlock" } });
  await sees(page.getByRole("log", { name: "Plan log" }), "Plan: 2 to add, 0 to change, 0 to destroy.");
  await sees(page.locator("#changes"), "terraform_data.greeting");
  await page.getByLabel("Comment").fill("Looks right");
  await page.getByLabel("Comment").press("Enter");
  await sees(page.locator("#run-status"), "Needs review");
  assert.equal(loads, before, "the plan appears without a reload, and Enter does not apply it");

  await press(page, "Confirm and apply");
  const log = page.getByRole("log", { name: "Apply log" });
  await sees(log, "(local-exec): first half");
  await sees(page.locator("#run-status"), "Applying");
  await page.waitForLoadState();
  before = loads;
  await writeFile(facts.gate, "second half\n");
  await sees(log, "(local-exec): second half");
  await sees(page.locator("#run-status"), "Applied");
  assert.equal(loads, before, "the apply ends without a reload");
  assert.equal(await log.getByText("(local-exec): first half").count(), 1);
  await sees(page.locator("#timeline"), "Looks right");

  await follow(page, "See the outputs");
  await sees(page.locator("#outputs"), "hello, world");

  // A live page ends with its sign-in.
  await page.request.post("/app/settings/sign-out", { form: { csrf } });
  await page.waitForURL(/sign-in/);
});
