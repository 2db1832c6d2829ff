// Finds drift and repairs it, with a notification, a run trigger and a schedule set up on the way.
import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, row, sees, signIn, status } from "./support.js";

await inBrowser(async (page) => {
  await signIn(page, "/app/acme/workspaces/motd/notifications");
  await page.getByLabel("Name", { exact: true }).fill("Operations");
  await page.getByLabel("Send to").selectOption("Email");
  await page.getByLabel("admin@example.com").waitFor();
  await page.getByLabel("Send to").selectOption("Slack");
  await page.getByLabel("Webhook URL").fill("hooks.example");
  await press(page, "Add notification");
  await sees(page.getByRole("alert"), "starts with https://");
  await page.getByLabel("Webhook URL").fill(facts.receiver);
  await press(page, "Add notification");
  await page.getByRole("link", { name: "Operations" }).waitFor();
  await inspect(page, "notifications");

  await page.goto("/app/acme/workspaces/app/automation");
  await page.getByText("Add a source").click();
  await page.getByLabel("Source workspace").fill("motd");
  await press(page, "Add trigger");
  await page.locator("#triggers").getByRole("link", { name: "motd" }).waitFor();
  await press(page, "Apply automatically");
  await sees(page, "Triggered runs are applied automatically.");
  await page.getByText("Add a schedule").click();
  await page.getByLabel("Cron line").fill("0 25 * * *");
  await press(page, "Add schedule");
  await sees(page.getByRole("alert"), "is not valid");
  await page.getByLabel("Cron line").fill("0 6 29 2 *");
  await page.getByLabel("Time zone").fill("Europe/Berlin");
  await press(page, "Add schedule");
  await sees(page.locator("#schedules"), "Next:");
  await inspect(page, "automation");

  await page.goto("/app/acme/workspaces/motd/health");
  await press(page, "Assess regularly");
  await sees(page, "Next:");
  await press(page, "Assess now");
  await sees(page.locator("#health-status"), "Drifted");
  await sees(row(page, "local_file.motd"), "managed by Terrace");
  await inspect(page, "health-drifted");
  await page.goto("/app/acme/health");
  await sees(page, "2 of 2 need attention");
  await inspect(page, "health");
  await follow(page, "motd");
  await press(page, "Restore the configuration");
  await press(page, "Confirm and apply");
  await status(page, "Applied");
  await follow(page, "Health");
  await sees(page.locator("#health-status"), "Healthy");

  await page.goto("/app/acme/workspaces/app/runs");
  await follow(page, "Triggered by motd");
  await status(page, "Applied");
  await page.goto("/app/acme/workspaces");
  await follow(page, "Map");
  await sees(page.locator("#links"), "motd → app");
  assert.equal(await page.locator(".graph .edge").count(), 2);
  await inspect(page, "map");

  await page.goto("/app/acme/workspaces/motd/notifications");
  await follow(page, "Operations");
  await press(page, "Send a test");
  await page.locator("#deliveries").getByText("Test message").nth(1).waitFor();
  await sees(page.locator("#deliveries"), "Drift detected");
  await inspect(page, "notification");

  await page.goto("/app/acme/teams");
  await follow(page, "owners");
  await follow(page, "Notifications");
  await inspect(page, "team-notifications");
  await page.goto("/app/admin/identity");
  await press(page, "Rotate now");
  await page.getByText("Signing", { exact: true }).waitFor();
  await inspect(page, "admin-identity");
});
assert.deepEqual(problems, []);
