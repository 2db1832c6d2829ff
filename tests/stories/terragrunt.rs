//! Real Terragrunt, with a workspace for each unit.

use crate::support::browser::browse;
use crate::support::host::Host;
use crate::support::scene::Scene;
use crate::support::stand_in::{Brand, StandIn};
use crate::support::*;

#[test]
fn discovered_units_are_applied_in_order_and_never_with_mock_outputs() {
    story(|setup| {
        let mut scene = Scene::unconnected(setup, StandIn::start(Brand::Github), &[]);
        scene.host.repository().push_old(&workload("terragrunt").under("live"));
        scene.host.notice();
        scene.connect(scene.host.credential());
        let (site, id) = (&scene.site, scene.connection.trim_start_matches("oauth-clients/"));
        browse(
            site,
            "terragrunt.js",
            json!({"page": format!("/app/acme/vcs/{id}/directories?repository={}", scene.host.name())}),
        );
        scene.sees_the_first_commit();
        let [network, app] = ["tg-live-network", "tg-live-app"].map(|name| site.existing(name));
        let first = network.run_number(1).reaches("planned");
        assert_eq!(app.runs().len(), 0);

        let early = app.apply().fails_with("The plan used mock_outputs for live/network, so it can never be applied.");
        assert_eq!((early.act("apply").status, app.state()), (409, Value::Null));
        let speculative = app.run_with(json!({"plan-only": true})).reaches("planned_and_finished");
        assert_has(&site.pages().read(&speculative.page), "The plan has its mock_outputs");

        first.confirm("+1 ~0 -0").reaches("applied");
        app.run_number(3).confirm("+1 ~0 -0").reaches("applied");
        assert_eq!(app.outputs(), json!({"placement": "app on net-10.0.0.0/16"}));
        app.run().is_empty();
        app.edit(json!({"operation": "taint", "address": "terraform_data.app"})).reaches("planned").act("discard").ok();

        scene.new_runs();
        let noted = |path: &str| Files::default().with(path, workload("terragrunt").text(&path[5..]) + "# Noted\n");
        scene.deliver(&Files::default().with("live/README.md", "Words"), "Words");
        scene.deliver(&noted("live/modules/app/main.tf"), "Module");
        scene.deliver(&noted("live/root.hcl"), "Include");
        assert_eq!(scene.new_runs(), ["tg-live-app: Module", "tg-live-app: Include", "tg-live-network: Include"]);

        let again = json!({"identifier": scene.host.name(), "name-prefix": "other"});
        let found = site.api.post(&format!("{}/terragrunt-workspaces", scene.connection), again).ok()["data"].take();
        assert_eq!(
            Vec::from_iter(found.as_array().unwrap().iter().map(|one| text(&one["id"]))),
            [network.id.as_str(), &app.id]
        );
        app.last_run().is_empty();
        site.api.send("DELETE", &network.path("/relationships/remote-state-consumers"), json!([{"id": app.id}])).ok();
        app.apply().fails_with("mock_outputs");
    });
}

#[test]
fn a_unit_s_settings_reach_the_engine_or_are_refused() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let unit =
            |name: &str| site.workspace_with(json!({"name": name, "terragrunt": true, "working-directory": name}));
        let (keys, user) = (unit("keys"), unit("user"));
        let main = r#"variable "key" {}
            variable "extra" {}
            variable "own" {}
            resource "terraform_data" "it" {
              provisioner "local-exec" { command = "echo ${var.extra} ${var.own} $FROM_UNIT ${length(var.key)}" }
            }"#;
        let with = |terraform: &str, dependency: &str| {
            let settings = format!(
                "terraform {{\n{terraform}\n}}\ndependency \"keys\" {{\nconfig_path = \"../keys\"\n{dependency}\n}}\n\
                 inputs = {{ key = dependency.keys.outputs.key, own = \"unit\" }}"
            );
            let source = "output \"key\" {\nvalue = \"key-canary\"\nsensitive = true\n}";
            Files::default()
                .with("keys/terragrunt.hcl", "")
                .with("keys/main.tf", source)
                .with("user/terragrunt.hcl", settings)
                .with("user/main.tf", main)
        };
        let extra = "extra_arguments \"a\" {\ncommands = [\"plan\", \"apply\"]\narguments = [\"-var\", \"extra=given\", \"-destroy\"]\nenv_vars = { FROM_UNIT = \"set\" }\n}";
        user.set("own", "workspace").upload(&with(extra, "")).run().fails_with("`terragrunt ");
        keys.update(json!({"global-remote-state": true}));
        keys.upload(&with("", "")).apply().reaches("applied");
        assert_has(&user.apply().reaches("applied").log("apply"), "given workspace set 10");

        // Another project's admin may name any workspace as a reader.
        let impostor =
            site.workspace_with(json!({"name": "impostor", "terragrunt": true, "working-directory": "keys"}));
        impostor.move_to(&site.project("Sandbox")).ok();
        impostor
            .upload(&with("", "").with("keys/main.tf", "output \"key\" { value = \"false\" }"))
            .apply()
            .reaches("applied");
        site.api.send("POST", &impostor.path("/relationships/remote-state-consumers"), json!([{"id": user.id}])).ok();
        assert_has(
            &user
                .run_with(json!({"replace-addrs": ["terraform_data.it"], "auto-apply": true}))
                .reaches("applied")
                .log("apply"),
            "set 10",
        );

        let hook = "after_hook \"tell\" {\ncommands = [\"apply\"]\nexecute = [\"true\"]\n}";
        user.upload(&with(hook, "")).run().fails_with("has the after_hook \"tell\"");
        user.upload(&with(&extra.replace(", \"apply\"", ""), "")).run().fails_with("must be for both plan and apply");
        let merging =
            "mock_outputs = { key = \"a\", later = \"b\" }\nmock_outputs_merge_strategy_with_state = \"shallow\"";
        user.upload(&with(extra, merging)).run().fails_with("mock_outputs for keys");
        let quoting = "before_hook \"show\" {\ncommands = [\"plan\"]\nexecute = [\"echo\", \"is\", dependency.keys.outputs.key]\n}";
        let log = user.upload(&with(&format!("{extra}\n{quoting}"), "")).run().is_empty().log("plan");
        assert!(log.contains("is (sensitive") && !log.contains("key-canary"), "{log}");
        user.upload(&workload("hello").under("user")).run().fails_with("has no terragrunt.hcl");
        user.update(json!({"terragrunt": false}));
        user.upload(&Files::default().with("user/terragrunt.hcl", "")).run().fails_with("Turn Terragrunt on");
    });
}
