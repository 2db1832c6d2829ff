import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn, status } from "./support.js";

const { runs } = facts;
const steps = async (page) => (await page.locator(".step > summary").allInnerTexts()).map((text) => text.replace(/\s+[\d.]+ m?s\s+/, ": "));

await inBrowser(async (page) => {
  const progress = page.locator("#progress");
  await signIn(page, runs.careless);
  await sees(page.locator("#cautions"), "main.tf:11");
  await sees(page.locator("#cautions"), "Begin the command with set -e");
  await inspect(page, "cautions");
  await press(page, "Confirm and apply");
  await status(page, "Applied with warnings");
  await sees(progress, "This is a reading of the text");
  await follow(page, "its output");
  await sees(page.locator("[data-log=apply] [aria-current]"), "cp: cannot stat");
  await inspect(page, "step-doubtful");
  await follow(page, "Runs");
  await sees(page.locator("#runs"), "Applied with warnings");

  await page.goto(runs.ignored);
  await status(page, "Applied with warnings");
  assert.deepEqual(await steps(page), ["1. local-exec: Failed, ignored", "2. local-exec: Succeeded"]);
  assert.doesNotMatch(await page.locator(".step").first().innerText(), /second step ran/);
  await sees(page.locator(".step").first(), "monitoring agent unreachable");
  await inspect(page, "step-ignored");
  await press(page, "Run its provisioners again");
  await sees(page.locator("#changes"), "Replacement requested");
  await status(page, "Needs review");

  await page.goto(runs.remote);
  await sees(page.locator("#cautions"), 'Make "set -e" the first item of inline');
  assert.deepEqual(await steps(page), ["1. file: Succeeded", "2. remote-exec: Succeeded"]);
  await progress.getByText("2. remote-exec").click();
  await sees(progress, /listen = 8080\s+remote step done/);
  await inspect(page, "step-remote");

  for (const [run, words] of [[runs.hidden, "a failed Ansible task"], [runs.noHosts, "that Ansible matched no hosts"]]) {
    await page.goto(run);
    await status(page, "Applied with warnings");
    await sees(progress, words);
  }
  await page.goto(runs.playbook);
  await sees(progress, "the service did not answer");
  await press(page, "Replace and run again");
  await status(page, "Needs review");

  await page.goto(runs.stuck);
  await sees(progress, "draining b");
  await sees(progress, "It was not destroyed.");
  assert.equal(await progress.getByRole("button").count(), 0);

  await page.goto(runs.failed);
  await sees(progress, "The resource is tainted.");
  await sees(progress.locator(".operation", { hasText: "announce" }), "Not started");
  await page.keyboard.press("f");
  assert.match(await page.locator(":focus").innerText(), /^2\. local-exec[^]*Failed/);
  await inspect(page, "step-failed");
  await press(page, "Keep it (untaint)");
  await sees(page.locator("#changes"), "Untainted");
  await press(page, "Confirm and apply");
  await status(page, "Applied");
  await page.goto(runs.failed);
  await sees(progress, "The current state does not have it as tainted.");
  assert.deepEqual(problems, []);
});
