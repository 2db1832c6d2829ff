//! Assessments and schedules.

use crate::support::automation::{LOOPBACK, outside};
use crate::support::http::Mock;
use crate::support::*;

const HEALTH: &[&str] = &["assessment:drifted", "assessment:check_failure", "assessment:failed"];

#[test]
fn drift_is_detected_told_once_and_repaired_both_ways() {
    story(|setup| {
        let ((directory, mount), receiver) = (outside(), Mock::accepting());
        let site =
            Site::start(setup, &[LOOPBACK, &["--sandbox-mount", &mount, "--assessment-interval", "3s"]].concat());
        let (workspace, file) = (site.workspace("motd"), directory.path().join("motd.txt"));
        workspace.act("assess").is_refused(409, "no state yet");
        workspace.upload(&workload("drift")).set("path", file.to_str().unwrap()).apply().reaches("applied");
        workspace.notify("generic", &receiver.url, HEALTH).ok();
        workspace.update(json!({"assessments-enabled": true}));
        let becomes = |is_drifted: bool| {
            eventually("the assessment", || Some(workspace.health()).filter(|health| health["drifted"] == is_drifted))
        };
        let repair = |action: &str| Run::new(&workspace, &workspace.act(action).ok()["data"]).reaches("planned");
        becomes(false);

        let state = workspace.state();
        std::fs::write(&file, "edited by hand").unwrap();
        let first = becomes(true);
        // Neither a lock nor a newer configuration that nobody has applied is in its way.
        workspace.upload(&config("not HCL")).act("lock").ok();
        let later = eventually("another", || {
            Some(workspace.health()).filter(|health| health["created-at"] != first["created-at"])
        });
        let last = eventually("a third", || {
            Some(workspace.health()).filter(|health| health["created-at"] != later["created-at"])
        });
        assert_eq!(
            (&last["drifted-since"], &last["succeeded"]),
            (&json!({"local_file.motd": first["created-at"]}), &json!(true))
        );
        assert_eq!(
            (workspace.state(), workspace.runs().len(), site.api.all("organizations/acme/runs").len()),
            (state, 1, 1)
        );
        let told = eventually("the notification", || receiver.posts("/").into_iter().nth(1));
        assert_eq!(
            (&told["trigger"], &told["details"]["new_assessment_result"]["resources_drifted"]),
            (&json!(HEALTH[0]), &json!(1))
        );
        workspace.act("unlock").ok();

        repair("restore-configuration").confirm("+1 ~0 -0").reaches("applied");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "managed by Terrace\n");
        becomes(false);
        assert_eq!(receiver.posts("/").len(), 2);

        // A repair is looked at again even where nothing is assessed regularly.
        std::fs::write(&file, "edited again").unwrap();
        becomes(true);
        workspace.update(json!({"assessments-enabled": false}));
        repair("accept-drift").confirm("+0 ~0 -0").reaches("applied");
        becomes(false);
        assert_eq!(
            (workspace.resources(), std::fs::read_to_string(&file).unwrap().as_str()),
            (Vec::new(), "edited again")
        );
        wait_until("the second notification", || receiver.posts("/").len() == 3);
        wait_until("old assessments to go", || site.sql("SELECT id FROM runs WHERE number < 0").len() == 1);
    });
}

#[test]
fn a_failed_check_and_a_failed_assessment_are_each_news_once() {
    story(|setup| {
        let (site, receiver) = (Site::start(setup, LOOPBACK), Mock::accepting());
        let workspace = site.workspace("service");
        workspace.upload(&workload("checks")).apply().reaches("applied");
        workspace.notify("generic", &receiver.url, HEALTH).ok();
        // Nobody confirms these, and nothing that they have is assessed.
        let unchecked = config(r#"resource "terraform_data" "service" { input = 1 }"#);
        let (_, upload) =
            workspace.upload_archive(unchecked.archive(), json!({"auto-queue-runs": false, "provisional": true}));
        Run::new(&workspace, &workspace.try_run(json!({}), Some(&upload)).ok()["data"]).is_empty();
        workspace.upload(&unchecked).run_with(json!({"refresh-only": true})).is_empty();
        let first = workspace.assess();
        assert_eq!((&first["drifted"], &first["checks-failed"]), (&json!(false), &json!(1)));
        assert_has(&site.pages().read(&workspace.page("/health")), "One replica is a single point of failure.");

        for _ in 0..2 {
            let failed = workspace.set("replicas", "0").assess();
            assert_eq!(
                (&failed["succeeded"], &failed["checks-failed-since"]),
                (&json!(false), &first["checks-failed-since"])
            );
        }
        assert_eq!(workspace.set("replicas", "1").assess()["succeeded"], true);
        wait_until("the deliveries", || {
            site.sql("SELECT key FROM notification_deliveries WHERE due_at IS NOT NULL").is_empty()
        });
        assert_eq!(Vec::from_iter(receiver.posts("/")[1..].iter().map(|told| text(&told["trigger"]))), HEALTH[1..]);
    });
}

#[test]
fn a_person_s_run_goes_ahead_of_every_waiting_assessment() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--workers", "0"]);
        let workspaces = ["a", "b", "c"].map(|name| site.workspace(name).upload(&workload("hello")).clone());
        for workspace in &workspaces {
            workspace.act("lock").ok();
            workspace.write_state(&workspace::bare_state(1, "any")).ok();
            workspace.act("unlock").ok();
            workspace.act("assess").ok();
        }
        // The dispatcher reads a long queue less often than a short one.
        site.sql(
            "WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 200) \
            INSERT INTO jobs (kind, priority, organization_id, queued_at, needs_sandbox, losses, killed, engine_lock) \
            SELECT kind, priority, organization_id, queued_at, needs_sandbox, losses, killed, engine_lock FROM copies, jobs",
        );
        let worker = puppet::Puppet::new(&site.url, &site.worker_token());
        worker.claim();
        let run = workspaces[2].run_with(json!({"plan-only": true}));
        assert_eq!(worker.claim().start(), run.id);
        assert_eq!(site.api.all("organizations/acme/runs/queue").len(), 1);
        // A waiting assessment keeps nothing from being renamed or deleted.
        workspaces[1].update(json!({"name": "renamed"}));
        workspaces[1].act("safe-delete").ok();
    });
}

#[test]
fn a_schedule_starts_a_run_when_due_and_skips_while_its_last_one_waits() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[]);
        let workspace = site.workspace_with(json!({"name": "nightly", "auto-apply": true}));
        let add = |cron: &str, zone: &str| {
            site.api.post(&workspace.path("/schedules"), json!({"cron": cron, "time-zone": zone}))
        };
        add("61 * * * *", "").is_refused(422, "/data/attributes/cron");
        add("0 0 30 2 *", "").is_refused(422, "never comes");
        add("0 6 * * *", "Mars/Olympus").is_refused(422, "/data/attributes/time-zone");
        let made = add(" 30  6 29 2 * ", "asia/kolkata").ok();
        assert_has(&text(&made["data"]["attributes"]["next-run-at"]), "-02-29T01:00:00Z");
        let path = format!("schedules/{}", text(&made["data"]["id"]));
        let comes_due = || {
            site.sql("UPDATE schedules SET due_at = created_at");
            eventually("its turn", || {
                Some(site.api.attributes(&path)).filter(|now| now["next-run-at"] != now["created-at"])
            })["last-error"]
                .take()
        };

        assert_has(&text(&comes_due()), "has no configuration");
        workspace.upload(&workload("hello"));
        assert_eq!(comes_due(), Value::Null);
        let run = workspace.last_run().reaches("planned");
        assert_has(&text(&comes_due()), "Run #1, which it started earlier, had not ended.");
        run.act("discard").ok();
        site.api.patch(&path, json!({"auto-apply": true})).ok();
        comes_due();
        assert_eq!(
            workspace.run_number(2).reaches("applied").attributes()["message"],
            "Scheduled: 30 6 29 2 * (Asia/Kolkata)"
        );
    });
}
