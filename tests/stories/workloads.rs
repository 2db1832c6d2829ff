//! Each workload gives the results that the engines give by hand.

use crate::support::*;

fn rows(summary: &Value) -> Vec<String> {
    let notes = |change: &Value| change.get("notes").cloned().unwrap_or(json!([]));
    let row = |change: &Value| format!("{} {} {}", text(&change["action"]), text(&change["address"]), notes(change));
    summary["resources"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn hello_is_created_changed_replaced_and_destroyed() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("greeter");
        let first = workspace.upload(&workload("hello")).run().confirm("+1 ~0 -0").reaches("applied");
        assert_eq!(workspace.outputs(), json!({"greeting": "hello, world", "workspace": "greeter"}));
        assert_eq!(
            first.history(),
            ["pending", "plan_queued", "planning", "planned", "confirmed", "apply_queued", "applying", "applied"]
        );
        assert_eq!(
            (first.counts("apply"), text(&first.attributes()["engine"])),
            ("+1 ~0 -0".to_owned(), setup.engine.to_owned())
        );
        assert!(site.audit().contains(&"admin run.confirmed".to_owned()));

        workspace.run().is_empty();
        workspace.run_with(json!({"refresh-only": true})).is_empty();
        workspace.run_with(json!({"variables": [{"key": "name", "value": "\"x\""}]})).would_change("+0 ~1 -0");
        workspace.run_with(json!({"replace-addrs": ["terraform_data.greeting"]})).would_change("+1 ~0 -1");
        workspace.act("safe-delete").is_refused(409, "still manages 1 resource");
        workspace.run_with(json!({"is-destroy": true})).confirm("+0 ~0 -1").reaches("applied");
        assert_eq!((workspace.resources().len(), site.job_directories("data/work")), (0, 0));

        workspace.act("safe-delete").ok();
        wait_until("the workspace's blobs to be deleted", || site.blobs().is_empty());
    });
}

#[test]
fn providers_come_from_the_mirror() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("providers");
        workspace
            .upload(&workload("providers"))
            .run_with(json!({"target-addrs": ["random_pet.server"]}))
            .would_change("+1 ~0 -0");
        workspace.run().confirm("+3 ~0 -0").reaches("applied");
        assert_eq!(text(&workspace.outputs()["server"]).split('-').count(), 2);

        // Every run starts in a fresh directory, so the file is gone, and is created where it would be replaced.
        let summary = workspace.set("release", "2").run().would_change("+3 ~0 -2").summary();
        let forcing: Vec<_> = summary["resources"].as_array().unwrap().iter().map(|one| &one["forced_by"][0]).collect();
        assert_eq!(json!(forcing), json!(["triggers", "keepers", null]));

        // The engine's exit code says that there is something to apply, though every count is zero.
        workspace.set("release", "1").run_with(json!({"refresh-only": true})).confirm("+0 ~0 -0").reaches("applied");
        assert_eq!(workspace.resources(), ["configure", "server"]);
    });
}

#[test]
fn variables_come_out_as_they_went_in() {
    story(|setup| {
        let (site, files) = (Site::start(setup, &[]), workload("variables"));
        let workspace = site.workspace("variables");
        for variable in files.json("inputs.json").as_array().unwrap() {
            workspace.variable(variable.clone());
        }
        workspace.upload(&files).run().confirm("+1 ~0 -0").reaches("applied");
        assert_eq!(workspace.outputs(), files.json("expected.json"));
        for path in ["/vars", "/current-state-version-outputs", "?include=outputs"] {
            let answer = workspace.api.get(&workspace.path(path)).body;
            assert_has(&answer, r#""sensitive":true"#);
            assert_lacks(&answer, "canary-");
        }

        // The engine quotes a wrong value's line, which must not give a secret away.
        workspace.variable(json!({"key": "replicas", "value": "canary-no-number", "sensitive": true}));
        assert_lacks(&workspace.run().fails_with("replicas").log("plan"), "canary-");
        assert_eq!(site.traces_of("canary-"), [""; 0]);
    });
}

#[test]
fn no_secret_shows_anywhere() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("sensitive");
        workspace.variable(json!({"key": "API_TOKEN", "value": "canary-env-1", "category": "env", "sensitive": true}));
        let first = workspace.upload(&workload("sensitive")).run().confirm("+4 ~0 -0").reaches("applied");
        assert_has(&first.log("apply"), "token is (sensitive)");
        workspace.variable(json!({"key": "password", "value": "canary-password-new", "sensitive": true}));
        let second = workspace.run().confirm("+1 ~1 -0").reaches("applied");
        assert_eq!(workspace.outputs()["connection"], json!({"user": "app", "password": "canary-password-new"}));

        let pages = site.pages();
        let state = format!("/states/{}", text(&workspace.state_versions("finalized")[0]["id"]));
        let mut shown =
            Vec::from(["", "/runs", "/variables", "/states", &state].map(|rest| pages.read(&workspace.page(rest))));
        for run in [&first, &second] {
            shown.extend(["", "/logs/plan", "/logs/apply"].map(|rest| pages.read(&format!("{}{rest}", run.page))));
            shown.extend([run.log("plan"), run.log("apply"), run.summary().to_string(), run.attributes().to_string()]);
        }
        assert_has(&pages.read(&second.page), r#"<span class="name">output</span>"#);
        let generated = text(&workspace.outputs()["generated"]);
        for secret in ["canary-", &generated] {
            shown.iter().for_each(|text| assert_lacks(text, secret));
            assert_eq!(site.traces_of(secret), [""; 0]);
        }
        assert_eq!(site.job_directories("data/work"), 0);
    });
}

#[test]
fn a_failed_apply_keeps_what_it_created() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("provisioned");
        let failed = workspace
            .upload(&workload("provisioner-fails"))
            .run()
            .confirm("+3 ~0 -0")
            .fails_with("service did not start");
        assert_eq!(
            (workspace.resources(), failed.counts("apply")),
            (vec!["configure!".to_owned(), "server".to_owned()], "+1 ~0 -0".to_owned())
        );
        assert_eq!(workspace.outputs()["server"], "web-1");

        let fixed = workspace.env("FIXED", "1").run().confirm("+2 ~0 -1").reaches("applied");
        assert_eq!(
            rows(&fixed.summary()),
            [r#"replace terraform_data.configure ["tainted"]"#, "create terraform_data.announce []"]
        );
        assert_eq!(workspace.resources(), ["announce", "configure", "server"]);
    });
}

#[test]
fn a_canceled_apply_keeps_what_it_created() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let (workspace, run) = slow::paused(&site);
        assert_eq!(run.counts("plan"), "+7 ~0 -0");
        run.act("force-cancel").is_refused(409, "Cancel the run first");
        run.act("cancel").ok();
        assert_eq!(run.reaches("canceled").counts("apply"), "+5 ~0 -0");
        assert_eq!(workspace.resources(), slow::INTERRUPTED);
        assert_eq!((site.server().descendants().len(), site.job_directories("data/work")), (0, 0));
        workspace.set("seconds", "0").run().confirm("+2 ~0 -1").reaches("applied");
    });
}

#[test]
fn moves_imports_and_forgets_are_shown_and_applied() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("moved");
        workspace.upload(&workload("moved-import/v1")).run().confirm("+3 ~0 -0").reaches("applied");
        let run = workspace.upload(&workload("moved-import/v2")).run().confirm("+0 ~0 -1").reaches("applied");
        let plan = run.phase("plan");
        assert_eq!([&plan["resource-imports"], &plan["resource-moves"], &plan["resource-forgets"]], [1, 1, 1]);
        let actions: Vec<_> =
            rows(&run.summary()).iter().map(|row| row.split(" [").next().unwrap().to_owned()).collect();
        assert_eq!(
            actions,
            [
                "delete terraform_data.obsolete",
                "import random_integer.port",
                "move terraform_data.new_name",
                "forget terraform_data.handed_over"
            ]
        );
        assert_eq!(run.log("plan").matches(r#""severity":"warning""#).count(), 1);
        assert_eq!(workspace.outputs()["port"], 8080);
        assert_eq!(workspace.resources(), ["new_name", "port"]);
        workspace.run().is_empty();
    });
}

#[test]
fn checks_warn_and_conditions_fail() {
    story(|setup| {
        let (site, warning) = (Site::start(setup, &[]), "single point of failure");
        let workspace = site.workspace("checks");
        assert_has(
            &workspace.upload(&workload("checks")).run().confirm("+1 ~0 -0").reaches("applied").log("plan"),
            warning,
        );
        assert_has(&workspace.run().is_empty().log("plan"), warning);
        assert_lacks(&workspace.set("replicas", "2").run().would_change("+0 ~1 -0").log("plan"), warning);
        workspace.set("replicas", "0").run().fails_with("At least one replica is required.");
        workspace.set("replicas", "11").run().fails_with("The quota allows ten replicas.");
        workspace.set("replicas", "7").run().confirm("+0 ~1 -0").fails_with("The service rejected seven replicas.");
        assert_eq!(workspace.resources(), ["service"]);
    });
}

#[test]
fn a_thousand_resources_are_planned_paged_and_applied() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("large");
        let run = workspace.upload(&workload("large")).run().confirm("+1000 ~0 -0").reaches("applied");
        assert_eq!(
            (workspace.outputs()["total"].as_u64(), run.counts("apply")),
            (Some(1000), "+1000 ~0 -0".to_owned())
        );
        assert_eq!(run.log("apply").matches(r#""type":"apply_complete""#).count(), 1000);

        let update = workspace.set("revision", "2").run().would_change("+0 ~1000 -0");
        let rows = |path: &str| site.pages().read(path).matches(r#"class="resource""#).count();
        assert_eq!([rows(&update.page), rows(&format!("{}?action=create&page=20", run.page))], [1, 50]);
        assert_has(&site.pages().read(&update.page), "1000 instances");
        assert_has(&site.pages().read(&format!("{}?resource=terraform_data.item[7]", run.page)), "Created");
    });
}
