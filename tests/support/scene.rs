//! Terrace, connected to a service that has the monorepo workload.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::host::Host;
use super::*;

pub const SUMMARY: &str = "terrace/acme";

pub struct Scene<H> {
    pub site: Site,
    pub host: H,
    /// Its path in the API.
    pub connection: String,
    known_runs: RefCell<BTreeSet<String>>,
}

/// Adds a comment, so that the file changes and its plan does not.
pub fn touched(path: &str, note: &str) -> Files {
    Files::default().with(&format!("{path}/notes.tf"), format!("# {note}\n"))
}

impl<H: Host> Scene<H> {
    /// Unless the flags say otherwise, nothing is polled.
    pub fn unconnected(setup: Setup, host: H, flags: &[&str]) -> Self {
        let mut site = Site::empty(setup, &[&["--outbound-allow", "127.0.0.1"], flags].concat());
        site.environment.extend(host.certificate().map(|path| ("SSL_CERT_FILE", path)));
        site.environment.push(("TERRACE_GIT_POLL", "1h".to_owned()));
        host.repository().push_old(&workload("monorepo").with("README.md", "Infrastructure\n"));
        host.notice();
        Self { site: site.open(), host, connection: String::new(), known_runs: RefCell::default() }
    }

    /// With the workspaces `dev` and `prod`.
    pub fn start(setup: Setup, host: H, flags: &[&str]) -> Self {
        let mut scene = Self::unconnected(setup, host, flags);
        scene.connect(scene.host.credential());
        for name in ["dev", "prod"] {
            scene.follow(json!({"name": name, "working-directory": format!("envs/{name}")}));
        }
        scene.sees_the_first_commit();
        scene
    }

    pub fn connect(&mut self, attributes: Value) {
        self.connection =
            format!("oauth-clients/{}", self.site.api.create("organizations/acme/oauth-clients", attributes));
    }

    pub fn follow(&self, mut attributes: Value) -> Workspace {
        attributes["vcs-repo"]["identifier"] = self.host.name().into();
        attributes["vcs-repo"]["oauth-token-id"] = self.connection.replace("oauth-clients/oc", "ot").into();
        self.site.workspace_with(attributes)
    }

    /// Also waits for any further checkout, which would find a push that no webhook announced.
    pub fn sees_the_first_commit(&self) {
        let waiting =
            "SELECT name FROM workspaces WHERE connected_at IS NOT NULL UNION ALL SELECT kind FROM vcs_errands";
        wait_until("the first checkout", || self.site.sql(waiting).is_empty());
        // Only for those that there are now: under fast polling there is always another.
        let checkouts = || self.site.sql("SELECT CAST(id AS TEXT) FROM jobs WHERE kind = 'checkout'");
        let further = checkouts();
        wait_until("any further checkout", || checkouts().iter().all(|id| !further.contains(id)));
    }

    pub fn git(&self, arguments: &str) -> String {
        let repository = self.host.repository();
        let output = repository.git(
            &arguments.split(' ').map(|word| if word == "origin" { &repository.url } else { word }).collect::<Vec<_>>(),
        );
        self.host.notice();
        output
    }

    pub fn push(&self, files: &Files, message: &str) -> String {
        let sha = self.host.repository().push(files, message);
        self.host.notice();
        sha
    }

    /// Pushes, and waits until Terrace has heard of it and dealt with it.
    pub fn deliver(&self, files: &Files, message: &str) -> String {
        let sha = self.push(files, message);
        self.hears(&format!("pushed = '{sha:.12}'"));
        sha
    }

    /// Returns its number and its head.
    pub fn propose(&self, branch: &str, files: &Files) -> (i64, String) {
        self.git("fetch origin main");
        self.git(&format!("checkout -b {branch} FETCH_HEAD"));
        let sha = self.push(files, branch);
        (self.host.open_pull(branch, branch), sha)
    }

    pub fn hears(&self, delivery: &str) {
        wait_until(delivery, || !self.site.sql(&format!("SELECT id FROM vcs_deliveries WHERE {delivery}")).is_empty());
        self.settle();
    }

    /// Until nothing is left to fetch, read or report.
    pub fn settle(&self) {
        let work = "SELECT kind FROM jobs WHERE kind = 'checkout' UNION ALL SELECT kind FROM vcs_errands UNION ALL SELECT 'event' FROM outbox";
        wait_until("Terrace to come to rest", || self.site.sql(work).is_empty());
    }

    /// Those since the last call, as `workspace: message`.
    pub fn new_runs(&self) -> Vec<String> {
        let all = self.site.sql("SELECT r.id || w.name || ': ' || r.message FROM runs r JOIN workspaces w ON w.id = r.workspace_id ORDER BY w.name, r.number");
        all.into_iter()
            .filter(|run| self.known_runs.borrow_mut().insert(run[..20].to_owned()))
            .map(|run| run[20..].to_owned())
            .collect()
    }

    /// Waits for a status to begin with these words.
    #[track_caller]
    pub fn shows(&self, sha: &str, name: &str, words: &str) {
        wait_until(&format!("{name} to say {words}"), || {
            self.host.statuses(sha).get(name).is_some_and(|status| status.starts_with(words))
        });
    }

    /// Waits for the pull request's only comment to have these words.
    #[track_caller]
    pub fn comment(&self, number: i64, words: &str) -> String {
        let comments = eventually(words, || {
            Some(self.host.comments(number)).filter(|all| all.iter().any(|one| one.contains(words)))
        });
        assert_eq!(comments.len(), 1, "{comments:#?}");
        comments.concat()
    }

    /// Its path in the API.
    pub fn pull(&self, number: i64) -> String {
        let id = eventually("the pull request", || {
            self.site.sql(&format!("SELECT id FROM pull_requests WHERE number = {number}")).pop()
        });
        format!("pull-requests/{id}")
    }

    /// The path of the newest delivery whose title has these words.
    pub fn delivery(&self, words: &str) -> String {
        let all = self.site.api.all(&format!("{}/deliveries", self.connection));
        format!(
            "vcs-deliveries/{}",
            text(&all.iter().find(|one| text(&one["attributes"]["title"]).contains(words)).unwrap()["id"])
        )
    }

    /// What a delivery's page says of each workspace.
    pub fn reasons(&self, words: &str) -> Vec<String> {
        let outcomes = self.site.api.attributes(&self.delivery(words))["outcomes"].take();
        outcomes
            .as_array()
            .unwrap()
            .iter()
            .map(|one| format!("{}: {}", text(&one["workspace"]), text(&one["reason"])))
            .collect()
    }
}

/// Declares a test of a story on each service. Gitea is real, and the others are stand-ins.
#[macro_export]
macro_rules! on_each_service {
    ($story:ident, $setups:ident) => {
        mod $story {
            use $crate::support::stand_in::{Brand, StandIn};
            use $crate::support::*;

            #[test]
            fn on_gitea() {
                $setups(|setup| super::$story(setup, host::OnGitea::start()));
            }

            #[test]
            fn on_github() {
                $setups(|setup| super::$story(setup, StandIn::start(Brand::Github)));
            }

            #[test]
            fn on_gitlab() {
                $setups(|setup| super::$story(setup, StandIn::start(Brand::Gitlab)));
            }

            #[test]
            fn on_bitbucket() {
                $setups(|setup| super::$story(setup, StandIn::start(Brand::Bitbucket)));
            }
        }
    };
}
