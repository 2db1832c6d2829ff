//! Notifications. Small servers stand in for Slack and Teams; the mail server is real.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicU32, Ordering};

use crate::support::automation::{LOOPBACK, assert_signed, members};
use crate::support::http::{Mock, listen};
use crate::support::mail::Mailbox;
use crate::support::*;

const ALL: &[&str] =
    &["run:created", "run:planning", "run:needs_attention", "run:applying", "run:completed", "run:errored"];

fn path_of(created: api::Answer) -> String {
    format!("notification-configurations/{}", text(&created.ok()["data"]["id"]))
}

#[test]
fn each_destination_hears_that_a_plan_needs_approval_with_the_counts_and_a_link() {
    story_per_database(|setup| {
        let (mailbox, receiver) = (Mailbox::start(), Mock::accepting());
        let site = mailbox.site_with(setup, LOOPBACK);
        let workspace = site.workspace("app");
        let team = site.team_on("approvers", &workspace.id, "read");
        let [approver, outsider] = [("approver", vec![team.as_str()]), ("outsider", vec![])].map(|(name, teams)| {
            let person = site.member(name, &teams);
            mailbox.letter_for(&format!("{name}@example.com"));
            person
        });
        workspace.upload(&workload("hello")).update(json!({"required-approvals": 1, "approver-team-ids": [team]}));
        workspace.notify("generic", &format!("{}/hook", receiver.url), ALL).ok();
        for destination in ["slack", "microsoft-teams"] {
            workspace.notify(destination, &format!("{}/{destination}", receiver.url), &ALL[2..3]).ok();
        }
        let by_mail = |trigger: &str| json!({"name": "Mail", "destination-type": "email", "enabled": true, "triggers": [trigger]});
        site.api.post(&format!("teams/{team}/notification-configurations"), by_mail(ALL[2])).ok();
        let named =
            json!({"attributes": by_mail(ALL[4]), "relationships": {"users": members(&[&approver.id, &outsider.id])}});
        site.api.send("POST", &workspace.path("/notification-configurations"), named).ok();

        workspace.run_with(json!({"plan-only": true})).reaches("planned_and_finished");
        let run = workspace.run_with(json!({"auto-apply": true, "message": "<!channel> *look*"})).reaches("confirmed");
        let (link, counts) = (format!("{}/app/runs/{}", site.url, run.id), "1 to add, 0 to change, 0 to destroy");
        let [slack, teams] =
            ["/slack", "/microsoft-teams"].map(|path| eventually(path, || receiver.posts(path).into_iter().nth(1)));
        for message in [slack.to_string(), teams.to_string(), mailbox.letter_for("approver@example.com")] {
            for part in ["acme/app: Run #2 needs 1 approval", counts, &link] {
                assert_has(&message, part);
            }
        }
        assert_lacks(&slack.to_string(), "<!channel>");
        assert_eq!(teams["attachments"][0]["content"]["type"], "AdaptiveCard");

        approver.acts(&run, "approve").ok();
        assert_has(&mailbox.letter_for("approver@example.com"), "1 added, 0 changed, 0 destroyed");
        let told = eventually("the end", || Some(receiver.posts("/hook")).filter(|all| all.len() == 6));
        let triggers = Vec::from_iter(told.iter().map(|one| text(&one["notifications"][0]["trigger"])));
        assert_eq!(triggers, [&["verification"], &ALL[..5]].concat());
        assert_eq!(
            (&told[3]["run_url"], &told[3]["workspace_id"], &told[3]["run_created_by"]),
            (&json!(link), &json!(workspace.id), &json!("admin"))
        );
        assert_has(&text(&told[3]["notifications"][0]["message"]), counts);
        receiver
            .requests()
            .iter()
            .for_each(|request| assert_signed(request, "x-tfe-notification-signature", "canary-hook"));
        // A member who may not see the workspace is told nothing of it.
        assert_eq!(
            site.sql("SELECT DISTINCT recipient FROM notification_deliveries WHERE recipient <> ''"),
            ["approver@example.com"]
        );
        assert_eq!([site.traces_of("canary-hook"), site.traces_of("/microsoft-teams")].concat(), [""; 0]);
    });
}

#[test]
fn a_receiver_that_hangs_fails_or_floods_delays_no_other_and_a_failure_is_retried() {
    story_per_database(|setup| {
        let site = Site::start(setup, LOOPBACK);
        let (workspace, healthy) = (site.workspace("app"), Mock::accepting());
        let [tries, visits] = [0; 2].map(AtomicU32::new);
        let flaky = Mock::start(move |_| {
            (
                if tries.fetch_add(1, Ordering::SeqCst) == 1 { "500 Oops" } else { "200 OK" }.to_owned(),
                b"try again".into(),
            )
        });
        let hanging = listen(move |mut connection| {
            if visits.fetch_add(1, Ordering::SeqCst) == 0 {
                assert!(connection.read(&mut [0; 8192]).unwrap() > 0);
                connection.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").unwrap();
            }
            std::io::copy(&mut connection, &mut std::io::sink()).ok();
        });
        let flooding = listen(|mut connection| {
            assert!(connection.read(&mut [0; 8192]).unwrap() > 0);
            connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            std::io::copy(&mut std::io::repeat(b'x'), &mut connection).ok();
        });
        let urls = [
            format!("http://127.0.0.1:{hanging}"),
            format!("http://127.0.0.1:{flooding}"),
            flaky.url.clone(),
            healthy.url.clone(),
        ];
        let [hangs, floods, fails, _] = urls.map(|url| path_of(workspace.notify("generic", &url, &ALL[..1])));
        let replies = |path: &str| site.api.attributes(path)["delivery-responses"].as_array().unwrap().clone();

        workspace.act("lock").ok();
        workspace.upload(&workload("hello"));
        (0..3).for_each(|_| drop(workspace.run()));
        wait_until("the healthy receiver", || healthy.posts("/").len() == 4);
        // Its first message is still unanswered, or at most has timed out.
        assert!(replies(&hangs).len() <= 2);
        let flooded = eventually("the flood", || Some(replies(&floods)).filter(|all| all.len() == 4));
        assert!(flooded.iter().all(|reply| reply["successful"] == "true" && text(&reply["body"]).len() <= 1000));
        let retried = eventually("the second try", || {
            replies(&fails).into_iter().find(|reply| reply["attempts"] == 2 && reply["code"] == "200")
        });
        assert_has(&text(&retried["title"]), "was created");
    });
}

#[test]
fn a_webhook_is_turned_on_only_if_it_may_be_reached_and_accepts_a_test() {
    story_per_database(|setup| {
        let mut site = Site::start(setup, &["--workers", "0"]);
        let workspace = site.workspace("app");
        let receiver = Mock::start(|path| {
            (if path == "/gone" { "410 Gone" } else { "200 OK" }.to_owned(), b"channel_is_archived".into())
        });
        workspace.notify("slack", "hooks.slack.example/T1", ALL).is_refused(422, "/data/attributes/url");
        workspace.notify("slack", &receiver.url, ALL).is_refused(422, "--outbound-allow");
        assert_eq!(receiver.requests(), [""; 0]);

        site.kill();
        site.flags.extend(LOOPBACK.iter().map(|&flag| flag.to_owned()));
        site.serve();
        let path = path_of(workspace.notify("slack", &format!(" {}/live\n", receiver.url), ALL));
        let gone = format!("{}/gone", receiver.url);
        site.api.patch(&path, json!({"url": gone})).is_refused(422, "answered 410");
        assert_has(&text(&site.api.attributes(&path)["url"]), "/live");
        site.api.patch(&path, json!({"url": gone, "enabled": false})).ok();
        site.api.post(&format!("{path}/actions/verify"), json!({})).is_refused(422, "answered 410");
        assert_eq!(site.api.attributes(&path)["delivery-responses"][0]["body"], "channel_is_archived");
        assert_lacks(&site.api.get("organizations/acme/audit-events").body, "/gone");
    });
}
