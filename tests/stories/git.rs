//! Pushes start runs.

use crate::support::api::send;
use crate::support::git::Repository;
use crate::support::*;

const POLLING: &[&str] = &["--allow-local-repos", "--git-poll", "300ms"];

pub fn commit_of(run: &Run, site: &Site) -> Value {
    site.api.get(&format!("runs/{}?include=configuration_version", run.id)).ok()["included"][0]["attributes"]["commit"]
        .take()
}

fn has_seen(workspace: &Workspace, commit: &str) {
    wait_until("the commit to be seen", || workspace.attributes()["vcs-repo"]["last-commit"] == commit);
}

#[test]
fn a_push_is_planned_in_every_workspace_that_follows_its_branch() {
    story(|setup| {
        let (site, repository) = (Site::start(setup, POLLING), Repository::local());
        let old = repository.push_old(&workload("hello").under("app"));
        repository.git(&["push", &repository.url, "HEAD:refs/heads/release/1"]);
        let follow = |name, branch, at_once| {
            site.workspace_with(json!({"name": name, "working-directory": "app", "auto-apply": true, "queue-all-runs": at_once, "vcs-repo": {"identifier": repository.url, "branch": branch}}))
        };
        let (eager, patient, release) =
            (follow("eager", "main", true), follow("patient", "", false), follow("release", "release/1", false));
        eager.run_number(1).reaches("applied");
        has_seen(&patient, &old);
        has_seen(&release, &old);

        let pushed = repository.push(&workload("checks").under("app"), "Add checks\n\nWith a body.");
        for run in [eager.run_number(2), patient.run_number(1)] {
            assert_eq!(run.reaches("applied").attributes()["message"], "Add checks");
            assert_eq!(
                commit_of(&run, &site),
                json!({"sha": pushed, "branch": "main", "message": "Add checks", "author": "Committer"})
            );
        }
        // A force-push back to an earlier commit is a push like any other.
        repository.git(&["push", "--force", &repository.url, &format!("{old}:main")]);
        assert_eq!(patient.run_number(2).reaches("applied").counts("apply"), "+1 ~0 -1");
        eager.run_number(3).reaches("applied");
        assert_eq!([&eager, &patient, &release].map(|workspace| workspace.runs().len()), [3, 2, 0]);
    });
}

#[test]
fn a_webhook_or_a_new_run_takes_the_tip_without_waiting_for_a_poll() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &["--allow-local-repos", "--git-poll", "1h"]), Repository::local());
        let old = repository.push_old(&workload("hello"));
        let workspace = site.workspace_with(json!({"name": "hooked", "vcs-repo": {"identifier": repository.url}}));
        has_seen(&workspace, &old);
        let url = text(&workspace.attributes()["vcs-repo"]["webhook-url"]);
        let call = |url: &str| send(site.api.client.post(url).body("anything")).status;

        let pushed = repository.push(&Files::default(), "Hooked");
        assert_eq!(
            [call(&url), call(&url), call(&format!("{}/webhooks/git/hook-1111111111111111", site.url))],
            [202, 202, 404]
        );
        assert_eq!(commit_of(&workspace.run_number(1).would_change("+1 ~0 -0"), &site)["sha"], pushed);

        let unannounced = repository.push(&Files::default(), "Unannounced");
        assert_eq!(commit_of(&workspace.run().would_change("+1 ~0 -0"), &site)["sha"], unannounced);
        assert_eq!(workspace.runs().len(), 2);
    });
}

#[test]
fn a_missing_repository_or_branch_is_named_and_the_next_run_starts() {
    story(|setup| {
        let (site, repository) =
            (Site::start(setup, &[POLLING, &["--outbound-allow", "127.0.0.1"]].concat()), Repository::local());
        repository.push_old(&workload("hello"));
        let workspace = site.workspace("lost");
        let closed = format!("http://127.0.0.1:{}/team/app.git", free_port());
        let cases = [
            (json!({"identifier": closed, "token": "canary-token"}), "the server does not answer"),
            (json!({"identifier": format!("{}/sign-in", site.url)}), "it does not exist"),
            (json!({"identifier": format!("{}-gone", repository.url)}), "Cannot read the repository file://"),
            (json!({"identifier": repository.url, "branch": "next"}), "The branch next is not in the repository"),
        ];
        for (remote, cause) in cases {
            workspace.update(json!({"vcs-repo": remote}));
            assert_has(&workspace.run().fails_with(cause).log("plan"), cause);
            assert_has(&site.pages().read(&workspace.page("")), "Pushes are not being picked up");
        }
        repository.git(&["push", &repository.url, "HEAD:refs/heads/next"]);
        workspace.run_number(5).reaches("planned");
        assert_eq!(workspace.attributes()["vcs-repo"]["last-error"], Value::Null);

        let refusal = site.api.patch(
            &workspace.path(""),
            json!({"vcs-repo": {"identifier": "https://me:canary-pass@example.com/a.git"}}),
        );
        refusal.is_refused(422, "must not hold a user name");
        assert_lacks(&refusal.body, "canary-");
        assert_eq!(site.traces_of("canary-"), [""; 0]);
    });
}

#[test]
fn local_and_loopback_repositories_need_the_operators_consent() {
    story_per_database(|setup| {
        let (site, mock) = (Site::start(setup, &[]), http::Mock::start(|_| ("404 Not Found".to_owned(), Vec::new())));
        let workspace = site.workspace("curious");
        site.api
            .patch(&workspace.path(""), json!({"vcs-repo": {"identifier": Repository::local().url}}))
            .is_refused(422, "--allow-local-repos");
        for url in [mock.url.clone(), mock.url.replace("127.0.0.1", "localhost")] {
            workspace.update(json!({"vcs-repo": {"identifier": format!("{url}/app.git")}}));
            workspace.run().fails_with("--outbound-allow");
        }
        assert_eq!(mock.requests(), [""; 0]);
    });
}

#[test]
fn a_redirect_gets_no_token_and_obeys_the_outbound_rule() {
    story_per_database(|setup| {
        let site = Site::start(setup, &["--outbound-allow", "127.0.0.1/32"]);
        let elsewhere = http::Mock::start(|_| ("404 Not Found".to_owned(), Vec::new()));
        let barred = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
        barred.set_nonblocking(true).unwrap();
        let (allowed_url, barred_url) = (elsewhere.url.clone(), format!("http://{}", barred.local_addr().unwrap()));
        let origin = http::Mock::start(move |path| {
            (
                format!(
                    "302 Found\r\nLocation: {}{path}",
                    if path.starts_with("/allowed") { &allowed_url } else { &barred_url }
                ),
                Vec::new(),
            )
        });
        let workspace = site.workspace("redirected");
        for (name, cause) in [("allowed", "does not exist"), ("barred", "127.0.0.2 is a loopback")] {
            workspace.update(
                json!({"vcs-repo": {"identifier": format!("{}/{name}.git", origin.url), "token": "canary-token"}}),
            );
            workspace.run().fails_with(cause);
        }
        assert_has(&origin.requests()[0], "authorization: Basic");
        assert_lacks(&elsewhere.requests()[0], "authorization");
        assert!(barred.accept().is_err());

        // Nor does a stored token follow a changed URL.
        workspace.update(json!({"vcs-repo": {"identifier": format!("{}/moved.git", elsewhere.url)}}));
        workspace.run().fails_with("does not exist");
        assert_lacks(&elsewhere.requests().concat(), "authorization");
    });
}

#[test]
fn a_commit_that_could_not_be_packed_at_first_is_still_no_push() {
    story_per_database(|setup| {
        let (site, repository) = (Site::start(setup, POLLING), Repository::local());
        repository.add_submodule("gone", "../gone.git", &"1".repeat(40));
        let old = repository.push_old(&workload("hello"));
        let remote = json!({"identifier": repository.url, "ingress-submodules": true});
        let workspace = site.workspace_with(json!({"name": "careful", "auto-apply": true, "vcs-repo": remote}));
        let error =
            eventually("the error", || workspace.attributes()["vcs-repo"]["last-error"].as_str().map(str::to_owned));
        assert_has(&error, "Cannot fetch the submodule gone");
        workspace.update(json!({"vcs-repo": {"ingress-submodules": false}}));
        has_seen(&workspace, &old);
        assert!(workspace.runs().is_empty());
    });
}
