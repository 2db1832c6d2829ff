//! Each limit names itself, and a run that passes one still saves.

use crate::support::files::provisioning;
use crate::support::workspace::bare_state;
use crate::support::*;

#[test]
fn input_past_a_limit_is_refused_by_name() {
    story_per_database(|setup| {
        let flags =
            "--workers 0 --max-archive-size 10kB --max-state-size 10kB --max-variable-size 1kB --max-request-size 5kB";
        let site = Site::start(setup, &flags.split(' ').collect::<Vec<_>>());
        let workspace = site.workspace("small");
        let (answer, configuration) = workspace.upload_archive(vec![0; 10_001], json!({}));
        answer.is_refused(413, "over the limit of 10.0 kB (--max-archive-size)");
        workspace.try_run(json!({}), Some(&configuration)).is_refused(422, "has no archive");
        workspace.write_state(&bare_state(1, &"x".repeat(10_000))).is_refused(413, "--max-state-size");
        let add = |size| site.api.post(&workspace.path("/vars"), json!({"key": "big", "value": "x".repeat(size)}));
        add(1001).is_refused(422, "--max-variable-size");
        add(5001).is_refused(413, "--max-request-size");
        add(1000).ok();
        assert!(workspace.runs().is_empty() && workspace.state().is_null());
    });
}

#[test]
fn a_token_that_asks_too_often_is_told_when_to_ask_again() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--rate-limit", "1"]);
        let refusal =
            eventually("a refusal", || Some(site.api.get("account/details")).filter(|answer| answer.status != 200));
        assert_eq!(refusal.status, 429);
        assert!(refusal.header("x-ratelimit-reset").parse::<f64>().unwrap() <= 1.0);
        site.user("other").get("account/details").ok();
    });
}

#[test]
fn a_log_past_its_limit_keeps_its_start_and_its_end() {
    story(|setup| {
        let site = Site::start(setup, &["--max-log-size", "100kB"]);
        let run = site
            .workspace("chatty")
            .upload(&provisioning("seq -f line-%g 3000; exit 3"))
            .apply()
            .fails_with("local-exec provisioner error");
        let log = run.log("apply");
        assert!(log.len() < 101_000, "{}", log.len());
        ["line-1\"", "of the log is left out here", "local-exec provisioner error"]
            .iter()
            .for_each(|part| assert_has(&log, part));
        assert_lacks(&log, "line-1000\"");
    });
}

#[test]
fn an_apply_past_its_time_is_interrupted_and_saves() {
    story(|setup| {
        let mut site = Site::start(setup, &["--max-apply-time", "8s"]);
        let (workspace, run) = slow::paused(&site);
        run.fails_with("limit of 8s (--max-apply-time)");
        assert_eq!(workspace.resources(), slow::INTERRUPTED);
        assert_eq!((workspace.is_held(), site.server().descendants().len()), (false, 0));
    });
}

#[test]
fn a_run_that_uses_too_much_is_interrupted_and_saves() {
    story(|setup| {
        let mut site =
            Site::start(setup, &["--max-run-processes", "20", "--max-run-memory", "400MB", "--max-run-disk", "20MB"]);
        let cases = [
            ("processes", "for n in $(seq 30); do sleep 3600 & done; wait", "20 processes (--max-run-processes)"),
            ("memory", "head -c 450M /dev/zero | tail | sleep 3600", "400.0 MB of memory (--max-run-memory)"),
            ("disk", "head -c 30M /dev/zero > /tmp/big; sleep 3600", "20.0 MB of disk (--max-run-disk)"),
        ];
        for (name, script, limit) in cases {
            let workspace = site.workspace(name);
            workspace.upload(&provisioning(script)).apply().fails_with(limit);
            assert_eq!(workspace.resources(), ["step!"]);
            assert_eq!((site.server().descendants().len(), site.job_directories("data/work")), (0, 0));
        }
    });
}

#[test]
fn a_log_too_long_to_read_does_not_keep_the_worker() {
    story(|setup| {
        let mut site = Site::start(setup, &["--max-log-size", "100kB"]);
        let (_, run) = slow::paused(&site);
        // A terabyte of nothing, which takes no space.
        let job = site.path("data/work/runs").read_dir().unwrap().next().unwrap().unwrap();
        std::fs::OpenOptions::new().write(true).open(job.path().join("log")).unwrap().set_len(1 << 40).unwrap();
        slow::resume(site.server());
        let log = run.reaches("applied").log("apply");
        assert_has(&log, "TB of the log is left out here");
        assert_has(&log, "Apply complete!");
    });
}
