// Confirms the two runs that follow a merge, of which one is not as it was reviewed.
import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page, facts.same);
  await sees(page, `This is the plan that was reviewed on pull request #${facts.number}`);
  await press(page, "Confirm and apply");
  await sees(page.locator("#run-status"), "Applied");

  await page.goto(facts.other);
  await sees(page, "This plan differs from the one that was reviewed");
  await sees(page, "module.network.terraform_data.network: no longer changes");
  await page.screenshot({ path: `${facts.screenshots}/merged-${facts.service}.png`, fullPage: true });
  await press(page, "Confirm and apply");
  await sees(page.locator("#run-status"), "Applied");
  await follow(page, `pull request #${facts.number}`);
  await sees(page, "Not as reviewed");
});
