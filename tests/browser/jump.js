// Ctrl+K, by keyboard alone, and its page without JavaScript.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, sees, signIn } from "./support.js";

await inBrowser(async (page, open) => {
  const type = async (words, key = "Control+k") => {
    await page.waitForLoadState();
    await page.keyboard.press(key);
    await page.keyboard.type(words);
  };
  const jump = async (words, keys, address) => {
    await type(words);
    for (const key of [...keys, "Enter"]) await page.keyboard.press(key);
    await page.waitForURL(`**/app/${address}`);
  };
  await signIn(page);
  await page.waitForURL("**/workspaces");
  await jump("app", [], "acme/workspaces/app");
  await jump("app", ["ArrowDown", "ArrowDown", "ArrowUp"], "acme/workspaces/a-app-0");
  await jump("app var", [], "acme/workspaces/app/variables");
  await jump("APP #1", [], `acme/workspaces/app/runs/${facts.first}`);
  await jump("app bold", [], `acme/workspaces/app/runs/${facts.second}`);
  await jump(` ${facts.first} `, [], `acme/workspaces/app/runs/${facts.first}`);
  await jump("keys acme", [], "acme/ssh-keys");
  await jump("tokens", [], "settings/tokens");

  await type("app s", "Meta+k");
  await sees(page.getByRole("listbox"), "<b>bold</b>");
  await inspect(page, "jump");
  await page.keyboard.type("nowhere");
  await sees(page, "Nothing that you may open");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  assert.match(page.url(), /settings.tokens$/);

  const plain = await open({ javaScriptEnabled: false });
  await signIn(plain);
  await follow(plain, "Jump to");
  await plain.getByRole("searchbox").fill("app settings");
  await plain.keyboard.press("Enter");
  await follow(plain, "Settings acme / app");
  await plain.waitForURL("**/app/settings");
  await page.goto("/app/settings/jump?q=app");
  await inspect(page, "jump-page");
});
assert.deepEqual(problems, []);
