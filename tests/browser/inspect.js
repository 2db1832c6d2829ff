// Leaves screenshots of a page in light, in dark and on a phone, and notes what is too wide or not accessible.

import axe from "axe-core";

import { facts } from "./support.js";

const LOOKS = { light: ["light", 1280], dark: ["dark", 1280], phone: ["light", 375] };
export const problems = [];

export async function inspect(page, name) {
  await page.waitForLoadState();
  await page.evaluate(axe.source);
  for (const [look, [colorScheme, width]] of Object.entries(LOOKS)) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await page.evaluate(() => scrollTo(0, 0));
    await page.screenshot({ path: `${facts.screenshots}/${name}-${look}.png`, fullPage: true, caret: "initial" });
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) problems.push(`${name} is too wide (${look})`);
    if (look === "phone") continue;
    const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
    const matters = ({ impact, tags }) => ["serious", "critical"].includes(impact) || tags.includes("wcag2a") || tags.includes("wcag2aa");
    problems.push(...violations.filter(matters).map(({ id, nodes }) => `${name} (${look}): ${id} in ${nodes[0].html}`));
  }
  await page.setViewportSize({ width: 1280, height: 800 });
}
