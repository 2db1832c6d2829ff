//! Organizations, projects and tags.

use crate::support::api::Api;
use crate::support::workspace::bare_state;
use crate::support::*;

#[test]
fn a_project_passes_on_its_tags_and_its_execution_mode() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let project = site
            .api
            .create("organizations/acme/projects", json!({"name": "Payments", "default-execution-mode": "local"}));
        let (path, inside, _) = (format!("projects/{project}"), site.workspace("inside"), site.workspace("outside"));
        site.api.send("PATCH", &inside.path(""), json!({"relationships": {"project": {"data": {"id": project}}}})).ok();
        let binding = |value| json!([{"type": "tag-bindings", "attributes": {"key": "env", "value": value}}]);
        let tagged = |value| {
            site.api.each(
                &format!("organizations/acme/workspaces?filter[tagged][0][key]=env&filter[tagged][0][value]={value}"),
                "name",
            )
        };
        site.api.send("PATCH", &format!("{path}/tag-bindings"), binding("prod")).ok();
        assert_eq!(tagged("prod"), ["inside"]);
        site.api.send("PATCH", &inside.path("/tag-bindings"), binding("dev")).ok();
        assert_eq!([tagged("prod").len(), tagged("dev").len()], [0, 1]);

        assert_eq!(inside.attributes()["execution-mode"], "local");
        inside.update(json!({"execution-mode": "remote"}));
        assert_eq!(inside.attributes()["execution-mode"], "remote");
        inside.update(json!({"setting-overwrites": {"execution-mode": false}}));
        assert_eq!(inside.attributes()["execution-mode"], "local");

        site.api.post("organizations/acme/projects", json!({"name": "payments"})).is_refused(422, "name");
        assert_eq!(site.api.delete(&path).status / 100, 4);
        site.api.delete(&inside.path("")).ok();
        site.api.delete(&path).ok();
        assert_eq!(site.api.each("organizations/acme/projects", "name"), ["Default Project"]);
    });
}

#[test]
fn an_organization_s_token_sets_things_up_and_changes_no_infrastructure() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let issue = || {
            Api::new(
                &site.url,
                &text(
                    &site.api.post("organizations/acme/authentication-token", json!({})).ok()["data"]["attributes"]["token"],
                ),
            )
        };
        let (first, second) = (issue(), issue());
        assert_eq!(first.get("organizations/acme").status, 401);
        site.api.post("organizations", json!({"name": "other", "email": "ops@example.com"})).ok();
        assert_eq!(second.each("organizations", "name"), ["acme"]);
        assert_eq!(second.get("organizations/other").status, 404);

        let workspace =
            Workspace::new(&second, &second.post("organizations/acme/workspaces", json!({"name": "app"})).ok()["data"]);
        workspace.set("name", "x");
        site.existing("app").upload(&workload("hello")).act("lock").ok();
        let waiting = site.existing("app").run();
        let user = text(&second.get("account/details").ok()["data"]["id"]);
        for refused in [
            workspace.try_run(json!({}), None),
            workspace.write_state(&bare_state(1, "x")),
            second.post(&workspace.path("/configuration-versions"), json!({})),
            second.post("organizations", json!({"name": "own", "email": "ops@example.com"})),
            second.post(&format!("users/{user}/authentication-tokens"), json!({})),
            second.post(&format!("runs/{}/actions/force-execute", waiting.id), json!({})),
            second.delete("organizations/acme"),
        ] {
            assert!(matches!(refused.status, 403 | 404), "{}", refused.body);
        }
        site.api.delete("organizations/acme/authentication-token").ok();
        assert_eq!(second.get("organizations/acme").status, 401);
    });
}

#[test]
fn an_organization_is_deleted_only_when_it_manages_nothing() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("app");
        workspace.upload(&workload("hello")).set("name", "x").apply().reaches("applied");
        site.api.post("organizations/acme/varsets", json!({"name": "Everywhere", "global": true})).ok();
        site.api.delete("organizations/acme").is_refused(409, "app");
        workspace.run_with(json!({"is-destroy": true, "auto-apply": true})).reaches("applied");
        site.api.delete("organizations/acme").ok();
        assert_eq!(
            site.sql(
                "SELECT name FROM workspaces UNION SELECT name FROM projects UNION SELECT name FROM variable_sets"
            ),
            [""; 0]
        );
        site.api.post("organizations", json!({"name": "acme", "email": "ops@example.com"})).ok();
    });
}
