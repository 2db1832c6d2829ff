import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, row, rows, sees, signIn, status } from "./support.js";

async function diffs(page) {
  assert.deepEqual(await rows(page), [
    "Destroy terraform_data.legacy_queue[0]",
    "Replace null_resource.database",
    'Create terraform_data.bucket["assets"]',
    "Update terraform_data.role",
    "Update module.service.terraform_data.instance",
    "Update output.image",
  ]);
  // The README's picture.
  await row(page, "terraform_data.role").locator("> summary").click();
  await page.evaluate(() => scrollTo(0, 0));
  await page.screenshot({ path: `${facts.screenshots}/readme.png`, fullPage: true, clip: { x: 0, y: 184, width: 1280, height: 1208 } });
  await sees(row(page, "legacy_queue"), "No longer in its count or for_each");
  await sees(row(page, "database"), "Cannot be updated in place. Forced by triggers");
  assert.equal(await row(page, "database").getByText('"orders"').isVisible(), false);
  await row(page, "database").getByText("2 unchanged").click();
  await sees(row(page, "database"), '"orders"');

  const role = row(page, "terraform_data.role");
  assert.deepEqual(await role.locator("li:has(> div > .tag) .after:visible").allInnerTexts(), ['"s3:PutObject"']);
  assert.deepEqual(await role.locator(".lines :is(ins, del, summary)").allInnerTexts(), ["9 unchanged lines", "serve --workers 4", "serve --workers 8"]);
  await sees(role, "known after apply");
}

async function filters(page) {
  await sees(row(page, "instance"), "12 instances");
  await row(page, "instance").locator("> summary").click();
  await follow(page, "List all 12");
  await page.waitForURL(/group=/);
  const last = row(page, "instance[11]");
  assert.equal(await last.locator("ul.diff").count(), 0);
  await last.locator("> summary").click();
  await sees(last, '"shop:2.0"');
  await follow(last, "Link");
  await page.waitForURL(/resource=/);
  assert.deepEqual(await rows(page), ["Update module.service.terraform_data.instance[11]"]);

  await follow(page, "Show all");
  await follow(page, "13 to update");
  await page.waitForURL(/action=update/);
  await page.getByLabel("Module").selectOption("root");
  await page.getByLabel("Filter the changes").fill("TERRAFORM_data");
  await press(page, "Filter");
  await page.waitForURL(/action=update&q=TERRAFORM_data&module=root/);
  assert.deepEqual(await rows(page), ["Update terraform_data.role"]);
}

async function keys(page) {
  await page.goto(facts.run);
  for (const key of "jjjkc") await page.keyboard.press(key);
  await page.keyboard.type("Is the **snapshot** taken? <script>alert(1)</script>");
  await page.keyboard.press("Tab");
  // The comment is on show before the new page listens to keys.
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  await sees(row(page, "database").locator(".remark strong"), "snapshot");
  await sees(page.locator("#timeline li", { hasText: "null_resource.database" }), "<script>alert(1)</script>");
  await page.keyboard.press("?");
  await sees(page.getByRole("dialog"), "No key applies a plan.");
  await inspect(page, "keys");
  await page.keyboard.press("Escape");
  await row(page, "terraform_data.role").locator("> summary").press("Enter");
  await inspect(page, "review");
  await page.keyboard.press("/");
  await page.keyboard.type("forced jk");
  assert.equal(await page.getByLabel("Filter the changes").inputValue(), "forced jk");
  await page.keyboard.press("Escape");
  await page.keyboard.press("g");
  await page.waitForURL(/graph/);
}

async function graph(page) {
  const node = (name) => page.locator(".node", { hasText: name });
  const left = async (name) => (await node(name).boundingBox()).x;
  assert.ok((await left("data.subnet")) < (await left("data.instance")) && (await left("data.instance")) < (await left("data.balancer")));
  assert.equal(await node("database").getAttribute("class"), "node replace");
  await inspect(page, "graph");
  await node("data.subnet").click();
  await sees(page, "What depends on");
  assert.deepEqual(await page.locator("#dependents .row code").allInnerTexts(), [
    "module.service.terraform_data.balancer",
    "module.service.terraform_data.instance",
    "null_resource.database",
  ]);
  await follow(page, "Collapse module.service");
  await sees(node("module.service").locator(".below"), "12 changes");
  await inspect(page, "graph-focused");
  await node("module.service").click();
  await node("data.balancer").waitFor();
}

await inBrowser(async (page, open) => {
  await signIn(page, facts.run);
  await status(page, "Needs review");
  for (const part of [diffs, filters, keys, graph]) await part(page);

  const plain = await open({ javaScriptEnabled: false });
  await signIn(plain, facts.run);
  await sees(row(plain, "database"), '"postgres-17"');
  await press(plain, "Confirm and apply");
  await sees(plain.locator("#timeline"), "Confirmed by admin");
  assert.deepEqual(problems, []);
});
