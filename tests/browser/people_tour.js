// Uses every page that is about people: teams, access, the audit trail and site administration.

import assert from "node:assert/strict";

import { inspect, problems } from "./inspect.js";
import { facts, follow, inBrowser, press, sees, signIn } from "./support.js";

const region = (page, name) => page.getByRole("region", { name, exact: true });

async function team(page) {
  await follow(page, "Teams");
  await page.getByLabel("Name", { exact: true }).fill("Platform <crew>");
  await press(page, "Create team");
  await page.getByLabel("Read the audit trail").check();
  await page.getByLabel("Sign-in group").fill("platform");
  await press(page, "Save team");
  await page.getByLabel("A member's username or email").fill("nobody");
  await press(page, "Add to team");
  await sees(page.getByRole("alert"), "Invite them first");
  await page.getByLabel("What it is for").fill("Nightly pipeline");
  await press(page, "Create token");
  await sees(page, /^tru_/);
}

async function invite(page, guest) {
  await follow(page, "Members");
  await page.getByLabel("Email", { exact: true }).fill("guest@example.com");
  await page.getByLabel("Platform <crew>").check();
  await press(page, "Invite");
  await inspect(page, "members");
  await guest.goto(await page.locator(".copyable pre").innerText());
  await inspect(guest, "invited");
  await guest.getByLabel("Username").fill("guest");
  await guest.getByLabel("Password", { exact: true }).fill(facts.password);
  await press(guest, "Create account and join");
  await sees(guest, "No plan needs your approval");
}

async function access(page, guest) {
  await follow(page, "Projects");
  await follow(page, "Access to Default Project");
  await page.getByLabel("Access", { exact: true }).selectOption("write");
  await press(page, "Save access");
  await page.getByLabel("Approvals for every plan").selectOption("1");
  await page.getByLabel("Platform <crew>", { exact: true }).check();
  await press(page, "Save approvals");
  await inspect(page, "project-access");
  await sees(region(guest, "Waiting for you"), "Roll out release 2");
  await inspect(guest, "inbox");

  await page.goto("/app/acme/workspaces/billing/access");
  await page.getByLabel("Access", { exact: true }).selectOption("custom");
  await page.getByLabel("State", { exact: true }).selectOption("read-outputs");
  await press(page, "Save access");
  await follow(page, "Change Platform <crew>");
  await sees(region(page, "Teams"), "Reads runs, reads variables, reads outputs");
  await sees(region(page, "People"), "Write through Platform <crew>");
  await inspect(page, "access");
  await page.getByLabel("If it destroys or replaces").selectOption("2");
  await press(page, "Save approvals");
  await press(page, "Follow the project");
  await sees(page, "This is the rule of Default Project");
  await page.goto("/app/acme/teams");
  await inspect(page, "teams");
  await follow(page, "Platform <crew>");
  await inspect(page, "team");
}

async function removal(page, guest) {
  await follow(guest, "Roll out release 2");
  await inspect(guest, "run-approval");
  await page.goto("/app/acme/members");
  await follow(page, "guest");
  await sees(region(page, "Can reach"), "Every workspace in Default Project");
  await inspect(page, "member");
  await press(page, "Remove from organization");
  await sees(guest, "Nothing here");
  await follow(page, "Audit trail");
  await inspect(page, "audit");
  await page.getByLabel("Action").fill("member.remove");
  await press(page, "Filter");
  await page.waitForURL(/member.remove/);
  assert.equal(await page.locator(".event").count(), 1);
  const [file] = await Promise.all([page.waitForEvent("download"), follow(page, "CSV")]);
  assert.equal(file.suggestedFilename(), "audit.csv");
}

async function administration(page, guest) {
  await page.getByLabel("Account").click();
  await follow(page, "Site administration");
  await page.getByLabel("Change guest").click();
  await press(page, "Make a password reset link");
  await inspect(page, "admin-users");
  await guest.goto(await page.locator(".copyable pre").innerText());
  await inspect(guest, "reset");
  await guest.goto("/forgot-password");
  await inspect(guest, "forgot");
  await page.goto("/app/admin/organizations");
  await inspect(page, "admin-organizations");
  await follow(page, "Workers and queue");
  await press(page, "Create token");
  await inspect(page, "admin-workers");
  await follow(page, "Sign-in");
  await follow(page, "Add a provider");
  await page.getByLabel("Kind").selectOption("github");
  for (const [label, value] of [["Name", "github"], ["URL", facts.url], ["Client ID", "id"], ["Client secret", "canary"]]) {
    await page.getByLabel(label, { exact: true }).fill(value);
  }
  await press(page, "Save provider");
  await inspect(page, "admin-sign-in");
  await follow(page, "GitHub");
  assert.doesNotMatch(await page.content(), /canary/);
  await inspect(page, "admin-provider");
  await follow(page, "Audit trail");
  await inspect(page, "admin-audit");
  await page.goto("/app/settings/account");
  await inspect(page, "account");
  await guest.goto("/sign-in");
  await inspect(guest, "sign-in-providers");
}

await inBrowser(async (page, open) => {
  const guest = await open();
  await signIn(page);
  for (const part of [team, invite, access, removal, administration]) await part(page, guest);
  assert.deepEqual(problems, []);
});
