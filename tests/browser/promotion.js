// Makes prod the last stage and gives it an expiry, or takes a commit through staging to it.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn, status } from "./support.js";

const steps = {
  async link(page) {
    await page.getByLabel("The stage before").fill("dev");
    await press(page, "Save stage");
    await sees(page.getByRole("alert"), "Another stage already follows that one.");
    await page.getByLabel("The stage before").fill("staging");
    await press(page, "Save stage");
    await page.locator("#stages li").nth(2).waitFor();
    await page.getByLabel("Destroy at, in UTC").fill("2020-01-01T00:00");
    await press(page, "Save expiry");
    await sees(page.getByRole("alert"), "That time has passed");
    await page.getByLabel("Destroy at, in UTC").fill("2999-01-01T00:00");
    await press(page, "Save expiry");
    await press(page, "Extend by a week");
    await page.locator('#expiry [datetime^="2999-01-08"]').waitFor();
  },
  async promote(page, open) {
    await sees(page.locator("#stages"), "acme/greeting/null 1.0.0");
    await press(page, `Promote ${facts.sha} to staging`);
    await press(page, "Confirm and apply");
    await status(page, "Applied");
    await follow(page, "Environments");
    await page.getByRole("button", { name: `Promote ${facts.sha} to prod` }).waitFor();
    await inspect(page, "environments");
    await press(page, `Promote ${facts.sha} to prod`);
    await press(page, "Apply when approved");
    await sees(page, "1 approval");
    const approver = await open();
    await signIn(approver, new URL(page.url()).pathname, "approver");
    await press(approver, "Approve");
    await status(page, "Applied");
  },
};

await inBrowser(async (page, open) => {
  await signIn(page, "/app/acme/workspaces/prod/environments");
  await steps[facts.step](page, open);
});
assert.deepEqual(problems, []);
