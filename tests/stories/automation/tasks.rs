//! Run tasks. The tests play the service.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::api::send;
use crate::support::automation::{LOOPBACK, assert_signed};
use crate::support::http::Mock;
use crate::support::terminal::CLOUD;
use crate::support::*;

const STAGES: &[&str] = &["pre_plan", "post_plan", "pre_apply", "post_apply"];
const TASKS: &str = "organizations/acme/tasks";

#[test]
fn a_service_is_asked_at_all_four_stages_while_a_cli_waits() {
    story(|setup| {
        let (site, service) = (Site::start(setup, LOOPBACK), Mock::accepting());
        let (cli, workspace) = Terminal::in_workspace(&site, CLOUD, "app", &workload("sensitive"));
        let task = site.api.create(TASKS, json!({"name": "scanner", "url": service.url, "hmac-key": "canary-hmac"}));
        assert_eq!(service.posts("/")[0]["access_token"], "test-token");
        workspace.attach(&task, "mandatory", STAGES);

        let mut apply = cli.start("apply -auto-approve");
        let run = workspace.run_number(1);
        let asked = service.is_asked(&run, "pre_plan");
        assert_eq!((run.status().as_str(), &asked.0["plan_json_api_url"]), ("pre_plan_running", &Value::Null));
        assert_eq!(
            asked.call("GET", "configuration_version_download_url").send().unwrap().bytes().unwrap()[..2],
            [0x1f, 0x8b]
        );
        asked.answer("passed", "The files are fine");

        let (earlier, asked) = (asked, service.is_asked(&run, "post_plan"));
        let plan = send(asked.call("GET", "plan_json_api_url")).ok();
        assert_has(&plan["variables"].to_string(), "canary-");
        asked.answer("running", "Looking");
        assert_eq!(send(earlier.call("GET", "configuration_version_download_url")).status, 401);
        assert_eq!(
            send(
                site.api.client.get(text(&asked.0["plan_json_api_url"])).bearer_auth(text(&earlier.0["access_token"]))
            )
            .status,
            401
        );
        let outcome = json!({"attributes": {"outcome-id": "S-1", "description": "A value", "body": plan["variables"].to_string(), "url": "javascript:alert(1)"}});
        let result = json!({"attributes": {"status": "passed", "message": "It costs 12 a month"}, "relationships": {"outcomes": {"data": [outcome]}}});
        let kept = asked.report(result.clone()).ok().to_string();
        assert!(kept.contains("S-1") && !kept.contains("canary-") && !kept.contains("javascript"), "{kept}");
        asked.report(result).ok();
        asked.report(json!({"attributes": {"status": "failed"}})).is_refused(422, "cannot change");

        let asked = service.is_asked(&run, "pre_apply");
        assert_eq!((run.status().as_str(), workspace.state()), ("confirmed", Value::Null));
        asked.answer("passed", "The window is open");
        let printed = apply.exits_with(0);
        for words in ["The files are fine", "It costs 12 a month", "The window is open", "Apply complete!"] {
            assert_has(&printed, words);
        }
        service.is_asked(&run, "post_apply").answer("failed", "Too late to matter");
        assert_eq!(
            (run.status(), run.stages()),
            ("applied".to_owned(), STAGES.iter().map(|stage| format!("{stage} passed")).collect())
        );
        service.requests().iter().for_each(|request| assert_signed(request, "x-tfc-task-signature", "canary-hmac"));
        assert_eq!(site.traces_of("canary-hmac"), [""; 0]);
    });
}

#[test]
fn a_mandatory_failure_ends_the_run_at_its_stage() {
    story_per_database(|setup| {
        let (site, service) = (Site::start(setup, LOOPBACK), Mock::accepting());
        let workspace = site.workspace("app");
        let global = json!({"enabled": true, "stages": STAGES, "enforcement-level": "mandatory"});
        let task =
            site.api.create(TASKS, json!({"name": "scanner", "url": service.url, "global-configuration": global}));
        // A workspace cannot weaken it.
        workspace.upload(&workload("hello")).attach(&task, "advisory", STAGES);
        for failing in 0..3 {
            let run = workspace.apply();
            STAGES[..failing].iter().for_each(|stage| service.is_asked(&run, stage).answer("passed", ""));
            service.is_asked(&run, STAGES[failing]).answer("failed", "No");
            let stages = run.fails_with("A mandatory check did not pass: scanner.").stages();
            assert!(stages[failing].ends_with("failed") && stages[failing + 1].ends_with("unreachable"), "{stages:?}");
        }
        assert_eq!(workspace.state(), Value::Null);

        let run = workspace.apply();
        let asked = service.is_asked(&run, "pre_plan");
        run.act("cancel").ok();
        asked.report(json!({"attributes": {"status": "passed"}})).is_refused(422, "canceled");
        assert_eq!(run.status(), "canceled");
    });
}

#[test]
fn a_task_that_never_calls_back_errors_at_its_deadline_and_a_refused_call_is_repeated() {
    story_per_database(|setup| {
        let site = Site::start(setup, &[LOOPBACK, &["--max-task-time", "8s"]].concat());
        let [strict, lenient] =
            ["strict", "lenient"].map(|name| site.workspace(name).upload(&workload("hello")).clone());
        let is_up = AtomicBool::new(true);
        let flaky = Mock::start(move |_| {
            (if is_up.fetch_not(Ordering::SeqCst) { "200 OK" } else { "503 Busy" }.to_owned(), Vec::new())
        });
        let silent = Mock::accepting();
        let [flaky_task, silent_task] = [("flaky", &flaky), ("silent", &silent)]
            .map(|(name, service)| site.api.create(TASKS, json!({"name": name, "url": service.url})));
        strict.attach(&silent_task, "mandatory", &["post_plan"]);
        lenient.attach(&flaky_task, "advisory", &["post_plan"]);

        let [stopped, warned] = [&strict, &lenient].map(Workspace::apply);
        assert_has(&stopped.fails_with("silent").verdicts(), "no result in time (--max-task-time)");
        assert_has(&warned.reaches("applied").verdicts(), "errored");
        assert_eq!([flaky.requests().len(), silent.requests().len()], [3, 2]);

        let refusing = Mock::start(|_| ("404 Not Found".to_owned(), Vec::new()));
        site.api.post(TASKS, json!({"name": "new", "url": refusing.url})).is_refused(422, "answered 404");
        site.api.post(TASKS, json!({"name": "new", "url": "scanner.example"})).is_refused(422, "/data/attributes/url");
        assert_lacks(&site.member("reader", &[]).api.get(TASKS).body, "127.0.0.1");
    });
}

#[test]
fn a_saved_plan_keeps_its_place_while_its_task_runs_and_its_secrets_stay_masked_to_the_end() {
    story_per_database(|setup| {
        let (site, service) = (Site::start(setup, LOOPBACK), Mock::accepting());
        let (workspace, task) =
            (site.workspace("app"), site.api.create(TASKS, json!({"name": "scanner", "url": service.url})));
        let secret = |value: &str| {
            workspace.variable(json!({"key": "name", "value": value, "category": "terraform", "sensitive": true}))
        };
        secret("canary-first").upload(&workload("hello")).attach(&task, "mandatory", &STAGES[2..]);
        let saved = workspace.run_with(json!({"save-plan": true})).reaches("planned_and_saved");
        workspace.act("lock").ok();
        let next = workspace.run();
        saved.act("apply").ok();
        workspace.act("unlock").ok();

        let asked = service.is_asked(&saved, "pre_apply");
        assert_eq!(next.status(), "pending");
        asked.answer("passed", "");
        let asked = service.is_asked(&saved, "post_apply");
        secret("canary-second");
        let kept = asked
            .report(json!({"attributes": {"status": "passed", "message": "Greeted canary-first"}}))
            .ok()
            .to_string();
        assert!(kept.contains("Greeted") && !kept.contains("canary-"), "{kept}");
        assert_eq!(
            site.sql(&format!("SELECT id FROM runs WHERE id = '{}' AND sealed_variables IS NULL", saved.id)).len(),
            1
        );
    });
}
