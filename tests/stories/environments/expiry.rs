//! Workspaces that are destroyed at a time, or after inactivity.

use crate::support::automation::{LOOPBACK, outside};
use crate::support::http::Mock;
use crate::support::*;

const PAST: &str = "2020-01-01T00:00:00Z";

#[test]
fn an_idle_workspace_is_reminded_extended_and_then_destroyed() {
    story(|setup| {
        let (site, receiver) = (Site::start(setup, LOOPBACK), Mock::accepting());
        let path = format!("projects/{}", text(&site.api.all("organizations/acme/projects")[0]["id"]));
        site.api.patch(&path, json!({"auto-destroy-activity-duration": "2h"})).ok();
        let workspace = site.workspace("sandbox");
        let expiry = || text(&workspace.attributes()["auto-destroy-at"]);
        workspace
            .notify(
                "generic",
                &receiver.url,
                &["workspace:auto_destroy_reminder", "workspace:auto_destroy_run_results"],
            )
            .ok();
        workspace.update(json!({"auto-destroy-at": PAST}));
        wait_until("the time to pass with nothing to destroy", || {
            site.sql("SELECT id FROM workspaces WHERE expiry_due_at IS NULL").len() == 1
        });
        workspace.upload(&workload("hello")).apply().reaches("applied");
        let after_activity = expiry();
        assert!(after_activity > text(&workspace.attributes()["created-at"]), "{after_activity}");

        site.sql("UPDATE workspaces SET expiry_due_at = created_at");
        let told = |words: &str| receiver.posts("/").iter().filter(|post| post["message"] == words).count();
        wait_until("the reminder", || told("It expires soon") == 1);
        let pages = site.pages();
        assert_has(&pages.read(&workspace.page("")), "Its resources will be destroyed");
        pages.submit(&workspace.page("/extend"), &[("by", "soon")]).is_refused(422, "such as 14d");
        assert_eq!(pages.submit(&workspace.page("/extend"), &[("by", "7d")]).status, 303);
        assert!(expiry()[..10] > after_activity[..10]);
        assert_lacks(&pages.read(&workspace.page("")), "Its resources will be destroyed");

        // Neither a plan that waits nor its files, which nobody confirmed, have a say in the destroy.
        let waiting = workspace
            .upload(&workload("hello").with("more.tf", "output \"more\" { value = 1 }"))
            .run()
            .reaches("planned");
        workspace.upload(&config("not HCL")).update(json!({"auto-destroy-at": PAST}));
        assert_has(&waiting.reaches("discarded").reason(), "has expired");
        assert_eq!(workspace.run_number(3).reaches("applied").counts("apply"), "+0 ~0 -1");
        wait_until("the result", || told("It expired") == 1);
        assert_eq!((&workspace.attributes()["auto-destroy-at"], workspace.resources()), (&Value::Null, Vec::new()));
        assert!(site.audit().contains(&"admin workspace.extend".to_owned()));
    });
}

#[test]
fn a_workspace_is_deleted_only_after_its_destroy_succeeded() {
    story(|setup| {
        let (directory, mount) = outside();
        let (site, permission) = (Site::start(setup, &["--sandbox-mount", &mount]), directory.path().join("may-go"));
        let stubborn = format!(
            "resource \"terraform_data\" \"it\" {{\n provisioner \"local-exec\" {{\n when = destroy\n command = \"test -f {}\"\n }}\n}}",
            permission.display()
        );
        let workspace = site.workspace("stubborn");
        workspace.upload(&config(&stubborn)).apply().reaches("applied");
        let is_stopped_by = |words: &str| {
            wait_until(words, || workspace.attributes()["auto-destroy-error"].to_string().contains(words))
        };
        workspace.act("lock").ok();
        workspace
            .update(json!({"auto-destroy-at": PAST, "auto-destroy-deletes-workspace": true, "required-approvals": 1}));
        is_stopped_by("until the workspace is unlocked");
        workspace.act("unlock").ok();
        let destroy = workspace.run_number(2).reaches("confirmed");
        site.member("approver", &[&site.owners()]).acts(&destroy, "approve").ok();
        destroy.reaches("errored");
        is_stopped_by("Run #2 did not destroy everything");
        assert_eq!(workspace.resources(), ["it"]);

        std::fs::write(permission, "").unwrap();
        workspace.update(json!({"required-approvals": 0}));
        workspace.run_with(json!({"is-destroy": true, "auto-apply": true}));
        wait_until("the workspace to go", || site.api.get(&workspace.path("")).status == 404);
        let trail = site.audit();
        assert_eq!(trail[trail.len() - 2..], ["(system) run.applied", "(system) workspace.delete"]);
    });
}

#[test]
fn a_destroy_waits_for_expiring_readers_and_is_called_off_with_its_time() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let [network, app] = ["network", "app"].map(|name| site.workspace(name));
        network.update(json!({"global-remote-state": true}));
        network.upload(&workload("hello")).apply().reaches("applied");
        let reading = r#"data "terraform_remote_state" "it" {
          backend = "remote"
          config  = { hostname = "localterraform.com", organization = "acme", workspaces = { name = "network" } }
        }"#;
        app.upload(&workload("hello").with("reads.tf", reading)).apply().reaches("applied");
        app.update(json!({"auto-destroy-at": PAST, "required-approvals": 1}));
        let destroy = app.run_number(2).reaches("confirmed");
        network.update(json!({"auto-destroy-at": PAST}));
        wait_until("the network to wait", || {
            network.attributes()["auto-destroy-error"].to_string().contains("read its outputs")
        });
        assert_eq!(network.runs().len(), 1);

        app.update(json!({"auto-destroy-at": null}));
        assert_has(&destroy.reaches("canceled").reason(), "more time");
        assert_eq!(network.run_number(2).reaches("applied").counts("apply"), "+0 ~0 -1");
        assert_eq!(app.resources().len(), 2);
    });
}

#[test]
fn a_destroy_with_a_configuration_that_was_never_applied_waits_for_a_person() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let [old, moved] = ["old", "moved"].map(|name| site.workspace(name));
        old.upload(&workload("hello")).apply().reaches("applied");
        moved.upload(&workload("hello")).act("lock").ok();
        moved.write_state(&old.state()).ok();
        moved.act("unlock").ok();
        moved.update(json!({"auto-destroy-at": PAST}));
        assert_eq!(moved.run_number(1).reaches("planned").attributes()["auto-apply"], false);
    });
}
