//! Workers as a scheduler starts them.

use crate::support::api::send;
use crate::support::git::Repository;
use crate::support::http::Mock;
use crate::support::puppet::Puppet;
use crate::support::*;

#[test]
fn a_worker_for_each_job_takes_a_run_from_push_to_apply_and_a_spare_one_leaves() {
    story(|setup| {
        let (token, repository) = ("0123456789abcdef0123456789abcdef", Repository::local());
        let site = Site::start(setup, &["--workers", "0", "--allow-local-repos", "--worker-token", token]);
        repository.push_old(&workload("hello"));
        let workspace = site.workspace_with(json!({"name": "hello", "vcs-repo": {"identifier": repository.url}}));
        let run = workspace.apply();
        let pod = |name: &str, idle: &str| site.agent(name, token, &["--once", "--checkouts", "0", "--max-idle", idle]);
        assert_has(&pod("spare", "200ms").exits_with(0), "No job has come");
        assert_eq!(run.waits_for(), "Waiting for a worker. None is connected.");

        let _fetcher = site.agent("fetcher", token, &["--workers", "0"]);
        assert_eq!(run.reaches("plan_queued").waits_for(), "Waiting for a worker. None is connected.");
        for (name, status) in [("planner", "apply_queued"), ("applier", "applied")] {
            pod(name, "1h").exits_with(0);
            assert_eq!(run.status(), status);
            std::fs::remove_dir_all(site.path(name)).unwrap();
        }
        assert_eq!(workspace.outputs()["greeting"], "hello, world");
        let idle = site
            .spawn(site.worker_command(&site.url, "none").args(["--workers", "0", "--checkouts", "0"]))
            .exits_with(1);
        assert_has(&idle, "cannot both be 0");
    });
}

#[test]
fn a_worker_of_an_incompatible_version_is_told_so_and_may_still_deliver() {
    let site = Site::start(Setup { engine: "tofu", postgres: false }, &["--workers", "0"]);
    let run = site.workspace("hello").upload(&config("")).run();
    let (puppet, token) = (Puppet::new(&site.url, &site.worker_token()), site.worker_token());
    let call = |method: &str, path: &str, revision: &str, body: Value| {
        let request = site.api.client.request(method.parse().unwrap(), format!("{}/api/worker/{path}", site.url));
        send(request.bearer_auth(&token).header("terrace-worker-revision", revision).json(&body))
    };
    call("GET", "v1/hello", "0", json!({})).is_refused(400, "Upgrade the worker");
    call("PUT", "v1/leases/lease-1111111111111111", "999", json!({})).is_refused(400, "Upgrade the server first");
    call("GET", "v2/hello", "1", json!({})).is_refused(400, "Upgrade the server first");
    let lease = puppet.claim();
    lease.start();
    call("POST", &format!("v1/leases/{}/finish", lease.id), "0", json!({"outcome": "failed", "message": "Old news."}))
        .ok();
    run.fails_with("Old news.");

    // There is only one revision to build, so the real worker hears a recording of the real refusal.
    let refusal = call("GET", "v1/hello", "0", json!({})).body;
    let newer_server = Mock::start(move |_| ("400 Bad Request".to_owned(), refusal.clone().into_bytes()));
    let complaint = site.spawn(&mut site.worker_command(&newer_server.url, "old")).exits_with(1);
    assert_has(&complaint, &format!("which is Terrace {}. Upgrade the worker.", env!("CARGO_PKG_VERSION")));
}
