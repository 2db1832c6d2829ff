//! Policies, run tasks, health, triggers and notifications in a browser.

use crate::support::automation::{LOOPBACK, outside};
use crate::support::browser::browse;
use crate::support::http::Mock;
use crate::support::*;

#[test]
fn a_policy_is_written_tried_and_overridden_and_a_task_s_findings_are_shown() {
    story_per_database(|setup| {
        let site = Site::start(setup, LOOPBACK);
        site.workspace("database").upload(&workload("hello")).apply().reaches("applied");
        site.existing("database")
            .run_with(json!({"is-destroy": true, "plan-only": true}))
            .reaches("planned_and_finished");
        browse(&site, "guardrails.js", json!({}));
        assert_eq!(site.existing("database").resources(), [""; 0]);
    });
}

#[test]
fn drift_is_repaired_and_triggers_schedules_and_notifications_are_set_up() {
    story_per_database(|setup| {
        let ((directory, mount), receiver) = (outside(), Mock::accepting());
        let mut site = Site::empty(setup, &[LOOPBACK, &["--sandbox-mount", &mount]].concat());
        site.environment.push(("TERRACE_URL", site.url.clone()));
        let (site, file) = (site.open(), directory.path().join("motd.txt"));
        site.sql("UPDATE users SET site_admin = true");
        let [motd, service, app] = [("motd", "drift"), ("service", "checks"), ("app", "hello")]
            .map(|(name, files)| site.workspace(name).upload(&workload(files)).clone());
        for run in [motd.set("path", file.to_str().unwrap()).apply(), service.apply()] {
            run.reaches("applied");
        }
        service.assess();
        app.follow(&service, json!({})).ok();
        std::fs::write(&file, "edited by hand").unwrap();
        browse(&site, "automation.js", json!({"receiver": receiver.url}));
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "managed by Terrace\n");
        assert_has(&receiver.posts("/").last().unwrap().to_string(), "Test message");
    });
}
