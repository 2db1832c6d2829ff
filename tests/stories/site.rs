//! Site administration, and the inbox.

use crate::support::pages::Pages;
use crate::support::*;

#[test]
fn a_site_admin_sees_the_queue_and_manages_accounts_but_enters_no_organization_unseen() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (root, person, workspace) = (site.site_admin(), site.outsider("person"), site.workspace("app"));
        let run = workspace.upload(&workload("hello")).run();
        let job = &root.api.all("admin/jobs")[0]["attributes"];
        assert_eq!([&job["kind"], &job["state"], &job["workspace-name"]], ["plan", "waiting", "app"]);
        let _worker = site.worker("builder", &[]);
        run.reaches("planned");
        assert_has(&root.pages.read("/app/admin/workers"), "builder");
        let token = root.api.all("admin/worker-tokens").remove(0);
        assert!(token["attributes"]["last-used-at"].is_string());
        root.api.delete(&format!("admin/worker-tokens/{}", text(&token["id"]))).ok();
        assert_has(
            &process::outcome(&mut site.worker_command(&site.url, "second"), "").unwrap_err(),
            "does not accept",
        );

        let act = |id: &str, action: &str| root.api.post(&format!("admin/users/{id}/actions/{action}"), json!({}));
        for action in ["suspend", "revoke_admin"] {
            act(&root.id, action).is_refused(409, "last site admin");
        }
        act(&person.id, "suspend").ok();
        assert_eq!(root.api.each("admin/users?filter[suspended]=true", "username"), ["person"]);
        act(&person.id, "unsuspend").ok();
        act(&person.id, "grant_admin").ok();
        assert_eq!(person.api.each("admin/organizations", "name"), ["acme"]);
        let page = root.pages.submit(&format!("/app/admin/users/{}", person.id), &[]).body;
        let link =
            format!("/reset-password/{}", page.split("/reset-password/").nth(1).unwrap().split('<').next().unwrap());
        Pages::signed_out(&site.url).post(&link, &[("password", "another password")]);
        Pages::sign_in(&site.url, "person", "another password");

        assert_eq!(root.api.get(&workspace.path("")).status, 404);
        root.pages.submit("/app/admin/organizations/acme/become-owner", &[]);
        root.api.get(&workspace.path("")).ok();
        assert_eq!(
            site.api.each("organizations/acme/audit-events?filter[actor]=root", "action"),
            ["team.add_member", "member.join"]
        );
    });
}

#[test]
fn the_inbox_has_what_waits_what_failed_and_what_is_stuck() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (waiting, failing, locked) =
            (site.workspace("waiting"), site.workspace("failing"), site.workspace("locked"));
        let writer = site.member("writer", &[&site.team_with("all", &["manage-workspaces"])]);
        let reader = site.member("reader", &[&site.team_on("readers", &waiting.id, "read")]);
        locked.upload(&workload("hello")).act("lock").ok();
        let stuck = locked.run();
        site.sql(&format!("UPDATE runs SET updated_at = '2020-01-01T00:00:00+00:00' WHERE id = '{}'", stuck.id));
        waiting.upload(&workload("hello")).run().reaches("planned");
        failing.upload(&config("broken {")).seen_by(&writer.api).run().reaches("errored");
        assert_eq!(writer.inbox(), ["failed failing", "mine failing", "confirm waiting", "stuck locked"]);
        assert_eq!(reader.inbox(), [""; 0]);
        failing.upload(&config("")).run().is_empty();
        assert_eq!(writer.inbox(), ["mine failing", "confirm waiting", "stuck locked"]);
        assert_has(&writer.pages.read("/"), "acme / waiting");
    });
}
