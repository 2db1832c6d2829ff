//! Browsing a state, and repairing it.

use crate::support::browser::browse;
use crate::support::git::Repository;
use crate::support::workspace::bare_state;
use crate::support::*;

fn with_resource(serial: u64, attributes: Value) -> Value {
    let mut state = bare_state(serial, "note");
    state["resources"] =
        json!([{"mode": "managed", "type": "db", "name": "main", "instances": [{"attributes": attributes}]}]);
    state
}

#[test]
fn a_state_is_browsed_edited_and_rolled_back_in_the_browser() {
    story_per_database(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--allow-local-repos", "--git-poll", "1h"]), Repository::local());
        repository.push_old(&workload("moved-import/v1"));
        let workspace = site.workspace_with(json!({"name": "ports", "vcs-repo": {"identifier": repository.url}}));
        workspace.apply().reaches("applied");
        let first = repository.git(&["rev-parse", "HEAD"]);
        let port = "resource \"random_integer\" \"port\" {\n min = 1024\n max = 65535\n}\n";
        repository.push_old(&workload("moved-import/v1").with("port.tf", port));
        workspace.apply().reaches("applied");
        site.workspace("other").upload(&workload("hello")).apply().reaches("applied");
        browse(&site, "states.js", json!({"commit": first[..7]}));

        let states: Vec<_> =
            workspace.state_versions("finalized").iter().map(|one| workspace.download_state(one)).collect();
        assert_eq!(states[0]["resources"], states[states.len() - 2]["resources"]);
        assert!(
            states.windows(2).all(|pair| pair[0]["serial"].as_u64() > pair[1]["serial"].as_u64()
                && pair[0]["lineage"] == pair[1]["lineage"])
        );
        workspace.run().is_empty();
    });
}

#[test]
fn an_edit_waits_for_approval_and_a_refused_one_leaves_nothing() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("guarded");
        let (taint, main) = (json!({"operation": "taint", "address": "terraform_data.greeting"}), workload("hello"));
        let path = workspace.path("/state-edits");
        site.api.post(&path, taint.clone()).is_refused(409, "no state yet");
        workspace.upload(&main).apply().reaches("applied");
        workspace.update(json!({"required-approvals": 1, "auto-apply": true}));
        site.api
            .post(&path, json!({"operation": "forget", "address": "-state=x"}))
            .is_refused(422, "is not an address");
        site.api.post(&path, json!({"operation": "import", "address": "a.b"})).is_refused(422, "import-id is required");
        workspace
            .edit(json!({"operation": "taint", "address": "terraform_data.none"}))
            .fails_with("No such resource instance");

        let reviewer = site.member("reviewer", &[&site.team_on("reviewers", &workspace.id, "write")]);
        let rejected =
            workspace.edit(json!({"operation": "forget", "address": "terraform_data.greeting"})).reaches("planned");
        reviewer.acts(&rejected, "reject").ok();
        assert_eq!(site.sql("SELECT status FROM state_versions"), ["finalized"]);

        let run = workspace.edit(taint).confirm("+0 ~1 -0").reaches("confirmed");
        run.act("approve").is_refused(403, "your own work");
        assert_eq!(workspace.resources(), ["greeting"]);
        let behind = workspace.edit(json!({"operation": "untaint", "address": "terraform_data.greeting"}));
        reviewer.acts(&run, "approve").ok();
        assert_eq!((run.status(), workspace.resources()), ("applied".into(), vec!["greeting!".into()]));
        behind.would_change("+0 ~1 -0");

        let oldest = workspace.state_versions("finalized").pop().unwrap()["id"].take();
        let rollback = workspace.edit(json!({"operation": "rollback", "state-version": oldest})).confirm("+0 ~1 -0");
        assert_eq!((rollback.status(), workspace.resources()), ("confirmed".into(), vec!["greeting!".into()]));
        reviewer.acts(&rollback, "approve").ok();
        assert_eq!((workspace.resources(), workspace.state_versions("finalized").len()), (vec!["greeting".into()], 3));
        assert_eq!(site.audit().iter().filter(|event| *event == "admin state.edit").count(), 5);
    });
}

#[test]
fn a_rollback_needs_no_worker_and_goes_stale_like_any_plan() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace_with(json!({"name": "local", "execution-mode": "local"}));
        let [first, second] = [(1, "small"), (2, "large")].map(|(serial, size)| {
            text(&workspace.write_state(&with_resource(serial, json!({"size": size}))).ok()["data"]["id"])
        });
        let to = |version: &str| json!({"operation": "rollback", "state-version": version});
        site.api.post(&workspace.path("/state-edits"), to(&second)).is_refused(422, "already the current state");
        site.api.post(&site.workspace("other").path("/state-edits"), to(&first)).is_refused(422, "not found here");

        let stale = workspace.edit(to(&first)).reaches("planned");
        workspace.act("force-unlock").ok();
        workspace.write_state(&with_resource(3, json!({"size": "huge"}))).ok();
        assert_has(&stale.reaches("discarded").reason(), "stale");
        workspace.edit(to(&first)).confirm("+0 ~1 -0").reaches("applied");
        assert_eq!(workspace.state(), with_resource(4, json!({"size": "small"})));
        workspace.edit(to(&first)).is_empty();

        workspace.update(json!({"required-approvals-on-destroy": 2}));
        let guarded = workspace.edit(to(&second)).would_change("+0 ~1 -0");
        assert_eq!(guarded.attributes()["approvals-required"], 2);

        let history = || site.api.each(&workspace.path("/resource-history?address=db.main"), "action");
        wait_until("the index", || history() == ["update", "update", "update", "import"]);
        let changes = site.api.all(&format!("state-versions/{first}/changes?since={second}"));
        let change = json!({"changed": {"before": {"text": "\"large\""}, "after": {"text": "\"small\""}}});
        assert_eq!(changes[0]["attributes"]["diff"], json!([{"key": "size", "delta": change}]));

        let team = site.team("outputs");
        site.api.give(&team, &workspace.id, json!({"access": "custom", "state-versions": "read-outputs"})).ok();
        let teams = [("viewer", team), ("reader", site.team_on("readers", &workspace.id, "read"))];
        let found = teams
            .map(|(name, team)| site.member(name, &[&team]).api.each("organizations/acme/resources?q=MAIN", "address"));
        assert_eq!(found, [vec![], vec!["db.main"]]);

        let object = site.sql(&format!("SELECT object_id FROM blobs WHERE owner = '{second}'")).concat();
        let mut files = walkdir::WalkDir::new(site.path("data/blobs")).into_iter().flatten();
        std::fs::remove_file(files.find(|file| file.file_name() == object.as_str()).unwrap().path()).unwrap();
        workspace.edit(to(&second)).fails_with("could not be read");
        assert_eq!(workspace.attributes()["locked"], false);
    });
}

#[test]
fn a_state_that_terrace_does_not_know_is_kept_and_shown_without_its_values() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let (workspace, pages) = (site.workspace("future"), site.pages());
        workspace.variable(json!({"key": "TOKEN", "value": "canary-copied", "category": "env", "sensitive": true}));
        // As an old engine writes it, with no marks.
        let unmarked = |serial| {
            with_resource(serial, json!({"size": "small", "master_password": "canary-1", "url": "x/canary-copied"}))
        };
        let (mut extended, mut odd, mut newer) = (unmarked(1), unmarked(2), unmarked(3));
        extended["vault"] = json!({"name": "canary-2"});
        odd["resources"][0]["instances"][0]["sensitive_attributes"] = json!({"size": true});
        (newer["version"], newer["resources"]) = (5.into(), json!({"db.main": "canary-3"}));
        for (state, note) in
            [(extended, "a field, vault,"), (odd, "a form that Terrace cannot read"), (newer, "cannot show all")]
        {
            let id = text(&workspace.write_state(&state).ok()["data"]["id"]);
            let shown = ["", "/changes", "/resource?address=db.main"]
                .map(|rest| pages.read(&workspace.page(&format!("/states/{id}{rest}"))));
            assert_has(&shown[0], note);
            assert_has(&shown[0], "&#34;serial&#34;");
            assert_eq!(shown[2].contains("small"), state["serial"] == 1);
            assert_lacks(
                &(shown.concat() + &site.api.get(&format!("state-versions/{id}/resources")).ok().to_string()),
                "canary-",
            );
            assert_eq!(site.api.all(&format!("state-versions/{id}/resources?q=canary")).len(), 0);
            assert_eq!(workspace.state(), state);
        }
    });
}
