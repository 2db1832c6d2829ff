//! Reviewing a plan, and watching its apply.

use std::os::unix::fs::PermissionsExt;

use crate::support::browser::browse;
use crate::support::*;

#[test]
fn a_plan_is_reviewed_by_mouse_by_keys_and_without_scripts() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let shop = site.workspace_with(json!({"name": "web-shop", "description": "The storefront and its servers."}));
        shop.upload(&workload("shop")).apply().reaches("applied");
        let run = shop.set("release", "2").run_with(json!({"message": "Roll out release 2"})).reaches("planned");
        let comment = |address| {
            site.api.post(&format!("runs/{}/comments", run.id), json!({"body": "x", "resource-address": address}))
        };
        comment("a.b").is_refused(422, "no change to");
        let changed = site
            .api
            .each(&format!("{}/changes?filter[module]=root&filter[kind]=update", run.phase_path("plan")), "address");
        assert_eq!(changed, ["terraform_data.role"]);
        browse(&site, "review.js", json!({"run": run.page}));
        run.reaches("applied");
    });
}

#[test]
fn secrets_moves_drift_and_checks_are_shown_and_no_secret_reaches_the_browser() {
    story_per_database(|setup| {
        let outside = tempfile::tempdir().unwrap();
        std::fs::set_permissions(outside.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
        let site = Site::start(setup, &["--sandbox-mount", &format!("{}:rw", outside.path().display())]);
        let [secret, moved, drift, checks] = ["sensitive", "moved-import/v1", "drift", "checks"]
            .map(|name| site.workspace(name.split('/').next().unwrap()).upload(&workload(name)).clone());
        secret.variable(json!({"key": "API_TOKEN", "value": "canary-env-1", "category": "env", "sensitive": true}));
        secret.upload(
            &workload("sensitive").with("copy.tf", r#"output "copy" { value = terraform_data.nested.output }"#),
        );
        let file = outside.path().join("motd.txt");
        drift.set("path", file.to_str().unwrap());
        let (first, others) = (secret.run(), [&moved, &drift, &checks].map(Workspace::apply));
        others.iter().for_each(|run| drop(run.reaches("applied")));
        std::fs::remove_file(&file).unwrap();
        let runs = [moved.upload(&workload("moved-import/v2")).run(), drift.run(), checks.set("replicas", "11").run()];
        let pages = json!({
            "secret": first.reaches("planned").page, "moved": runs[0].reaches("planned").page, "drift": runs[1].reaches("planned").page,
            "warned": others[2].page, "refused": runs[2].reaches("errored").page,
        });
        let variables = format!("/api/v2/{}", secret.path("/vars"));
        browse(
            &site,
            "workloads.js",
            json!({"runs": pages, "variables": variables, "token": site.api.token, "secrets": ["canary-"]}),
        );
        let diagnostics = site.api.all(&format!("runs/{}/diagnostics", runs[2].id));
        assert!(diagnostics.iter().any(|one| one["attributes"]["range"]["start"]["line"] == 18), "{diagnostics:?}");
    });
}

#[test]
fn an_apply_is_watched_and_its_long_log_is_read() {
    story_per_database(|setup| {
        let gate = slow::Gate::closed();
        let site = Site::start(setup, &["--sandbox-mount", gate.mount()]);
        let script = format!(
            "printf '\\033[32mgreen\\033[0m <b>text</b>\\n'; echo Needle one; seq -f 'before %g' 3000; cat {}/gate; echo needle two; exit 1",
            gate.mount()
        );
        let others = r#"
            resource "terraform_data" "after" { depends_on = [terraform_data.step] }
            resource "terraform_data" "quick" {
              for_each = toset(["<img src=x onerror=alert(1)>"])
              input    = each.key
            }
        "#;
        let run = site
            .workspace("live")
            .upload(&files::provisioning(&script).with("others.tf", others))
            .run()
            .reaches("planned");
        browse(&site, "live_apply.js", json!({"run": run.page, "gate": format!("{}/gate", gate.mount())}));
    });
}

#[test]
fn a_plan_that_terrace_cannot_read_is_reviewed_as_text() {
    story_per_database(|setup| {
        // The real engine, with its plan's JSON rewritten as a later version might write it.
        let (engines, real) = (tempfile::tempdir().unwrap(), program(setup.engine));
        let script = format!(
            "#!/bin/sh\ncase \"$*\" in\n'version -json') echo '{{\"terraform_version\": \"99.0.0\"}}' ;;\n\
             'show -json '*) {real:?} \"$@\" | sed \"$REWRITE\" ;;\n*) exec {real:?} \"$@\" ;;\nesac\n"
        );
        std::fs::write(engines.path().join(setup.engine), script).unwrap();
        std::fs::set_permissions(engines.path().join(setup.engine), std::fs::Permissions::from_mode(0o755)).unwrap();
        let site = Site::start(setup, &["--engine-dir", engines.path().to_str().unwrap(), "--sandbox", "none"]);
        let workspace = site.workspace("future");
        workspace
            .upload(&workload("hello"))
            .variable(json!({"key": "name", "value": "canary-name", "category": "terraform", "sensitive": true}));
        for (rewrite, note) in [
            (r#"s/"format_version":"1.2"/"format_version":"2.0"/"#, "format 2.0"),
            (r#"s/^{/{"side_effects":[1],/"#, "a section, side_effects,"),
            (r#"s/"create"/"conjure"/g"#, "an action, conjure,"),
            (r#"s/"resource_changes":\[/&7,/"#, "a form that Terrace cannot read"),
        ] {
            let run = workspace.env("REWRITE", rewrite).run().would_change("+1 ~0 -0");
            let (page, log) = (site.pages().read(&run.page), run.log("plan"));
            for words in ["Review this plan as text", note, r#"id="plan-phase" open"#] {
                assert_has(&page, words);
            }
            assert_has(&log, "terraform_data.greeting will be created");
            assert_lacks(&(page + &log), "canary-");
        }
        workspace.apply().reaches("applied");
    });
}
