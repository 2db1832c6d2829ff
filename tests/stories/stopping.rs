//! Stopping on purpose: drains, cancels and force-cancels.

use nix::sys::signal::Signal;

use crate::support::files::provisioning;
use crate::support::proxy::Proxy;
use crate::support::*;

#[test]
fn a_draining_server_takes_no_new_job_and_answers_until_its_apply_is_done() {
    story(|setup| {
        let mut site = Site::start(setup, &[]);
        let (workspace, run) = slow::paused(&site);
        site.server().signal(Signal::SIGTERM);
        site.server().says("Stopping");
        let later = site.workspace("later").upload(&workload("hello")).run();
        slow::resume(site.server());
        assert!(site.server().exits().success());

        site.flags = vec!["--workers".to_owned(), "0".to_owned()];
        site.serve();
        assert_eq!([run.status(), later.status()], ["applied", "plan_queued"]);
        assert_eq!(workspace.resources(), slow::FINISHED);
    });
}

#[test]
fn at_the_deadline_of_a_drain_an_apply_saves_and_a_plan_is_handed_back() {
    story(|setup| {
        let (site, gate) = (Site::start(setup, &["--workers", "0"]), slow::Gate::closed());
        let mut worker = site.worker("leaving", &["--drain-timeout", "1s", "--sandbox-mount", gate.mount()]);
        let (workspace, run) = slow::paused(&site);
        let plan = site.workspace("planning").upload(&gate.before(workload("hello"))).run();
        worker.descendant("plan");
        worker.signal(Signal::SIGTERM);
        assert!(worker.exits().success());
        assert_eq!(
            (run.status(), run.reason(), plan.status()),
            ("errored".to_owned(), "The worker was stopped.".to_owned(), "plan_queued".to_owned())
        );
        assert_eq!(workspace.resources(), slow::INTERRUPTED);
        assert_eq!((workspace.is_held(), site.job_directories("leaving")), (false, 0));
    });
}

#[test]
fn a_cancel_ends_every_process_that_the_run_started() {
    story(|setup| {
        for sandbox in ["bubblewrap", "none"] {
            let mut site = Site::start(setup, &["--sandbox", sandbox]);
            let script = "(setsid sleep 3601 >/dev/null 2>&1 &); trap '' INT TERM; sleep 3602";
            let run = site.workspace("unruly").upload(&provisioning(script)).apply();
            let children = ["3601", "3602"].map(|seconds| site.server().descendant(seconds));
            run.act("cancel").ok();
            run.reaches("canceled");
            assert!(!children.iter().any(|child| child.is_alive()), "{sandbox}");
        }
    });
}

#[test]
fn an_engine_that_cannot_save_gets_one_signal_and_dies_only_by_force() {
    story(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--force-cancel-after", "1s"]);
        let proxy = Proxy::to(&site.url);
        let mut worker = site.worker_via(&proxy.url, "stuck", &["--drain-timeout", "1ms"]);
        let (workspace, run) = slow::paused(&site);
        proxy.refuse(|request| request.ends_with("/state-versions").then_some("503 Service Unavailable"));
        run.act("cancel").ok();
        run.logs("apply", "Interrupt");
        // Neither a second cancel nor the end of a drain may become a second signal.
        run.act("cancel").ok();
        worker.signal(Signal::SIGTERM);
        worker.says("Interrupting");
        wait_until("force-cancel to be offered", || run.attributes()["actions"]["is-force-cancelable"] == true);
        assert_has(&run.waits_for(), "the engine to stop and save");
        assert!(worker.descendant("apply").is_alive());

        run.act("force-cancel").ok();
        run.reaches("canceled").is_noted("killed by signal 9");
        assert_lacks(&run.log("apply"), "Two interrupts");
        assert!(workspace.is_held() && worker.exits().success());
    });
}

#[test]
fn a_force_cancel_reaches_an_engine_that_an_earlier_worker_started() {
    story(|setup| {
        let site = Site::start(setup, &["--workers", "0", "--force-cancel-after", "1ms"]);
        let proxy = Proxy::to(&site.url);
        let mut first = site.worker_via(&proxy.url, "restarted", &[]);
        let (workspace, run) = slow::paused(&site);
        proxy.refuse(|request| request.ends_with("/state-versions").then_some("503 Service Unavailable"));
        first.kill();
        let _second = site.worker_via(&proxy.url, "restarted", &[]);
        run.logs("apply", "Interrupt");
        run.act("cancel").ok();
        wait_until("the force-cancel to be taken", || run.act("force-cancel").status == 202);
        run.is_noted("killed by signal 9");
        assert!(workspace.is_held() && first.descendants().is_empty());
    });
}
