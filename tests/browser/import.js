// Fills in a sensitive value that an import could not bring.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page, "/app/moved/workspaces/network");
  await sees(page, "No run starts until you fill in");
  await follow(page, "Set variables");
  await sees(page, "Needs its value");
  await inspect(page, "imported-variables");
  await follow(page, "Edit name");
  await page.getByLabel("Value", { exact: true }).fill(facts.value);
  await press(page, "Save variable");
  await page.getByRole("link", { name: "Edit name" }).waitFor();
  assert.equal(await page.getByText(/No run starts|Needs its value/).count(), 0);
});
assert.deepEqual(problems, []);
