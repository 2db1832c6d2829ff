//! A service with one repository, as the people who work there use it.

use std::collections::BTreeMap;

use super::api::send;
use super::git::Repository;
use super::gitea::Gitea;
use super::*;

pub trait Host {
    /// The attributes of an `oauth-client` with a token.
    fn credential(&self) -> Value;
    /// Its client id and secret.
    fn application(&self, callback: &str) -> [String; 2];
    fn certificate(&self) -> Option<String> {
        None
    }
    fn name(&self) -> String;
    fn repository(&self) -> &Repository;
    /// Follows each use of git.
    fn notice(&self) {}
    fn open_pull(&self, branch: &str, title: &str) -> i64;
    /// A stranger pushes the clone's head to their fork, and proposes it if they have not.
    fn push_to_fork(&self) -> i64;
    fn retarget(&self, number: i64, target: &str);
    fn merge(&self, number: i64);
    fn close(&self, number: i64);
    /// The clone's remote keeps working.
    fn rename(&self, name: &str);
    /// By name: `pending`, `success`, `failure` or `canceled`, a colon, and the description.
    fn statuses(&self, sha: &str) -> BTreeMap<String, String>;
    fn comments(&self, number: i64) -> Vec<String>;
    fn hooks(&self) -> usize;
}

pub struct OnGitea {
    pub gitea: Gitea,
    repository: Repository,
    id: Value,
}

impl OnGitea {
    pub fn start() -> Self {
        let gitea = Gitea::start();
        let repository = gitea.private_repository("infra");
        gitea.call(
            "PATCH",
            "admin/users/team",
            json!({"login_name": "team", "password": site::PASSWORD, "must_change_password": false}),
        );
        Self { id: gitea.call("GET", "repos/team/infra", Value::Null)["id"].take(), gitea, repository }
    }

    fn call(&self, method: &str, rest: &str, body: Value) -> Value {
        self.gitea.call(method, &format!("repos/{}{rest}", self.name()), body)
    }

    fn all(&self, rest: &str) -> Vec<Value> {
        self.call("GET", rest, Value::Null).as_array().cloned().unwrap_or_default()
    }
}

impl Host for OnGitea {
    fn credential(&self) -> Value {
        json!({"service-provider": "gitea", "http-url": self.gitea.url, "oauth-token-string": self.gitea.token})
    }

    fn application(&self, callback: &str) -> [String; 2] {
        let made = self.gitea.post(
            "user/applications/oauth2",
            json!({"name": "Terrace", "redirect_uris": [callback], "confidential_client": true}),
        );
        ["client_id", "client_secret"].map(|field| text(&made[field]))
    }

    fn certificate(&self) -> Option<String> {
        Some(self.gitea.certificate())
    }

    fn name(&self) -> String {
        text(&self.gitea.call("GET", &format!("repositories/{}", self.id), Value::Null)["full_name"])
    }

    fn repository(&self) -> &Repository {
        &self.repository
    }

    fn open_pull(&self, branch: &str, title: &str) -> i64 {
        // Gitea learns of a pushed branch a moment after the push has ended.
        let request = || self.gitea.client.post(format!("{}/api/v1/repos/{}/pulls", self.gitea.url, self.name()));
        let open = || {
            send(
                request().bearer_auth(&self.gitea.token).json(&json!({"head": branch, "base": "main", "title": title})),
            )
        };
        eventually("a pull request", || Some(open()).filter(|answer| answer.status == 201)).ok()["number"]
            .as_i64()
            .unwrap()
    }

    fn push_to_fork(&self) -> i64 {
        let known = self.all("/pulls").into_iter().find(|pull| pull["head"]["ref"] == "patch");
        if known.is_none() {
            self.gitea.post("orgs", json!({"username": "stranger"}));
            self.call("POST", "/forks", json!({"organization": "stranger"}));
        }
        self.repository.git(&["push", &self.repository.url.replace("/team/", "/stranger/"), "HEAD:refs/heads/patch"]);
        known.map_or_else(|| self.open_pull("stranger:patch", "From a fork"), |pull| pull["number"].as_i64().unwrap())
    }

    fn retarget(&self, number: i64, target: &str) {
        self.call("PATCH", &format!("/pulls/{number}"), json!({"base": target}));
    }

    fn merge(&self, number: i64) {
        let request =
            || self.gitea.client.post(format!("{}/api/v1/repos/{}/pulls/{number}/merge", self.gitea.url, self.name()));
        wait_until("a merge", || {
            send(request().bearer_auth(&self.gitea.token).json(&json!({"Do": "merge"}))).status == 200
        });
    }

    fn close(&self, number: i64) {
        self.call("PATCH", &format!("/pulls/{number}"), json!({"state": "closed"}));
    }

    fn rename(&self, name: &str) {
        self.call("PATCH", "", json!({"name": name}));
    }

    fn statuses(&self, sha: &str) -> BTreeMap<String, String> {
        let latest = self.call("GET", &format!("/commits/{sha}/status"), Value::Null);
        let read = |one: &Value| {
            (
                text(&one["context"]),
                format!("{}: {}", text(&one["status"]).replace("error", "canceled"), text(&one["description"])),
            )
        };
        latest["statuses"].as_array().into_iter().flatten().map(read).collect()
    }

    fn comments(&self, number: i64) -> Vec<String> {
        self.all(&format!("/issues/{number}/comments")).iter().map(|comment| text(&comment["body"])).collect()
    }

    fn hooks(&self) -> usize {
        self.all("/hooks").len()
    }
}
