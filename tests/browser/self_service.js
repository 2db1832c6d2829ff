// An admin uploads a module and offers it. Someone else makes a workspace from its form, and later moves that on.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn, status } from "./support.js";

async function upload(page, version, file) {
  await page.getByLabel("New version").fill(version);
  await press(page, "Add version");
  await page.getByLabel(`The files of ${version}`).setInputFiles(file);
  await page.getByLabel(`Why ${version} is deprecated`).waitFor();
}

await inBrowser(async (admin, open) => {
  await signIn(admin, "/app/acme/modules");
  await follow(admin, "Publish a module");
  await admin.getByLabel("Name", { exact: true }).fill("storefront");
  await admin.getByLabel("Provider").fill("null");
  await inspect(admin, "module-new");
  await press(admin, "Publish module");
  await upload(admin, "1.0.0", facts.first);
  await admin.getByLabel("Ready to use").check();
  await press(admin, "Save self-service");
  await sees(admin, "It is saved.");

  const page = await open();
  await signIn(page, "/app/acme/modules", "developer");
  await page.getByRole("link", { name: "Use storefront" }).waitFor();
  await inspect(page, "modules");
  await follow(page, "Use storefront");
  const field = (name) => page.getByLabel(name, { exact: true });
  const answers = {
    "Workspace name": "boutique",
    title: '${file("/etc/passwd")} <b>',
    replicas: "three",
    domains: "a.example\n\n%{ if x }$${y}\n",
    labels: "team = ${z}",
    limits: '{"cpu": "lots"}',
    payment_key: "key-canary",
  };
  for (const [name, text] of Object.entries(answers)) await field(name).fill(text);
  await field("size").selectOption("large");
  await press(page, "Create and plan");
  await sees(page, "replicas must be a number.");
  await sees(page, "limits.cpu must be a number.");
  assert.equal(await page.locator("[aria-invalid]").count(), 2);
  assert.deepEqual([await field("title").inputValue(), await field("payment_key").inputValue()], [answers.title, ""]);
  await inspect(page, "module-form");
  for (const [name, text] of Object.entries({ replicas: "3", limits: '{"cpu": 2}', payment_key: "key-canary" })) await field(name).fill(text);
  await press(page, "Create and plan");
  await press(page, "Confirm and apply");
  await status(page, "Applied");

  await upload(admin, "1.1.0", facts.second);
  await admin.getByLabel("Why 1.0.0 is deprecated").fill("It has no CDN.");
  await admin.getByRole("form", { name: "Version 1.0.0" }).getByRole("button", { name: "Deprecate" }).click();
  await sees(admin, "Undo deprecation");
  await inspect(admin, "module-settings");

  await follow(page, "Overview");
  await follow(page, "storefront 1.0.0");
  await sees(page, "This version is deprecated.");
  await sees(page.locator("#inputs"), "What customers see.");
  await sees(page.locator("#outputs"), "Every answer but the key.");
  await sees(page.locator("#resources"), "terraform_data.shop");
  assert.equal(await page.locator("#readme :is(img, script)").count(), 0);
  await page.getByText("Sizes", { exact: true }).click();
  await inspect(page, "module");
  await follow(page, "modules/banner");
  await sees(page.locator("#inputs"), "What the banner says.");
  await sees(page.locator("#usage"), "/acme/storefront/null//modules/banner");
  await follow(page, "examples/basic");
  await follow(page, "boutique");
  await follow(page, "Move to 1.1.0");
  await press(page, "Save and plan");
  await sees(page, "cdn is required");
  await field("cdn").selectOption("true");
  await press(page, "Save and plan");
  await press(page, "Confirm and apply");
  await status(page, "Applied");
  await follow(page, "Overview");
  await sees(page, "storefront 1.1.0");
});
assert.deepEqual(problems, []);
