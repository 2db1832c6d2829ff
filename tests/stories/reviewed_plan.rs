//! The plan that was reviewed is the plan that is applied.

use nix::sys::signal::Signal;

use crate::support::git::Repository;
use crate::support::*;

/// The engine's own debug log stands in for a file that a data source writes during the plan.
const USES_ITS_DIRECTORY: &str = r#"
resource "terraform_data" "place" {
  input = { cwd = path.cwd, text = file("notes.txt") }
  provisioner "local-exec" { command = "echo marker has $(grep -c 'CLI args.*\"plan\"' written-by-plan.log) plan" }
}
output "text" { value = terraform_data.place.output.text }
"#;

#[test]
fn a_plan_made_on_one_worker_applies_on_another_with_its_files() {
    story(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("travelling");
        workspace.env("TF_LOG", "info").env("TF_LOG_PATH", "written-by-plan.log");
        let files = workload("providers").with("place.tf", USES_ITS_DIRECTORY).with("notes.txt", "carried along");
        let run = workspace.upload(&files).run();
        assert_has(&run.waits_for(), "None is connected");
        assert!(site.worker("first", &["--once"]).exits().success());
        run.confirm("+4 ~0 -0");

        let _second = site.worker("second", &[]);
        run.reaches("applied");
        assert_has(&run.log("plan"), " on first\n");
        assert_has(&run.log("apply"), " on second\n");
        assert_has(&run.log("apply"), "marker has 1 plan");
        assert_eq!(workspace.outputs()["text"], "carried along");
        assert_eq!(site.job_directories("first") + site.job_directories("second"), 0);
    });
}

#[test]
fn a_changed_variable_or_a_newer_commit_does_not_alter_a_waiting_plan() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--allow-local-repos", "--git-poll", "300ms"]), Repository::local());
        let workspace = site.workspace_with(
            json!({"name": "app", "supersede-runs": false, "vcs-repo": {"identifier": repository.url}}),
        );
        let version = |name: &str| {
            workload("hello").with("step.tf", format!("resource \"terraform_data\" \"{name}\" {{\n provisioner \"local-exec\" {{ command = \"echo colour is $COLOUR\" }}\n}}"))
        };
        workspace.set("name", "reviewed").env("COLOUR", "green");
        repository.push(&version("reviewed"), "First");
        let waiting = workspace.run_number(1).reaches("planned");

        workspace.set("name", "changed").env("COLOUR", "red").update(json!({"working-directory": "."}));
        repository.push(&version("pushed_later"), "Second");
        let next = workspace.run_number(2);
        assert_eq!(next.waits_for(), "Waiting for run #1 to finish.");
        assert_has(&waiting.confirm("+2 ~0 -0").reaches("applied").log("apply"), "colour is green");
        assert_eq!(workspace.outputs()["greeting"], "hello, reviewed");
        assert_eq!(workspace.resources(), ["greeting", "reviewed"]);
        next.would_change("+1 ~1 -1");
    });
}

#[test]
fn a_newer_state_makes_a_waiting_plan_stale() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("app");
        workspace.upload(&workload("hello")).apply().reaches("applied");
        let newer = || {
            let mut state = workspace.state();
            state["serial"] = (state["serial"].as_u64().unwrap() + 1).into();
            state
        };
        let run = workspace.set("name", "stale").run().reaches("planned");
        workspace.write_state(&newer()).is_refused(409, "locked by a run");
        workspace.act("force-unlock").ok();
        workspace.write_state(&newer()).ok();
        assert_has(&run.reaches("discarded").reason(), "stale");
        run.act("apply").is_refused(409, "stale");

        // A confirmed run ends as canceled, since a CLI that waits on it would take `discarded` for success.
        let run = workspace.run().reaches("planned");
        workspace.act("force-unlock").ok();
        workspace.act("lock").ok();
        assert_has(&run.confirm("+0 ~1 -0").waits_for(), "admin to unlock");
        workspace.write_state(&newer()).ok();
        assert_has(&run.reaches("canceled").log("apply"), "stale");
        assert_eq!((run.phase("apply")["status"].as_str(), workspace.runs().len()), (Some("unreachable"), 3));
        assert_eq!(workspace.outputs()["greeting"], "hello, world");
    });
}

#[test]
fn a_stored_plan_that_is_not_the_reviewed_one_is_not_applied() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (honest, other) = (site.workspace("honest"), site.workspace("other"));
        let run = honest.upload(&workload("hello")).run().reaches("planned");
        let swapped = other.upload(&workload("checks")).run().reaches("planned");
        let (run_id, swapped_id) = (&run.id, &swapped.id);
        site.sql(&format!("DELETE FROM blobs WHERE owner = '{run_id}' AND role = 'plan_file'"));
        site.sql(&format!("UPDATE blobs SET owner = '{run_id}' WHERE owner = '{swapped_id}' AND role = 'plan_file'"));
        run.confirm("+1 ~0 -0").fails_with("not the one that was reviewed");
        assert!(honest.state().is_null() && !honest.is_held());
    });
}

#[test]
fn an_unsandboxed_plan_says_so_and_applies_only_on_its_own_worker() {
    story(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let mut planner = site.worker("planner", &["--sandbox", "none"]);
        let workspace = site.workspace("open");
        let files = config(r#"resource "terraform_data" "place" { input = path.cwd }"#);
        let run = workspace.upload(&files).run().reaches("planned");
        assert_has(&site.pages().read(&run.page), "This run has no sandbox");
        planner.signal(Signal::SIGTERM);
        assert!(planner.exits().success());

        let _other = site.worker("other", &["--sandbox", "none"]);
        run.confirm("+1 ~0 -0");
        site.workspace("bystander").upload(&files).apply().reaches("applied");
        assert_eq!(run.status(), "apply_queued");
        let _planner = site.worker("planner", &["--sandbox", "none"]);
        assert_has(&run.reaches("applied").log("apply"), " on planner\n");
        assert_eq!(site.job_directories("planner"), 0);
    });
}
