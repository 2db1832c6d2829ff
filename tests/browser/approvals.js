// An author's `apply -auto-approve` waits while two others review it: first a plan that is rejected, then one that is not.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

const commands = [];

function apply(name) {
  const options = { cwd: facts.project, env: { HOME: facts.home, CHECKPOINT_DISABLE: "1" }, timeout: 120_000, killSignal: "SIGKILL" };
  const child = spawn(facts.program, ["apply", "-auto-approve", "-no-color", "-var", `name=${name}`], options);
  const command = { child, output: "", closed: once(child, "close") };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (command.output += text));
  command.says = async (words) => {
    while (!command.output.includes(words)) {
      assert.equal(child.exitCode ?? child.signalCode, null, `It ended without saying "${words}":\n${command.output}`);
      await Promise.race([once(child.stdout, "data"), command.closed]);
    }
  };
  commands.push(command);
  return command;
}

const offers = (page, name) => page.getByRole("button", { name, exact: true }).count();

/** Sends what the missing button would have. */
async function forceApproval(page) {
  const csrf = await page.locator("[name=csrf]").first().inputValue();
  return (await page.request.post(page.url(), { form: { csrf, decision: "approve" }, maxRedirects: 0 })).status();
}

await inBrowser(async (first, open) => {
  const [author, second] = [await open(), await open()];
  for (const [name, page] of Object.entries({ author, first, second })) await signIn(page, "/", name);
  await sees(first, "No plan needs your approval");

  const earlier = apply("first try");
  await earlier.says("Waiting for 2 approvals.");
  assert.match(earlier.output, /Plan: 1 to add[^]*Reviewers can give it at http/);
  await first.getByRole("region", { name: "Waiting for you" }).getByRole("link").click();
  await press(first, "Approve");
  await earlier.says("Waiting for 1 approval.");
  await second.goto(earlier.output.match(/give it at (\S+)/)[1]);
  await second.getByLabel("Comment").fill("Wrong <b>name</b>");
  await press(second, "Reject");
  assert.equal((await earlier.closed)[0], 1);
  assert.match(earlier.output, /second rejected the plan: Wrong <b>name<\/b>/);
  await sees(first, "second rejected the plan: Wrong <b>name</b>");

  const later = apply("second try");
  await later.says("Waiting for 2 approvals.");
  for (const page of [author, first, second]) await page.goto(later.output.match(/give it at (\S+)/)[1]);
  await sees(first, "0 of 2");
  await sees(author, "This run is your own work");
  assert.deepEqual([await offers(author, "Approve"), await forceApproval(author)], [0, 403]);
  await first.getByLabel("Comment").fill("Better");
  await press(first, "Approve");
  await sees(first, "1 of 2");
  assert.deepEqual([await offers(first, "Approve"), await forceApproval(first)], [0, 409]);
  await later.says("Waiting for 1 approval.");
  await sees(second, "Approved: Better");
  await sees(second, "1 of 2");
  await second.screenshot({ path: `${facts.screenshots}/approval-light.png`, fullPage: true });
  assert.equal(await second.locator("#run-status").innerText(), "Needs approval");
  assert.doesNotMatch(later.output, /Creating/);

  await press(second, "Approve");
  assert.equal((await later.closed)[0], 0, later.output);
  assert.match(later.output, /Approved by second[^]*Creating[^]*Apply complete! Resources: 1 added/);
  await follow(author, "See the outputs");
  await sees(author, "hello, second try");
}).finally(() => commands.forEach(({ child }) => child.kill("SIGKILL")));
