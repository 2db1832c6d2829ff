// Follows the link that `login` prints: through the sign-in and the consent, back to the command's own page.

import { facts, inBrowser, press, sees, signIn } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page, facts.consent);
  await sees(page, "Let the command line in?");
  await press(page, "Allow");
  await sees(page, "The login server has returned an authentication code");
});
