import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";

import { inspect, problems } from "./inspect.js";
import { facts, inBrowser, press, row, sees, signIn, status } from "./support.js";

await inBrowser(async (page) => {
  const [log, tools] = [page.getByRole("log", { name: "Apply log" }), page.locator("#apply-phase .log-tools")];
  const [chosen, operation] = [log.locator("[aria-current]"), (name) => page.locator(".operation", { hasText: name })];
  const isInView = (line) => line.evaluate((one, box = one.closest(".log")) => one.offsetTop >= box.scrollTop && one.offsetTop < box.scrollTop + box.clientHeight);

  await signIn(page, facts.run);
  const markup = '"<img src=x onerror=alert(1)>"';
  await sees(row(page, `quick[${markup}]`).locator(".after"), markup);
  await press(page, "Confirm and apply");
  await sees(log, /before 3000$/);
  await sees(operation("data.step").locator(".console"), "before 3000");
  await sees(operation("data.step"), "Creating");
  await sees(operation(`quick[${markup}]`), "Created");
  await sees(operation("data.after"), "Waiting");
  await sees(operation("data.step").locator("[data-since]"), /^[1-9]\d* s$/);
  assert.deepEqual(await page.getByRole("progressbar").evaluate((bar) => [bar.value, bar.max]), [1, 3]);
  await inspect(page, "apply-live");

  // Looking at an earlier line stops the following.
  await tools.getByRole("searchbox").fill("NEEDLE");
  await page.keyboard.press("Enter");
  await sees(tools, "1 of 1");
  await sees(chosen, "Needle one");
  await writeFile(facts.gate, "opened\n");
  await status(page, "Errored");
  assert.ok(await isInView(chosen));
  assert.equal(await log.locator(".green").innerText(), "green");
  await sees(log, "green <b>text</b>");

  await page.reload();
  await sees(chosen, "Creation errored");
  assert.ok(await isInView(chosen));
  assert.ok((await log.locator("p").count()) < 500, "only a part of the log is fetched");
  await log.getByText(/before 2990$/).getByRole("link").click();
  await page.reload();
  await sees(chosen, /before 2990$/);

  // Scrolling up reaches the start with no line lost or doubled, and the page drops what is far below.
  await page.waitForFunction(() => {
    document.querySelector("[data-log=apply]").scrollTop = 0;
    return document.querySelector("[data-log=apply] [data-at='0']");
  });
  const numbers = (await log.locator("p").allInnerTexts()).flatMap((text) => text.match(/\): before (\d+)$/)?.[1] ?? []).map(Number);
  assert.deepEqual(numbers, numbers.map((_, at) => at + 1));
  assert.ok(numbers.length > 500 && numbers.length < 3000, `${numbers.length} lines`);
  await press(tools, "End");
  await sees(log, "Error: local-exec provisioner error");

  const [download] = await Promise.all([page.waitForEvent("download"), tools.getByRole("link").click()]);
  assert.match(Buffer.concat(await (await download.createReadStream()).toArray()).toString(), /green <b>text<\/b>[^]*before 1500\n[^]*needle two/);
  assert.deepEqual(problems, []);
});
