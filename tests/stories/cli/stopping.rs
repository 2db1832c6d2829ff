//! Ctrl-C, and terminals that are left behind.

use nix::sys::signal::Signal;

use crate::support::terminal::{APPROVAL, CLOUD, REMOTE};
use crate::support::*;

#[test]
fn ctrl_c_cancels_an_apply_and_keeps_what_it_made() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        for (backend, name) in [(CLOUD, "cloud"), (REMOTE, "remote")] {
            let (cli, workspace) = Terminal::in_workspace(&site, backend, name, &workload("slow"));
            workspace.set("seconds", "3600");
            let mut apply = cli.start("apply");
            apply.answer(APPROVAL, "yes").says("(local-exec): pausing");
            apply.signal(Signal::SIGINT);
            let output = apply.answer("Do you want to cancel the remote operation?", "yes").exits_with(0);
            assert_has(&output, "The remote operation was successfully cancelled");
            workspace.last_run().reaches("canceled");
            assert_eq!(workspace.resources(), slow::INTERRUPTED);
            assert_eq!(workspace.attributes()["locked"], false);
        }
    });
}

#[test]
fn an_abandoned_terminal_blocks_no_queue() {
    story(|setup| {
        let site = Site::start(setup, &["--cli-timeout", "8s"]);
        let (patient, kept) = Terminal::in_workspace(&site, CLOUD, "kept", &workload("hello"));
        let mut waiting = patient.start("apply");
        waiting.says(APPROVAL);

        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "left", &workload("hello"));
        let unfinished = site.api.post(&workspace.path("/configuration-versions"), json!({})).ok()["data"].take();
        let mut apply = cli.start("apply");
        apply.says(APPROVAL);
        apply.signal(Signal::SIGINT);
        // Its exit code is a race inside the CLI, which tells the server nothing.
        apply.exits();
        let abandoned = workspace.last_run();
        // A pipeline that is killed while it waits must not apply its files some other day.
        let mut killed = patient.start("apply -auto-approve -var name=killed");
        killed.says("Waiting for");
        killed.kill();
        let next = workspace.apply();
        assert_eq!(next.status(), "pending");
        assert_has(&abandoned.reaches("discarded").reason(), "The run expired");
        next.reaches("applied");

        let upload = site.api.attributes(&format!("configuration-versions/{}", text(&unfinished["id"])));
        assert_eq!(upload["status"], "errored");
        assert_eq!(
            site.api.put_signed(&unfinished["attributes"]["upload-url"], workload("hello").archive()).status,
            404
        );

        assert_has(&kept.last_run().reaches("discarded").reason(), "The run expired");

        // This one is older, but its command is still there.
        assert_has(&waiting.answer(APPROVAL, "yes").exits_with(0), "1 added");
        assert_eq!(kept.resources(), ["greeting"]);
    });
}

#[test]
fn a_command_waits_its_turn_and_says_why() {
    story(|setup| {
        let site = Site::start(setup, &[]);
        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "app", &workload("hello"));
        workspace.act("lock").ok();
        let mut apply = cli.start("apply -auto-approve");
        apply.says("Waiting for the manually locked workspace to be unlocked");
        cli.prints("plan", "1 to add");
        workspace.act("unlock").ok();
        assert_has(&apply.exits_with(0), "1 added");
        assert_eq!(workspace.resources(), ["greeting"]);
    });
}
