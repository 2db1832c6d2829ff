// Follows the link that `login` prints: through the sign-in and the consent, back to the command.

import { facts, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page, facts.consent);
  await sees(page, "Let the command line in?");
  const callback = page.waitForRequest(/^http:\/\/localhost:\d+\/login\?.*\bcode=/);
  await press(page, "Allow");
  // The command may stop listening before it has answered, so its own output says whether the code arrived.
  await (await callback).response();
});
