//! Provisioners: the cautions of a plan, the steps of an apply, and what is offered after one.

use crate::support::browser::browse;
use crate::support::sshd::Sshd;
use crate::support::*;

fn cautions(run: &Run) -> Vec<String> {
    let line = |one: &Value| format!("{}: {}", text(&one["address"]), text(&one["problem"]));
    run.summary()["cautions"].as_array().unwrap().iter().map(line).collect()
}

/// Each step's kind and outcome, with what its output shows.
fn steps(run: &Run) -> Vec<String> {
    let operations = run.api.all(&format!("{}/operations", run.phase_path("apply")));
    let line = |step: &Value| {
        let finding = step["finding"]["shows"].as_str().map(|shows| format!(", shows {shows}")).unwrap_or_default();
        format!("{} {}{finding}", text(&step["kind"]), text(&step["outcome"]))
    };
    operations.iter().flat_map(|one| one["attributes"]["steps"].as_array().unwrap()).map(line).collect()
}

#[test]
fn all_six_workloads_are_debugged_in_the_browser() {
    story_per_database(|setup| {
        let (site, sshd) = (Site::start(setup, &[]), Sshd::start());
        let [ansible, ssh, tolerant, masked, fails, drain] =
            ["ansible", "ssh", "continue", "masked", "fails", "destroy"]
                .map(|name| site.workspace(name).upload(&workload(&format!("provisioner-{name}"))).clone());
        sshd.admit(&ssh);
        let [playbook, remote, ignored, failed, nodes] =
            [&ansible, &ssh, &tolerant, &fails, &drain].map(Workspace::apply);
        let careless = masked.run().reaches("planned");
        assert_eq!(steps(&playbook.reaches("applied")), ["local-exec done"]);
        assert_eq!(steps(&remote.reaches("applied")), ["file done", "remote-exec done"]);
        assert_eq!(steps(&ignored.reaches("applied")), ["local-exec failed", "local-exec done"]);
        assert_eq!(steps(&failed.reaches("errored")), ["local-exec done", "local-exec failed"]);
        for calm in [&playbook, &ignored, &failed, &nodes.reaches("applied")] {
            assert_eq!(cautions(calm), [""; 0]);
        }
        let stuck = drain.env("DRAIN_FAILS", "1").run_with(json!({"is-destroy": true, "auto-apply": true}));
        let in_mode = |mode, status| ansible.set("mode", mode).apply().reaches(status);
        let (hidden, no_hosts) = (in_mode("masked", "applied"), in_mode("nohosts", "applied"));
        assert_eq!(steps(&hidden), ["local-exec done, shows a failed Ansible task"]);
        assert_eq!((cautions(&hidden).len(), cautions(&no_hosts).len()), (1, 0));
        let warnings =
            [&playbook, &remote, &ignored, &hidden].map(|run| run.attributes()["provisioner-warnings"].take());
        assert_eq!(warnings, [0, 0, 1, 1]);
        let runs = json!({
            "careless": careless.page, "remote": remote.page, "ignored": ignored.page, "failed": failed.page,
            "stuck": stuck.reaches("errored").page, "hidden": hidden.page, "noHosts": no_hosts.page,
            "playbook": in_mode("fail", "errored").page,
        });
        browse(&site, "provisioners.js", json!({"runs": runs, "secrets": [sshd.key_line()]}));

        assert_eq!(fails.resources(), ["configure", "server"]);
        assert_eq!(ansible.last_run().attributes()["replace-addrs"], json!(["terraform_data.playbook"]));
        assert_eq!(cautions(&masked.set("strict", "true").run().would_change("+1 ~0 -1")), [""; 0]);
        ssh.variable(json!({"key": "inline_prefix", "value": "[\"set -e\"]", "category": "terraform", "hcl": true}));
        let strict = ssh.apply().reaches("errored");
        assert_eq!(
            (cautions(&strict).len(), steps(&strict)),
            (0, vec!["file done".into(), "remote-exec failed".into()])
        );
    });
}

#[test]
fn a_step_that_will_be_skipped_and_an_address_that_matches_nothing_are_named() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("nodes");
        let calling = |body: &str| workload("provisioner-destroy").under("pool").with("main.tf", body);
        workspace.upload(&calling(r#"module "pool" { source = "./pool" }"#)).apply().reaches("applied");
        let (a, skipped) = (
            r#"module.pool.terraform_data.node["a"]"#,
            "module.pool.terraform_data.node: Its destroy-time local-exec will be skipped",
        );

        let typos = workspace.run_with(json!({
            "replace-addrs": [a.replace('[', "[ "), "module.pool.terraform_data.nod"], "target-addrs": ["module.pool", "module.poo"],
        }));
        assert_eq!(
            cautions(&typos.would_change("+1 ~0 -1")),
            [
                "module.poo: This -target address matched nothing.",
                "module.pool.terraform_data.nod: This -replace address matched nothing."
            ]
        );
        assert_has(&typos.log("plan"), "Caution: module.poo: This -target");

        // Each time, the engine does skip it.
        workspace.edit(json!({"operation": "taint", "address": a})).confirm("+0 ~1 -0").reaches("applied");
        let tainted = workspace.apply().reaches("applied");
        assert_eq!(
            (cautions(&tainted), steps(&tainted)),
            (vec![format!("{skipped}: the resource is tainted.")], vec![])
        );
        let lifecycle = "resource \"terraform_data\" \"node\" {\n lifecycle { create_before_destroy = true }\n}";
        workspace.upload(&calling(r#"module "pool" { source = "./pool" }"#).with("pool/override.tf", lifecycle));
        let deposed = workspace.run_with(json!({"replace-addrs": [a], "auto-apply": true})).reaches("applied");
        assert_eq!(
            (cautions(&deposed), steps(&deposed)),
            (vec![format!("{skipped}: the resource has create_before_destroy.")], vec![])
        );
        workspace.upload(&calling(r#"resource "terraform_data" "other" {}"#));
        workspace.run_with(json!({"target-addrs": ["terraform_data.other"], "auto-apply": true})).reaches("applied");
        let deleted = workspace.apply().reaches("applied");
        assert_eq!(
            (cautions(&deleted), steps(&deleted)),
            (vec![format!("{skipped}: the resource's block was deleted.")], vec![])
        );
    });
}
