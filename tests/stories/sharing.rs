//! `terraform_remote_state` between workspaces.

use crate::support::*;

const NETWORK: &str = r#"
    resource "terraform_data" "private" { input = "canary-resource" }
    output "subnet" { value = "10.0.1.0/24" }"#;

fn reading(site: &Site, organization: &str) -> Files {
    let hostname = site.url.trim_start_matches("http://");
    config(&format!(
        r#"data "terraform_remote_state" "network" {{
          backend = "remote"
          config  = {{ hostname = "{hostname}", organization = "{organization}", workspaces = {{ name = "network" }} }}
        }}
        output "subnet" {{ value = data.terraform_remote_state.network.outputs.subnet }}"#
    ))
}

#[test]
fn outputs_are_read_only_by_those_they_are_shared_with() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let [network, app, far] = ["network", "app", "far"].map(|name| site.workspace(name));
        network.upload(&config(NETWORK)).apply().reaches("applied");
        let project = site.api.create("organizations/acme/projects", json!({"name": "Elsewhere"}));
        site.api.send("PATCH", &far.path(""), json!({"relationships": {"project": {"data": {"id": project}}}})).ok();
        site.api.post("organizations", json!({"name": "rival", "email": "ops@example.com"})).ok();
        let created =
            site.api.post("organizations/rival/workspaces", json!({"name": "app", "engine": setup.engine})).ok();
        let rival = Workspace::new(&site.api, &created["data"]);
        for reader in [&app, &far, &rival] {
            reader.upload(&reading(&site, "acme"));
        }
        let may_read = |reader: &Workspace| {
            let run = reader.run_with(json!({"plan-only": true}));
            run.logs("plan", "\u{3}");
            run.status() == "planned_and_finished"
        };
        assert_has(&app.run().reaches("errored").log("plan"), "does not share");

        let consumers = network.path("/relationships/remote-state-consumers");
        site.api.send("POST", &consumers, json!([{"type": "workspaces", "id": rival.id}])).is_refused(422, &rival.id);
        site.api.send("POST", &consumers, json!([{"type": "workspaces", "id": far.id}])).ok();
        far.apply().reaches("applied");
        assert_eq!(far.outputs()["subnet"], "10.0.1.0/24");
        assert!(!may_read(&app));

        network.update(json!({"project-remote-state": true}));
        assert_eq!([&app, &far].map(may_read), [true, false]);
        network.update(json!({"global-remote-state": true}));
        assert_eq!([&app, &far, &rival].map(may_read), [true, true, false]);
        assert_eq!(site.api.each(&consumers, "name"), ["app", "far"]);
        assert!(site.audit().iter().any(|event| event.ends_with("state.share")));
    });
}

#[test]
fn a_run_s_token_gets_outputs_and_nothing_else() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let network = site.workspace_with(json!({"name": "network", "global-remote-state": true}));
        network.upload(&config(NETWORK)).set("kept", "canary-variable").apply().reaches("applied");
        // A configuration can always read its own run's token, so the story acts with it.
        let gate = "resource \"terraform_data\" \"step\" {\nprovisioner \"local-exec\" { command = \"rev < $TF_CLI_CONFIG_FILE; echo shown; sleep 3600\" }\n}";
        let run = site.workspace("app").upload(&config(gate)).apply();
        let settings: String = run.logs("apply", "(local-exec): shown").chars().rev().collect();
        let token =
            settings.split("token = ").nth(1).unwrap().split(['"', '\\']).find(|part| !part.is_empty()).unwrap();
        let theirs = Workspace { api: api::Api::new(&site.url, token), ..network.clone() };

        let state = theirs.state();
        assert_eq!(state["outputs"]["subnet"]["value"], "10.0.1.0/24");
        assert_lacks(&state.to_string(), "canary-");
        for path in ["/vars", "/all-vars", "/runs", "/resources", "/configuration-versions"] {
            assert!(matches!(theirs.api.get(&network.path(path)).status, 403 | 404), "{path}");
        }
        let plan = theirs.api.get(&format!("{}/json-output", network.last_run().phase_path("plan")));
        assert!(matches!(plan.status, 403 | 404), "{}", plan.body);
        let version = text(&network.state_versions("finalized")[0]["id"]);
        assert_lacks(&theirs.api.get(&format!("state-versions/{version}/json-download")).body, "canary-");
        for refused in
            [theirs.act("lock"), theirs.try_run(json!({}), None), theirs.write_state(&workspace::bare_state(9, "x"))]
        {
            assert!(matches!(refused.status, 403 | 404), "{}", refused.body);
        }
        run.act("cancel").ok();
        run.reaches("canceled");
        assert_eq!(theirs.api.get(&network.path("/current-state-version")).status, 401);
    });
}
