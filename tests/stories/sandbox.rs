//! A run's code is untrusted.

use crate::support::api::Api;
use crate::support::files::provisioning;
use crate::support::process::{command, outcome};
use crate::support::slow::Gate;
use crate::support::workspace::{bare_state, inline_state};
use crate::support::*;

/// Prints what it can read of the paths in `$TARGETS`, and of the environments of the processes that it can see.
const SNOOP: &str = r#"
for path in $TARGETS; do if cat "$path" >/dev/null 2>&1; then echo "read:$path"; fi; done
if cat /proc/[0-9]*/environ 2>/dev/null | grep -qa 'WORKERS_OWN_SECRET=[w]orker'; then echo "read:environment"; fi
echo "uid:$(id -u)"
"#;

#[test]
fn a_provisioner_reads_no_data_no_other_run_and_no_worker_environment() {
    story(|setup| {
        // The same script without a sandbox shows that it would find these things.
        for sandbox in ["none", "bubblewrap"] {
            let mut site = Site::empty(setup, &["--sandbox", sandbox]);
            // Even a mount of the directory above must not show the data directory or the key.
            site.flags.extend(["--sandbox-mount".to_owned(), site.path("").display().to_string()]);
            site.environment.push(("WORKERS_OWN_SECRET", "worker".to_owned()));
            std::fs::set_permissions(site.path(""), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
            std::fs::write(site.path("shared"), "mounted on purpose").unwrap();
            let site = site.open();
            slow::paused(&site);
            let files = walkdir::WalkDir::new(site.path("data"))
                .into_iter()
                .flatten()
                .filter(|entry| entry.file_type().is_file());
            let mut private: Vec<_> = files
                .filter(|file| ["main.tf", "cli.tfrc", "id"].contains(&file.file_name().to_str().unwrap()))
                .map(|file| file.into_path())
                .collect();
            private.push(site.key_file());
            assert_eq!(private.len(), 4);

            let snoop = site.workspace("snoop");
            let targets: Vec<_> =
                private.iter().chain([&site.path("shared")]).map(|path| path.display().to_string()).collect();
            let log = snoop
                .env("TARGETS", &targets.join(" "))
                .upload(&provisioning(SNOOP))
                .apply()
                .reaches("applied")
                .log("apply");
            assert_has(&log, &format!("read:{}", site.path("shared").display()));
            for target in private.iter().map(|path| path.display().to_string()).chain(["environment".to_owned()]) {
                assert_eq!(
                    log.contains(&format!("read:{target}")),
                    sandbox == "none",
                    "{target} with {sandbox}:\n{log}"
                );
            }
            assert!(sandbox == "none" || !log.contains("uid:0"), "{log}");
        }
    });
}

#[test]
fn ld_preload_acts_only_inside_the_sandbox() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let workspace = slow::workspace(&site, "preloaded");
        // The loader complains of a missing library in each program that is given the variable.
        let run = workspace.env("LD_PRELOAD", "/no/such/library.so").apply();
        assert_has(&run.logs("apply", "(local-exec): pausing"), "(local-exec): ERROR: ld.so");
        let outside: Vec<_> = site
            .server()
            .descendants()
            .into_iter()
            .filter(|process| process.arguments.last().unwrap() == "supervise")
            .collect();
        assert_eq!(outside.len(), 2, "bubblewrap and the supervisor: {outside:?}");
        for process in outside {
            assert_lacks(&process.arguments.join(" "), "library.so");
            // The supervisor's is closed to all but root.
            assert_lacks(
                &std::fs::read_to_string(format!("/proc/{}/environ", process.id)).unwrap_or_default(),
                "library.so",
            );
        }
        let reserved = json!({"key": "TF_CLI_CONFIG_FILE", "value": "/tmp/mine", "category": "env"});
        workspace.api.post(&workspace.path("/vars"), reserved).is_refused(422, "TF_CLI_CONFIG_FILE is reserved");
    });
}

fn engine_token(site: &Site) -> Api {
    let files = walkdir::WalkDir::new(site.path("data/work/runs")).into_iter().flatten();
    let config = files
        .filter(|file| file.file_name() == "cli.tfrc")
        .find_map(|file| std::fs::read_to_string(file.path()).ok())
        .unwrap();
    Api::new(&site.url, config.split("token = \"").nth(1).unwrap().split('"').next().unwrap())
}

#[test]
fn a_plans_token_reads_its_own_state_and_nothing_more() {
    story(|setup| {
        let gate = Gate::closed();
        let mut site = Site::start(setup, &["--sandbox-mount", gate.mount()]);
        let (own, other) = (site.workspace("own"), site.workspace("other"));
        own.write_state(&bare_state(1, "own")).ok();
        other.write_state(&bare_state(1, "other")).ok();
        let run = own.upload(&gate.before(workload("hello"))).run();
        site.server().descendant("plan");

        let token = engine_token(&site);
        token.get(&own.path("/current-state-version")).ok();
        token.post(&own.path("/state-versions"), inline_state(&bare_state(2, "forged"))).is_refused(403, "permission");
        assert_eq!(token.get(&own.path("/vars")).status, 403);
        assert_eq!(token.post(&format!("runs/{}/actions/apply", run.id), json!({})).status, 403);
        assert_eq!(token.get(&other.path("/current-state-version")).status, 404);
        assert_eq!(
            token.get(&format!("state-versions/{}/download", text(&other.state_versions("finalized")[0]["id"]))).status,
            404
        );
        token.post(&own.path("/actions/unlock"), json!({})).ok();
        assert_eq!((own.attributes()["locked"].as_bool(), own.state_versions("finalized").len()), (Some(true), 1));

        // This engine is stuck in a read and ignores the interrupt, so it is killed.
        run.act("cancel").ok();
        run.reaches("canceled");
        assert_eq!(token.get(&own.path("")).status, 401);
        assert_eq!(site.server().descendants().len(), 0);
    });
}

#[test]
fn an_apply_only_variable_never_reaches_a_plan() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("credentials");
        workspace
            .variable(json!({"key": "WRITE_KEY", "value": "for-writing", "category": "env", "apply-only": true}))
            .env("READ_KEY", "for-reading");
        let seen_by_plan = r#"output "keys" { value = join(" ", regexall("[A-Z]+_KEY", file("/proc/self/environ"))) }"#;
        let plan = workspace.upload(&config(seen_by_plan)).run().would_change("+0 ~0 -0");
        let outputs = site.api.all(&format!("{}/changes?filter[kind]=output", plan.phase_path("plan")));
        assert_eq!(outputs[0]["attributes"]["diff"][0]["delta"]["changed"]["after"]["text"], r#""READ_KEY""#);
        let applied = workspace.upload(&provisioning("echo key is $WRITE_KEY")).apply().reaches("applied");
        assert_has(&applied.log("apply"), "key is for-writing");
    });
}

#[test]
fn a_worker_without_bubblewrap_refuses_to_start_and_names_the_fix() {
    let empty = tempfile::tempdir().unwrap();
    let mut worker = command(env!("CARGO_BIN_EXE_terrace"));
    worker
        .args(["worker", "--url", &format!("http://127.0.0.1:{}", free_port()), "--token", "unused", "--work-dir"])
        .arg(empty.path())
        .env("PATH", empty.path());
    let refusal = outcome(&mut worker, "").unwrap_err();
    assert_has(&refusal, "Install the bubblewrap package, or pass --sandbox none");
}

#[test]
fn a_file_that_a_plan_leaves_is_never_recovered_as_state() {
    story(|setup| {
        let gate = Gate::closed();
        let mut site = Site::start(setup, &["--sandbox-mount", gate.mount()]);
        let workspace = site.workspace("planted");
        let run = workspace.upload(&gate.before(provisioning("exit 3"))).apply();
        site.server().descendant("plan");
        // Written from outside, where code that runs during the plan would write it.
        let job = site.path("data/work/runs").read_dir().unwrap().next().unwrap().unwrap();
        std::fs::write(job.path().join("tree/errored.tfstate"), bare_state(9, "forged").to_string()).unwrap();
        gate.let_through();
        run.fails_with("local-exec provisioner error");
        assert_eq!(workspace.resources(), ["step!"]);
    });
}
