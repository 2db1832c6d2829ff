// Someone with no account follows an invitation, through Gitea and back.
import { facts, follow, inBrowser, press, sees } from "./support.js";

await inBrowser(async (page) => {
  await page.goto(facts.invitation);
  await page.screenshot({ path: `${facts.screenshots}/invitation-light.png` });
  await follow(page, "Continue with Gitea");
  await page.locator("#user_name").fill("engineer");
  await page.locator("#password").fill(facts.password);
  await page.locator("#password").press("Enter");
  await press(page, "Join as engineer");
  await sees(page, "No workspace is open to you");
});
