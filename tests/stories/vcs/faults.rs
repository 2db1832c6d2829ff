//! A service that is down, limiting, refusing or out of reach.

use std::sync::mpsc;

use crate::support::host::Host;
use crate::support::scene::{SUMMARY, Scene, touched};
use crate::support::stand_in::{Brand, Reply, StandIn};
use crate::support::*;

fn retries(scene: &Scene<StandIn>, number: i64, words: &str) {
    wait_until(words, || scene.site.api.attributes(&scene.pull(number))["retries"].to_string().contains(words));
}

#[test]
fn an_api_that_is_down_blocks_no_plan_and_is_told_everything_afterwards() {
    story(|setup| {
        let mut scene = Scene::start(setup, StandIn::start(Brand::Gitlab), &["--lease", "4s"]);
        let dev = scene.site.existing("dev");
        scene.host.misbehave(
            |request, answer| if request.is_git() { answer() } else { Reply::error(503, "Down for maintenance") },
        );
        scene.push(&touched("envs/prod", "Pushed"), "Pushed");
        scene.site.existing("prod").run_number(1).confirm("+4 ~0 -0").reaches("applied");
        let (number, first) = scene.propose("meanwhile", &touched("envs/dev", "First"));
        dev.run_number(1).reaches("planned_and_finished");
        let second = scene.push(&touched("envs/dev", "Second"), "Second");
        dev.run_number(2).reaches("planned_and_finished");
        retries(&scene, number, "Reporting to pull request 111 failed. GitLab Community Edition answered 503");
        assert_has(
            &scene.site.pages().read(&scene.connection.replace("oauth-clients", "/app/acme/vcs")),
            "Down for maintenance",
        );

        scene.site.kill();
        scene.host.behave();
        scene.site.serve();
        scene.site.api.post(&format!("{}/actions/test", scene.connection), json!({})).ok();
        scene.settle();
        assert_eq!(
            Vec::from_iter(scene.host.statuses(&second).into_values()),
            ["success: Planned 1 of 1 workspaces", "success: 2 to add, 0 to change, 0 to destroy"]
        );
        assert!(scene.host.statuses(&first).is_empty());
        assert_has(&scene.comment(number, "2 to add"), &second[..7]);
        assert_eq!(
            (dev.runs().len(), scene.site.api.attributes(&scene.pull(number))["retries"].take()),
            (2, json!([]))
        );
    });
}

#[test]
fn a_rate_limit_is_waited_out_and_a_refused_status_is_shown() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        let (dev, reset) = (scene.site.existing("dev"), chrono::Utc::now().timestamp() + 3000);
        let limited = move || {
            Reply::error(403, "API rate limit exceeded")
                .with("x-ratelimit-remaining", 0)
                .with("x-ratelimit-reset", reset)
        };
        scene.host.misbehave(move |request, answer| if request.is_git() { answer() } else { limited() });
        let calls = scene.host.count("/api/");
        let (number, head) = scene.propose("limited", &touched("envs/dev", "Limited"));
        dev.run_number(1).reaches("planned_and_finished");
        retries(&scene, number, "Reporting to pull request 111 failed. GitHub Enterprise Server is limiting");
        assert_eq!(scene.host.count("/api/"), calls + 1);

        let mut is_first = true;
        scene.host.misbehave(move |request, answer| match request.path.rsplit('/').nth(1) {
            Some("statuses") => Reply::error(403, "Resource not accessible by integration"),
            // The comment is stored, and the answer is lost.
            Some("111") if request.method == "POST" && std::mem::take(&mut is_first) => {
                (answer(), Reply::error(502, "Bad gateway")).1
            }
            _ => answer(),
        });
        let test = || scene.site.api.post(&format!("{}/actions/test", scene.connection), json!({})).ok();
        test();
        retries(&scene, number, "403 Forbidden to POST /repos/team/infra/statuses");
        scene.comment(number, "2 to add");
        scene.host.behave();
        test();
        scene.settle();
        scene.shows(&head, SUMMARY, "success");
        assert_eq!((scene.host.comments(number).len(), dev.runs().len()), (1, 1));
    });
}

#[test]
fn a_service_that_hangs_holds_up_no_run() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Bitbucket), &[]);
        let ((hanging, is_hanging), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        scene.host.misbehave(move |request, answer| {
            if request.path.ends_with("/statuses/build") && hanging.send(()).is_ok() {
                released.recv().ok();
            }
            answer()
        });
        let (number, head) = scene.propose("hung", &touched("modules/service", "Hung"));
        is_hanging.recv().unwrap();
        for name in ["dev", "prod"] {
            scene.site.existing(name).run_number(1).reaches("planned_and_finished");
        }
        drop(release);
        scene.shows(&head, SUMMARY, "success: Planned 2 of 2");
        scene.comment(number, "4 to add");
    });
}

#[test]
fn polling_does_it_all_for_a_server_that_the_service_cannot_reach() {
    story_per_database(|setup| {
        let host = StandIn::start(Brand::Bitbucket);
        host.misbehave(|request, answer| match request.method == "POST" && request.path.ends_with("/hooks") {
            true => Reply::json(400, json!({"error": {"message": "The URL must be publicly routable"}})),
            false => answer(),
        });
        let scene = Scene::start(setup, host, &["--git-poll", "300ms"]);
        let webhook = || scene.site.api.all(&format!("{}/webhooks", scene.connection))[0]["attributes"].take();
        assert_has(&text(&webhook()["last-error"]), "publicly routable");
        let (number, head) = scene.propose("polled", &touched("envs/dev", "Polled"));
        scene.shows(&head, SUMMARY, "success: Planned 1 of 1");
        scene.host.merge(number);
        scene.site.existing("dev").run_number(2).confirm("+2 ~0 -0");
        scene.comment(number, "Applied: 2 added");
        assert_eq!(scene.new_runs(), ["dev: polled", "dev: Merge"]);
        assert_eq!(scene.site.sql("SELECT id FROM vcs_deliveries"), [""; 0]);

        scene.host.behave();
        wait_until("the webhook", || webhook()["is-installed"] == true);
        ["dev", "prod"].into_iter().for_each(|name| scene.site.existing(name).update(json!({"vcs-repo": null})));
        wait_until("the repository to be forgotten", || scene.site.sql("SELECT id FROM repositories").is_empty());
        assert_eq!(scene.host.hooks(), 0);
    });
}

#[test]
fn a_revoked_token_shows_on_the_connection_and_its_workspaces_until_it_is_replaced() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &[]);
        let (api, dev, words) = (&scene.site.api, scene.site.existing("dev"), "may have been revoked");
        scene.host.world().access_tokens = ["new-canary".to_owned()].into();
        scene.push(&touched("envs/dev", "Missed"), "Missed");
        wait_until("the connection's error", || {
            api.attributes(&scene.connection)["last-error"].to_string().contains(words)
        });
        assert_has(&text(&dev.attributes()["vcs-repo"]["last-error"]), words);
        for page in [dev.page(""), scene.connection.replace("oauth-clients", "/app/acme/vcs")] {
            assert_has(&scene.site.pages().read(&page), words);
        }
        api.patch(&scene.connection, json!({"oauth-token-string": "wrong-canary"})).is_refused(422, words);
        api.patch(&scene.connection, json!({"oauth-token-string": "\u{feff}new-canary\r\n"})).ok();
        dev.run_number(1).reaches("planned");
        assert_eq!(
            [api.attributes(&scene.connection)["last-error"].take(), dev.attributes()["vcs-repo"]["last-error"].take()],
            [Value::Null, Value::Null]
        );
        assert_eq!(scene.site.traces_of("-canary"), [""; 0]);
    });
}

#[test]
fn a_slow_look_at_the_service_does_not_queue_the_next() {
    story_per_database(|setup| {
        let scene = Scene::start(setup, StandIn::start(Brand::Github), &["--git-poll", "300ms"]);
        let ((hanging, is_hanging), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        scene.host.misbehave(move |request, answer| {
            if request.path.ends_with("/hooks") && hanging.send(()).is_ok() {
                released.recv().ok();
            }
            answer()
        });
        is_hanging.recv().unwrap();
        let requests = || scene.site.sql("SELECT CAST(version AS TEXT) FROM vcs_errands WHERE kind = 'survey'");
        let surveyed_at = || scene.site.sql("SELECT CAST(surveyed_at AS TEXT) FROM repositories");
        let (before, began) = (requests(), surveyed_at());
        wait_until("the next look to fall due", || surveyed_at() != began);
        assert_eq!((before.len(), requests()), (1, before));
        drop(release);
    });
}
