//! One run at a time in a workspace, in order.

use std::io::{BufRead, BufReader};

use crate::support::*;

#[test]
fn runs_queued_across_a_restart_finish_in_order_and_once() {
    story(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("ordered");
        workspace.upload(&workload("hello"));
        let start = |n| {
            workspace.run_with(json!({"auto-apply": true, "variables": [{"key": "name", "value": format!("\"{n}\"")}]}))
        };
        let runs: Vec<_> = (1..=4).map(start).collect();
        assert_eq!(runs[3].waits_for(), "Waiting for run #1 to finish.");

        site.kill();
        site.flags.clear();
        site.serve();
        runs[1].reaches("applied");
        // The second restart comes while runs are under way.
        site.server().signal(nix::sys::signal::Signal::SIGTERM);
        assert!(site.server().exits().success());
        site.serve();

        for run in &runs {
            assert_eq!((run.reaches("applied").times("planning"), run.times("applying")), (1, 1));
        }
        let greeting = |version| text(&workspace.download_state(version)["outputs"]["greeting"]["value"]);
        let versions = workspace.state_versions("finalized");
        assert_eq!(
            versions.iter().rev().map(greeting).collect::<Vec<_>>(),
            ["hello, 1", "hello, 2", "hello, 3", "hello, 4"]
        );
    });
}

#[test]
fn each_waiting_run_says_what_it_waits_for() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace("busy");
        workspace
            .upload(&workload("hello"))
            .api
            .post(&workspace.path("/actions/lock"), json!({"reason": "moving house"}))
            .ok();
        let (first, second, third) = (workspace.run(), workspace.run(), workspace.run());
        assert_eq!(first.waits_for(), "Waiting for admin to unlock the workspace: moving house");
        assert_has(&site.pages().read(&first.page), "Waiting for admin to unlock");

        // A run that cannot be applied needs neither the lock nor a turn.
        let beside = workspace.run_with(json!({"plan-only": true, "auto-apply": true})).reaches("planned_and_finished");
        assert_eq!(beside.counts("plan"), "+1 ~0 -0");
        beside.act("apply").is_refused(409, "cannot be confirmed");

        workspace.act("unlock").ok();
        assert_has(&first.reaches("planned").waits_for(), "confirm or discard");
        assert_eq!(third.waits_for(), "Waiting for run #1 to finish.");
        workspace.act("unlock").is_refused(409, "is locked by Run");
        workspace.act("safe-delete").is_refused(409, "locked");
        workspace.api.patch(&workspace.path(""), json!({"name": "renamed"})).is_refused(422, "cannot be renamed");

        second.act("cancel").ok();
        assert_has(&second.reaches("canceled").log("plan"), "admin canceled the run");
        first.act("discard").ok();
        third.confirm("+1 ~0 -0").reaches("applied");
        assert_eq!(workspace.attributes()["locked"], false);
    });
}

#[test]
fn of_two_people_who_confirm_at_once_only_one_succeeds() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let run = site.workspace("raced").upload(&workload("hello")).run().reaches("planned");
        let mut statuses: Vec<_> = std::thread::scope(|scope| {
            let racers: Vec<_> = (0..6).map(|_| scope.spawn(|| run.act("apply").status)).collect();
            racers.into_iter().map(|racer| racer.join().unwrap()).collect()
        });
        statuses.sort();
        assert_eq!(statuses, [202, 409, 409, 409, 409, 409]);
        assert_eq!(run.reaches("applied").times("applying"), 1);
    });
}

#[test]
fn an_upload_starts_a_run_and_a_speculative_one_is_never_applied_or_latest() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace_with(json!({"name": "uploads", "auto-apply": true}));
        workspace.upload_archive(workload("hello").archive(), json!({})).0.ok();
        workspace.run_number(1).reaches("applied");
        let (_, speculative) = workspace.upload_archive(workload("checks").archive(), json!({"speculative": true}));
        assert_eq!(workspace.run_number(2).reaches("planned_and_finished").counts("plan"), "+1 ~0 -1");
        Run::new(&workspace, &workspace.try_run(json!({"auto-apply": true}), Some(&speculative)).ok()["data"])
            .reaches("planned_and_finished");
        workspace.run().is_empty();
        workspace.set("name", "asked").run_with(json!({"auto-apply": false})).would_change("+0 ~1 -0");
    });
}

#[test]
fn a_worker_takes_applies_then_plans_then_plans_that_cannot_be_applied() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let run = |name, attributes| site.workspace(name).upload(&workload("hello")).run_with(attributes);
        let one_job = || assert!(site.worker("only", &["--once"]).exits().success());
        let (speculative, first, second) =
            (run("a", json!({"plan-only": true})), run("b", json!({"auto-apply": true})), run("c", json!({})));
        let statuses = || [&speculative, &first, &second].map(Run::status);
        one_job();
        one_job();
        assert_eq!(statuses(), ["plan_queued", "applied", "plan_queued"]);
        one_job();
        assert_eq!(statuses(), ["plan_queued", "applied", "planned"]);
    });
}

#[test]
fn more_live_pages_than_database_connections_all_follow_a_log_to_its_end() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let (workspace, pages) = (site.workspace("app"), site.pages());
        let run = workspace.upload(&files::provisioning("seq 2000; echo the-$((6*7))nd")).run().reaches("planned");
        let open = |_| pages.request("GET", &format!("{}/events", run.page)).send().unwrap();
        let streams: Vec<_> = (0..24).map(open).collect();
        run.act("apply").ok();
        for stream in streams {
            assert!(BufReader::new(stream).lines().any(|line| line.unwrap().contains("the-42nd")));
        }
        assert_lacks(&std::fs::read_to_string(site.path("0.log")).unwrap(), "ERROR");
    });
}
