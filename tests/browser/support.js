import assert from "node:assert/strict";
import { chromium } from "playwright-core";

import { wiretap } from "./wiretap.js";

/** What the Rust test has set up. */
export const facts = JSON.parse(process.env.FACTS);
/** If the test names secrets, the browser goes through this, and the story fails if it is sent one. */
export const tap = facts.secrets && (await wiretap(facts.url));

/** Tells a story, and fails it if a script throws or the content security policy blocks anything. `open` gives another person a page. */
export async function inBrowser(story) {
  const args = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"];
  const browser = await chromium.launch({ executablePath: facts.chromium, args });
  const problems = [];
  const open = async (options) => {
    const page = await browser.newPage({ baseURL: tap?.url ?? facts.url, ignoreHTTPSErrors: true, viewport: { width: 1280, height: 800 }, ...options });
    page.setDefaultTimeout(60_000);
    page.on("pageerror", (error) => problems.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && problems.push(message.text()));
    page.on("dialog", (dialog) => (dialog.type() === "alert" && problems.push("a script was injected"), dialog.accept()));
    return page;
  };
  const page = await open();
  try {
    await story(page, open);
    assert.deepEqual([...problems, ...(facts.secrets ?? []).flatMap((secret) => tap.carried(secret))], []);
  } catch (error) {
    await page.screenshot({ path: `${facts.screenshots}/failure.png`, fullPage: true });
    throw error;
  } finally {
    await browser.close();
  }
}

export async function signIn(page, from = "/app/acme", name = "admin") {
  await page.goto(from);
  await page.getByLabel("Username or email").fill(name);
  await page.getByLabel("Password", { exact: true }).fill(facts.password);
  await press(page, "Sign in");
}

export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const follow = (page, name) => page.getByRole("link", { name, exact: true }).click();
export const sees = (scope, text) => scope.getByText(text).first().waitFor();
export const status = (page, label) => page.locator("#run-status").getByText(label, { exact: true }).waitFor();

export const row = (page, address) => page.locator(".resource", { has: page.locator(".what > code", { hasText: address }) });
/** Each change's verb and address. */
export const rows = (page) => page.locator(".resource").evaluateAll((all) => all.map((one) => [".verb", ".what > code"].map((part) => one.querySelector(part).textContent).join(" ")));
