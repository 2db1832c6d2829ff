use serde_json::{Value, json};

use super::*;

pub struct Github;

pub(super) const DIALECT: Dialect = Dialect {
    authorize_path: "/login/oauth/authorize",
    token_path: "/login/oauth/access_token",
    scopes: "repo admin:repo_hook",
    has_basic_client: false,
    git_user: "x-access-token",
    page_size: "per_page=100",
    event_header: "x-github-event",
    delivery_header: "x-github-delivery",
    proof_header: "x-hub-signature-256",
    commit_path: "commit",
};

impl Forge for Github {
    fn dialect(&self) -> &'static Dialect {
        &DIALECT
    }

    fn api_url(&self, http_url: &str) -> String {
        match http_url.strip_prefix("https://") {
            Some(host) if host == "github.com" || host.ends_with(".ghe.com") => format!("https://api.{host}"),
            _ => format!("{http_url}/api/v3"),
        }
    }

    fn account(&self, user: &Value) -> String {
        text(&user["login"])
    }

    fn repositories(&self, _: &Value) -> String {
        "/user/repos".to_owned()
    }

    fn by_name(&self, name: &str) -> String {
        format!("/repos/{}", encoded_path(name))
    }

    fn by_id(&self, id: &str) -> String {
        format!("/repositories/{}", encoded(id))
    }

    fn repository(&self, value: &Value) -> Repository {
        Repository {
            id: text(&value["id"]),
            name: text(&value["full_name"]),
            default_branch: text(&value["default_branch"]),
        }
    }

    fn new_hook(&self, url: &str, secret: &Secret) -> Value {
        let config = json!({"url": url, "secret": secret.expose(), "content_type": "json"});
        json!({"active": true, "events": ["push", "pull_request"], "config": config})
    }

    fn notice(&self, event: &str, payload: &Value) -> Notice {
        let pull = payload["pull_request"].is_object().then(|| self.pull(&payload["pull_request"]));
        let change = match event {
            // For an annotated tag, `after` is the tag's own id.
            "push" => Change::push(
                &text(&payload["ref"]),
                sha(&payload["after"]).map(|after| sha(&payload["head_commit"]["id"]).unwrap_or(after)),
            ),
            "delete" => {
                Some(Change::Push { is_tag: payload["ref_type"] == "tag", name: text(&payload["ref"]), sha: None })
            }
            "pull_request" => pull.map(|pull| Change::Pull { action: text(&payload["action"]), pull }),
            "issue_comment" if payload["issue"]["pull_request"].is_object() => {
                let number = payload["issue"]["number"].as_i64();
                number.map(|number| Change::Comment { number, text: text(&payload["comment"]["body"]), pull })
            }
            _ => None,
        };
        let (repository, sender) = (self.repository(&payload["repository"]), &payload["sender"]);
        Notice {
            repository,
            sender_id: text(&sender["id"]),
            sender: self.account(sender),
            changes: Vec::from_iter(change),
        }
    }

    fn open_pulls(&self) -> &'static str {
        "/pulls?state=open"
    }

    fn pull_path(&self, number: i64) -> String {
        format!("/pulls/{number}")
    }

    fn pull(&self, value: &Value) -> Pull {
        let (head, base, is_merged) = (&value["head"], &value["base"], value["merged"] == true);
        let is_own = head["repo"]["id"].is_number() && head["repo"]["id"] == base["repo"]["id"];
        Pull {
            number: value["number"].as_i64().unwrap_or_default(),
            title: text(&value["title"]),
            url: link(&value["html_url"]),
            author: self.account(&value["user"]),
            author_id: text(&value["user"]["id"]),
            state: match value["state"].as_str() {
                Some("open") => PullState::Open,
                _ if is_merged => PullState::Merged,
                _ => PullState::Closed,
            },
            sha: sha(&head["sha"]).unwrap_or_default(),
            branch: text(&head["ref"]),
            target: text(&base["ref"]),
            fork: (!is_own).then(|| text(&head["repo"]["full_name"])),
            merged_as: sha(&value["merge_commit_sha"]).filter(|_| is_merged),
            updated_at: time(&value["updated_at"]),
        }
    }

    fn pull_reference(&self, number: i64) -> Option<String> {
        Some(format!("refs/pull/{number}/head"))
    }

    fn status(&self, status: &Status, _: &Pull, _: &Value) -> (String, Value) {
        let Status { sha, name, state, description, url } = status;
        let state = state.among(["pending", "success", "failure", "error"]);
        (
            format!("/statuses/{sha}"),
            json!({"state": state, "context": name, "description": description, "target_url": url}),
        )
    }

    fn comments(&self, number: i64) -> String {
        format!("/issues/{number}/comments")
    }

    fn comment(&self, _: i64, id: &str) -> (&'static str, String) {
        ("PATCH", format!("/issues/comments/{}", encoded(id)))
    }
}
