//! Kill anything in the middle of a run, and lose no state.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;

use crate::support::proxy::{Fate, Proxy};
use crate::support::slow::Gate;
use crate::support::*;

pub const SEPARATE_WORKERS: &[&str] = &["--workers", "0", "--lease", "4s"];

fn missing(site: &Site, run: &Run) -> Vec<Value> {
    site.api
        .all(&format!("runs/{}/missing-resources", run.id))
        .iter()
        .map(|resource| resource["attributes"].clone())
        .collect()
}

#[test]
fn a_plan_whose_worker_is_killed_is_retried_twice_and_no_more() {
    story(|setup| {
        let (site, gate) = (Site::start(setup, SEPARATE_WORKERS), Gate::closed());
        let start_worker = |name| site.worker(name, &["--sandbox-mount", gate.mount()]);
        let killed_mid_plan = |name| {
            let mut worker = start_worker(name);
            worker.descendant("plan");
            worker.kill();
            worker
        };
        let workspace = site.workspace("retried");
        let (unlucky, lucky) = (workspace.upload(&gate.before(workload("slow"))).run(), workspace.run());
        // A loss is found by its lease, or reported by the restarted worker. The fourth falls on the second run.
        let mut killed = vec![killed_mid_plan("first")];
        for _ in 0..3 {
            killed.push(killed_mid_plan("second"));
            killed.last_mut().unwrap().kill_with_descendants();
        }
        assert_eq!(unlucky.fails_with("lost its worker three times").times("planning"), 3);

        gate.open();
        let _worker = start_worker("third");
        assert_eq!(lucky.would_change("+7 ~0 -0").times("planning"), 2);
        assert_has(&lucky.log("plan"), "The worker was lost. The plan starts again.");
        wait_until("the first worker's engine to be ended", || killed[0].descendants().is_empty());
    });
}

#[test]
fn an_apply_whose_worker_is_killed_saves_and_is_not_repeated() {
    story(|setup| {
        let site = Site::start(setup, SEPARATE_WORKERS);
        let mut worker = site.worker("doomed", &[]);
        let (workspace, run) = slow::paused(&site);
        let _spare = site.worker("spare", &[]);
        worker.kill();

        run.fails_with("The worker was lost");
        wait_until("the workspace to be free", || workspace.attributes()["locked"] == false);
        assert_eq!(workspace.resources(), slow::INTERRUPTED);
        assert_eq!((run.times("applying"), missing(&site, &run).len()), (1, 0));
        wait_until("the engine and its children to be gone", || worker.descendants().is_empty());
        workspace.run().would_change("+2 ~0 -1");

        // What the engine said after its worker died arrives when that worker starts again.
        assert_lacks(&run.log("apply"), "Interrupt");
        let _restarted = site.worker("doomed", &[]);
        run.is_noted("The worker came back");
        let log = run.log("apply");
        assert_has(&log, "Interrupt");
        assert_eq!(
            (log.matches("Applying with").count(), run.counts("apply"), site.job_directories("doomed")),
            (1, "+5 ~0 -0".to_owned(), 0)
        );
    });
}

#[test]
fn a_server_killed_with_its_built_in_worker_recovers_the_apply() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let (workspace, run) = slow::paused(&site);
        let queued = workspace.run();
        let mut killed = site.kill();
        assert!(!killed.descendants().is_empty(), "the engine waits to save");

        site.serve();
        run.fails_with("The worker was stopped");
        assert_eq!(workspace.resources(), slow::INTERRUPTED);
        assert_eq!((run.times("applying"), run.log("apply").matches(r#""type":"apply_complete""#).count()), (1, 5));
        queued.would_change("+2 ~0 -1");
        assert_eq!((killed.descendants().len(), site.job_directories("data/work")), (0, 0));
    });
}

#[test]
fn when_worker_and_engine_die_together_the_workspace_is_held_and_the_missing_are_listed() {
    story(|setup| {
        let site = Site::start(setup, SEPARATE_WORKERS);
        let mut worker = site.worker("doomed", &[]);
        let (workspace, run) = slow::paused(&site);
        let queued = workspace.run();
        worker.kill_with_descendants();

        run.fails_with("The worker was lost");
        let _restarted = site.worker("doomed", &[]);
        run.is_noted("may not have saved");
        assert!(workspace.is_held() && workspace.state().is_null());
        assert_has(&queued.waits_for(), "release the workspace, which run #1 holds");

        let (created, begun): (Vec<_>, Vec<_>) =
            missing(&site, &run).into_iter().partition(|resource| resource["created"] == true);
        assert_eq!((created.len(), begun.len(), text(&begun[0]["address"])), (5, 1, "terraform_data.pause".to_owned()));
        let pages = site.pages();
        let page = pages.read(&run.page);
        created.iter().for_each(|resource| assert_has(&page, &text(&resource["resource-id"])));
        assert_has(&page, "Release workspace");

        pages.submit(&workspace.page("/lock"), &[("change", "force-unlock")]);
        assert!(workspace.is_held(), "a button from before the hold does not release it");
        pages.submit(&workspace.page("/lock"), &[("change", "release")]);
        assert!(site.audit().contains(&"admin workspace.force_unlock".to_owned()));
        queued.would_change("+7 ~0 -0");

        // The blocks work as they are given, and bring the list down to what only began.
        let blocks: String = created.iter().map(|resource| text(&resource["import-block"])).collect();
        let import = workspace
            .upload(&workload("slow").with("imports.tf", blocks))
            .run_with(json!({"auto-apply": true, "target-addrs": ["terraform_data.early"]}));
        assert_eq!(import.reaches("applied").phase("plan")["resource-imports"], 5);
        assert_eq!(missing(&site, &run), begun);
    });
}

#[test]
fn an_engine_that_is_killed_alone_holds_the_workspace() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let (workspace, run) = slow::paused(&site);
        site.server().descendant("apply").signal(Signal::SIGKILL);
        run.fails_with("killed by signal 9");
        assert_eq!((workspace.is_held(), missing(&site, &run).len(), site.server().descendants().len()), (true, 6, 0));
    });
}

#[test]
fn a_state_that_the_engine_could_not_save_is_recovered_with_a_lineage_and_a_serial() {
    story(|setup| {
        let site = Site::start(setup, SEPARATE_WORKERS);
        // The answer to the first upload is lost too, and its repeat must add no second version.
        let is_first = AtomicBool::new(true);
        let proxy = Proxy::judging(&site.url, move |request, _| {
            if request.ends_with("/errored_state") && is_first.swap(false, Ordering::SeqCst) {
                Fate::Drop
            } else {
                Fate::Pass
            }
        });
        let mut worker = site.worker_via(&proxy.url, "filtered", &[]);
        proxy.refuse(|request| {
            (request.starts_with("POST") && request.ends_with("/state-versions")).then_some("403 Forbidden")
        });
        let (workspace, first) = slow::paused(&site);
        slow::resume(&mut worker);
        first.reaches("errored").is_noted("its state was recovered");
        let recovered = workspace.state();
        assert_eq!(workspace.resources(), slow::FINISHED);
        assert_eq!(
            (recovered["serial"].as_u64(), text(&recovered["lineage"]).len(), workspace.is_held()),
            (Some(1), 36, false)
        );

        workspace.run_with(json!({"auto-apply": true, "replace-addrs": ["terraform_data.late"]})).reaches("errored");
        let next = workspace.state();
        assert_eq!((next["serial"].as_u64(), &next["lineage"]), (Some(2), &recovered["lineage"]));
        assert_ne!(next["resources"], recovered["resources"]);
        workspace.run().is_empty();
        assert_eq!(site.job_directories("filtered"), 0);
    });
}

#[test]
fn a_state_that_the_server_will_not_take_stays_on_the_worker() {
    story(|setup| {
        let site = Site::start(setup, &["--max-state-size", "300B", "--max-request-size", "2kB"]);
        let workspace = site.workspace("outgrown");
        let run = workspace
            .upload(&workload("large"))
            .set("resources", "20")
            .apply()
            .fails_with("The state could not be saved");
        let kept = site.path(&format!("data/work/undelivered/{}.tfstate", run.id));
        assert_has(&run.reason(), kept.to_str().unwrap());
        assert_eq!(workspace::resources_in(&serde_json::from_slice(&std::fs::read(kept).unwrap()).unwrap()).len(), 20);
        assert!(workspace.is_held());
    });
}

#[test]
fn a_worker_that_has_lost_its_record_of_an_apply_cannot_release_the_workspace() {
    story(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let mut worker = site.worker("forgetful", &[]);
        let (workspace, run) = slow::paused(&site);
        worker.kill_with_descendants();
        let job = site.path("forgetful/runs").read_dir().unwrap().next().unwrap().unwrap();
        std::fs::remove_file(job.path().join("journal.json")).unwrap();
        let _restarted = site.worker("forgetful", &[]);
        run.fails_with("lost its record");
        assert!(workspace.is_held());
    });
}

#[test]
fn a_checkout_whose_worker_is_killed_is_retried_twice_and_no_more() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--outbound-allow", "127.0.0.1", "--git-poll", "1h"]);
        let (calls, unanswered) = std::sync::mpsc::channel();
        let port = http::listen(move |connection| drop(calls.send(connection)));
        let remote = json!({"identifier": format!("http://127.0.0.1:{port}/silent.git")});
        let run = site.workspace_with(json!({"name": "hung", "vcs-repo": remote})).run();
        for _ in 0..3 {
            let mut worker = site.worker("doomed", &[]);
            let _call = eventually("the checkout to call", || unanswered.try_recv().ok());
            assert_eq!(run.waits_for(), "Waiting for the commit to be fetched.");
            worker.kill();
        }
        let _worker = site.worker("doomed", &[]);
        run.fails_with("The checkout lost its worker three times.");
    });
}
