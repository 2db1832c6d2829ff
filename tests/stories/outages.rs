//! The server, its database, its disk or the network is away for a while.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::faults::SEPARATE_WORKERS;
use crate::support::api::send;
use crate::support::git::Repository;
use crate::support::process::command;
use crate::support::proxy::{Fate, Proxy};
use crate::support::workspace::{bare_state, resources_in};
use crate::support::*;

/// Prints a numbered line ten times a second while `slow` pauses, so that a gap or a repeat would show.
const COUNTER: &str = r#"resource "terraform_data" "counter" {
  provisioner "local-exec" { command = "for n in $(seq 80); do echo tick-$n-; sleep 0.1; done" }
}"#;

fn counting(site: &Site) -> (Workspace, Run) {
    let workspace = slow::workspace(site, "counting");
    let run = workspace.upload(&workload("slow").with("counter.tf", COUNTER)).apply();
    run.logs("apply", "(local-exec): tick-3-");
    (workspace, run)
}

/// Waits until the engine, which goes on meanwhile, has counted for longer than a lease.
fn outlast_a_lease(site: &Site, worker: &str) {
    let began = Instant::now();
    let logs = || {
        site.path(worker)
            .join("runs")
            .read_dir()
            .unwrap()
            .flatten()
            .filter_map(|job| std::fs::read_to_string(job.path().join("log")).ok())
    };
    wait_until("the count to go on", || {
        logs().any(|log| log.contains("tick-80-")) && began.elapsed() > Duration::from_secs(5)
    });
}

fn assert_whole(workspace: &Workspace, run: &Run) {
    let log = run.reaches("applied").log("apply");
    let ticks: Vec<u32> =
        log.split("(local-exec): tick-").skip(1).map(|rest| rest.split('-').next().unwrap().parse().unwrap()).collect();
    assert_eq!(ticks, (1..=80).collect::<Vec<_>>());
    assert_eq!(
        (run.times("applying"), workspace.resources().len(), run.counts("apply")),
        (1, 8, "+8 ~0 -0".to_owned())
    );
}

#[test]
fn an_apply_outlasts_a_restart_of_the_server() {
    story(|setup| {
        let mut site = Site::start(setup, SEPARATE_WORKERS);
        let mut worker = site.worker("steady", &[]);
        let (workspace, run) = counting(&site);
        site.kill();
        outlast_a_lease(&site, "steady");
        slow::resume(&mut worker);
        site.serve();
        assert_whole(&workspace, &run);
    });
}

#[test]
fn an_apply_outlasts_postgresql_being_away_for_longer_than_a_lease() {
    story_per_database(|setup| {
        let mut site = Site::start(Setup { postgres: true, ..setup }, SEPARATE_WORKERS);
        let mut worker = site.worker("steady", &[]);
        let (workspace, run) = counting(&site);
        site.postgres.as_mut().unwrap().stop();
        let probe = |path| send(site.api.client.get(format!("{}/{path}", site.url))).status;
        outlast_a_lease(&site, "steady");
        assert_eq!([probe("healthz"), probe("readyz")], [200, 503]);
        site.postgres.as_mut().unwrap().start();
        run.logs("apply", "tick-80-");
        slow::resume(&mut worker);
        assert_whole(&workspace, &run);
    });
}

#[test]
fn a_server_that_has_stopped_handing_out_jobs_says_that_it_is_not_healthy() {
    story_per_database(|setup| {
        let site = Site::start(Setup { postgres: true, ..setup }, &["--lease", "4s"]);
        let (workspace, health) =
            (site.workspace("app"), || send(site.api.client.get(format!("{}/healthz", site.url))));
        workspace.upload(&config("")).run().is_empty();
        assert_eq!(health().status, 200);
        let lock = site.postgres.as_ref().unwrap().lock("jobs");
        let complaint = eventually("the probe to fail", || Some(health()).filter(|answer| answer.status == 503));
        assert_has(&complaint.body, "has not looked for jobs");
        drop(lock);
        workspace.run().is_empty();
        assert_eq!(health().status, 200);
    });
}

#[test]
fn a_worker_that_comes_back_before_the_release_finishes_and_frees_the_workspace() {
    story(|setup| {
        let site = Site::start(setup, SEPARATE_WORKERS);
        let proxy = Proxy::to(&site.url);
        let mut worker = site.worker_via(&proxy.url, "remote", &[]);
        let (workspace, run) = slow::paused(&site);
        let queued = workspace.run();
        proxy.cut();
        run.fails_with("The worker was lost");
        assert!(workspace.is_held());

        slow::resume(&mut worker);
        proxy.mend();
        run.is_noted("the apply had succeeded");
        assert_eq!(workspace.resources(), slow::FINISHED);
        assert_has(&run.log("apply"), "(local-exec): resumed");
        assert_eq!((run.times("applying"), run.counts("apply")), (1, "+7 ~0 -0".to_owned()));
        queued.is_empty();
    });
}

#[test]
fn a_worker_that_comes_back_after_the_release_stops_and_its_state_is_set_aside() {
    story(|setup| {
        let site = Site::start(setup, SEPARATE_WORKERS);
        let proxy = Proxy::to(&site.url);
        let _remote = site.worker_via(&proxy.url, "remote", &[]);
        let (workspace, run) = slow::paused(&site);
        proxy.cut();
        run.fails_with("The worker was lost");
        workspace.act("force-unlock").ok();
        let _near = site.worker("near", &[]);
        workspace.upload(&workload("hello")).apply().reaches("applied");

        proxy.mend();
        run.is_noted("had stopped and saved");
        assert_eq!(
            (workspace.resources(), workspace.state_versions("finalized").len()),
            (vec!["greeting".to_owned()], 1)
        );
        assert_eq!(
            resources_in(&workspace.download_state(&workspace.state_versions("discarded")[0])),
            slow::INTERRUPTED
        );
        assert_has(&site.pages().read(&workspace.page("/states")), "Set aside");
        assert_eq!(workspace.attributes()["locked"], false);
    });
}

/// The method and the path of a call, without its ids.
fn kind_of(request: &str) -> String {
    let is_id = |part: &&str| {
        part.len() > 16 && part.contains(|c: char| c.is_ascii_uppercase() || c.is_ascii_digit())
            || part.parse::<u64>().is_ok()
    };
    let (method, path) = request.split('?').next().unwrap().split_once(' ').unwrap();
    let path = path.trim_start_matches("/api/worker/v1").trim_start_matches("/api/v2");
    format!("{method} {}", path.split('/').filter(|part| !is_id(part)).collect::<Vec<_>>().join("/"))
}

#[test]
fn losing_the_answer_to_each_kind_of_call_changes_nothing() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--workers", "0", "--allow-local-repos", "--git-poll", "1h"]), Repository::local());
        let (dropped, job) = (Arc::new(Mutex::new(BTreeSet::new())), Mutex::new(String::new()));
        let record = dropped.clone();
        let proxy = Proxy::judging(&site.url, move |request, answer| {
            let (kind, mut job) = (kind_of(request), job.lock().unwrap());
            if kind == "PUT /leases" {
                let Some(claimed) = ["checkout", "plan", "apply"]
                    .into_iter()
                    .find(|claimed| answer.ends_with(&format!("\"{claimed}\"")))
                else {
                    return Fate::Pass;
                };
                *job = claimed.to_owned();
            }
            // The engine's reads are left alone, since each retry of its own takes a second.
            let matters = request.contains("/api/worker/") || !request.starts_with("GET");
            if matters && record.lock().unwrap().insert(format!("{job} {kind}")) { Fate::Drop } else { Fate::Pass }
        });
        let mut worker = site.worker_via(&proxy.url, "unlucky", &["--workers", "1"]);
        repository.push_old(&workload("slow"));
        let workspace = site.workspace("repeated");
        workspace.write_state(&bare_state(1, "prior")).ok();
        workspace
            .set("seconds", "3600")
            .update(json!({"auto-apply": true, "queue-all-runs": true, "vcs-repo": {"identifier": repository.url}}));
        let run = workspace.run_number(1);
        wait_until("a renewal", || {
            dropped.lock().unwrap().contains("apply POST /leases/renew") && run.status() == "applying"
        });
        slow::resume(&mut worker);

        let log = run.reaches("applied").log("apply");
        assert_eq!(workspace.resources(), slow::FINISHED);
        assert_eq!(
            [
                run.times("planning"),
                run.times("applying"),
                workspace.runs().len(),
                run.log("plan").matches("Planning with").count()
            ],
            [1; 4]
        );
        assert_eq!((log.matches(r#""type":"apply_complete""#).count(), workspace.is_held()), (7, false));
        let history = workspace.state_versions("finalized");
        assert_eq!(
            history.iter().map(|version| text(&version["attributes"]["md5"])).collect::<BTreeSet<_>>().len(),
            history.len()
        );

        let calls = [
            ("checkout", "PUT /leases,POST /leases/start,PUT /leases/archives"),
            (
                "plan",
                "PUT /leases,POST /leases/start,PUT /leases/log,GET /leases/artifacts/configuration,GET /leases/artifacts/prior_state",
            ),
            (
                "plan",
                "PUT /leases/artifacts/plan_file,PUT /leases/artifacts/tree,PUT /leases/artifacts/summary,PUT /leases/artifacts/plan_json",
            ),
            (
                "apply",
                "PUT /leases,POST /leases/start,PUT /leases/log,GET /leases/artifacts/plan_file,GET /leases/artifacts/secrets,POST /leases/finish",
            ),
            (
                "apply",
                "POST /workspaces/actions/lock,POST /workspaces/state-versions,PUT /signed/state,POST /workspaces/actions/unlock",
            ),
        ];
        for call in calls.iter().flat_map(|(job, calls)| calls.split(',').map(move |call| format!("{job} {call}"))) {
            wait_until(&call, || dropped.lock().unwrap().contains(&call));
        }
    });
}

/// A file system of 32 MB at `path`, in namespaces that the site's programs then run in.
fn small_disk(site: &mut Site, path: &str) -> (process::Process, std::path::PathBuf) {
    let path = site.path(path);
    std::fs::create_dir(&path).unwrap();
    let script =
        format!("mount -t tmpfs -o size=32m none {} && echo mounted && exec tail -f /dev/null", path.display());
    let mut holder = site.spawn(command("unshare").args(["--user", "--map-root-user", "--mount", "sh", "-c", &script]));
    holder.says("mounted");
    site.launcher = ["nsenter", "--user", "--mount", "--preserve-credentials", "--target", &holder.id().to_string()]
        .map(str::to_owned)
        .to_vec();
    let ballast = format!("/proc/{}/root{}/ballast", holder.id(), path.display());
    (holder, ballast.into())
}

fn fill(ballast: &std::path::Path) {
    let mut file = std::fs::File::create(ballast).unwrap();
    while file.write_all(&[0; 4096]).is_ok() {}
}

#[test]
fn a_full_disk_on_the_server_acknowledges_nothing_and_the_apply_saves_later() {
    story(|setup| {
        let mut site = Site::empty(setup, SEPARATE_WORKERS);
        let (_disk, ballast) = small_disk(&mut site, "data");
        let mut site = site.open();
        site.worker_command(&site.url, "steady");
        site.launcher.clear();
        let mut worker = site.worker("steady", &[]);
        let other = site.workspace("other");
        other.write_state(&bare_state(1, "before")).ok();
        let (workspace, run) = slow::paused(&site);

        fill(&ballast);
        assert_eq!(other.write_state(&bare_state(2, &"refused ".repeat(100_000))).status, 500);
        let complaints = |site: &mut Site| site.server().output().matches(" ERROR ").count();
        let before = complaints(&mut site);
        slow::resume(&mut worker);
        wait_until("the engine's save to be refused", || complaints(&mut site) >= before + 3);
        assert!(workspace.state().is_null());

        std::fs::remove_file(ballast).unwrap();
        run.reaches("applied");
        assert_eq!(workspace.resources(), slow::FINISHED);
        assert_eq!((other.outputs(), other.state_versions("finalized").len()), (json!({"note": "before"}), 1));
    });
}

#[test]
fn a_full_disk_on_a_worker_fails_runs_clearly_and_loses_no_state() {
    story(|setup| {
        let mut site = Site::start(setup, SEPARATE_WORKERS);
        let (_disk, ballast) = small_disk(&mut site, "cramped");
        // In these namespaces there is no other user for a sandbox to become.
        let mut worker = site.worker("cramped", &["--sandbox", "none"]);
        let (workspace, run) = slow::paused(&site);
        fill(&ballast);
        site.workspace("other").upload(&workload("hello")).run().fails_with("No space left on device");
        slow::resume(&mut worker);
        run.reaches("applied");
        assert_eq!(workspace.resources(), slow::FINISHED);
    });
}

#[test]
fn a_connection_that_silently_dies_does_not_cost_the_lease() {
    story(|setup| {
        let (site, renewals) = (Site::start(setup, &["--workers", "0", "--lease", "6s"]), Arc::new(Mutex::new(None)));
        let counted = renewals.clone();
        let proxy = Proxy::judging(&site.url, move |request, _| match counted.lock().unwrap().as_mut() {
            Some(count) if request.ends_with("/renew") => {
                *count += 1;
                if *count == 1 { Fate::Stall } else { Fate::Pass }
            }
            _ => Fate::Pass,
        });
        let mut worker = site.worker_via(&proxy.url, "remote", &[]);
        let (_, run) = slow::paused(&site);
        *renewals.lock().unwrap() = Some(0);
        wait_until("renewals to go on", || *renewals.lock().unwrap() >= Some(4));
        slow::resume(&mut worker);
        run.reaches("applied");
    });
}
