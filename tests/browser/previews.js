// One step in the life of a preview, from its template's page.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn, status } from "./support.js";

const steps = {
  async enable(page) {
    await sees(page, "Previews are off.");
    await page.getByLabel("Make previews").check();
    await page.getByLabel("Outputs for the comment").fill("url, key");
    await press(page, "Save previews");
    await sees(page, "The next push to a pull request makes one.");
  },
  async confirm(page) {
    await inspect(page, "previews");
    await follow(page, facts.name);
    await follow(page, "feature");
    await press(page, "Confirm and apply");
    await status(page, "Applied");
  },
  destroyed: (page) => page.locator("#previews").getByText("Destroyed", { exact: true }).waitFor(),
};

await inBrowser(async (page) => {
  await signIn(page, "/app/acme/workspaces/dev/environments", facts.step === "enable" ? "admin" : "operator");
  await steps[facts.step](page);
});
assert.deepEqual(problems, []);
