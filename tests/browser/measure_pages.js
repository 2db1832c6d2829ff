// Loads each of two pages in turn, with nothing cached, and prints their median times and their sizes.

import { facts, inBrowser, signIn, tap } from "./support.js";

const ROUNDS = 15;

await inBrowser(async (page) => {
  await signIn(page);
  await page.waitForURL(/workspaces/);
  await page.addInitScript((words) => {
    const look = () => {
      const isThere = words ? document.querySelector("[data-log=apply]")?.textContent.includes(words) : document.readyState === "complete";
      if (isThere) window.usableAt = performance.now();
      else requestAnimationFrame(look);
    };
    look();
  }, facts.words);
  const [times, session] = [facts.pages.map(() => []), await page.context().newCDPSession(page)];
  const sizes = facts.pages.map(() => 0);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [at, path] of facts.pages.entries()) {
      await page.goto("about:blank");
      await session.send("Network.clearBrowserCache");
      const [before, refreshed] = [tap.bytes(), page.waitForResponse((one) => one.request().resourceType() === "fetch" && one.url().endsWith(path))];
      await page.goto(path);
      times[at].push(await (await page.waitForFunction(() => window.usableAt)).jsonValue());
      await (await refreshed).finished();
      sizes[at] = Math.max(sizes[at], tap.bytes() - before);
    }
  }
  console.log(JSON.stringify({ times: times.map((all) => all.sort((a, b) => a - b)[ROUNDS >> 1]), sizes }));
});
