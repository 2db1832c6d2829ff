use serde_json::{Value, json};

use super::*;

pub struct Gitlab;

impl Forge for Gitlab {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            authorize_path: "/oauth/authorize",
            token_path: "/oauth/token",
            scopes: "api",
            has_basic_client: false,
            git_user: "oauth2",
            page_size: "per_page=100",
            event_header: "x-gitlab-event",
            // Chained events share `X-Gitlab-Event-UUID`, so an older server's deliveries are told apart by their bodies.
            delivery_header: "idempotency-key",
            proof_header: "x-gitlab-token",
            commit_path: "-/commit",
        }
    }

    fn api_url(&self, http_url: &str) -> String {
        format!("{http_url}/api/v4")
    }

    fn account(&self, user: &Value) -> String {
        text(&user["username"])
    }

    fn repositories(&self, _: &Value) -> String {
        "/projects?membership=true&simple=true".to_owned()
    }

    fn by_name(&self, name: &str) -> String {
        self.by_id(name)
    }

    fn by_id(&self, id: &str) -> String {
        format!("/projects/{}", encoded(id))
    }

    fn within(&self, repository: &Repository) -> String {
        self.by_id(&repository.id)
    }

    fn repository(&self, value: &Value) -> Repository {
        Repository {
            id: text(&value["id"]),
            name: text(&value["path_with_namespace"]),
            default_branch: text(&value["default_branch"]),
        }
    }

    fn new_hook(&self, url: &str, secret: &Secret) -> Value {
        json!({"url": url, "token": secret.expose(), "push_events": true, "tag_push_events": true, "merge_requests_events": true, "enable_ssl_verification": true})
    }

    fn hook(&self, value: &Value) -> (String, String) {
        (text(&value["id"]), text(&value["url"]))
    }

    fn is_genuine(&self, proof: &str, _: &[u8], secret: &Secret) -> bool {
        *secret == proof.into()
    }

    fn notice(&self, event: &str, payload: &Value) -> Notice {
        let subject = &payload["object_attributes"];
        let change = match event {
            "Push Hook" | "Tag Push Hook" => Change::push(&text(&payload["ref"]), sha(&payload["checkout_sha"])),
            "Merge Request Hook" => Some(Change::Pull { action: text(&subject["action"]), pull: self.pull(subject) }),
            "Note Hook" if subject["noteable_type"] == "MergeRequest" => {
                let pull = self.pull(&payload["merge_request"]);
                Some(Change::Comment { number: pull.number, text: text(&subject["note"]), pull: Some(pull) })
            }
            _ => None,
        };
        let of_user = |field: &str| text(payload.get(format!("user_{field}")).unwrap_or(&payload["user"][field]));
        Notice {
            repository: self.repository(&payload["project"]),
            sender_id: of_user("id"),
            sender: of_user("username"),
            changes: Vec::from_iter(change),
        }
    }

    fn open_pulls(&self) -> &'static str {
        "/merge_requests?state=opened"
    }

    fn pull_path(&self, number: i64) -> String {
        format!("/merge_requests/{number}")
    }

    /// The API and the webhooks name some fields differently.
    fn pull(&self, value: &Value) -> Pull {
        let head = sha(&value["sha"]).or_else(|| sha(&value["last_commit"]["id"]));
        let state = match value["state"].as_str() {
            // It is locked while it is being merged.
            Some("opened" | "locked") => PullState::Open,
            Some("merged") => PullState::Merged,
            _ => PullState::Closed,
        };
        // A fast-forward makes no commit of its own.
        let merge = sha(&value["merge_commit_sha"]).or_else(|| sha(&value["squash_commit_sha"])).or(head.clone());
        let is_own = value["source_project_id"].is_number() && value["source_project_id"] == value["target_project_id"];
        Pull {
            number: value["iid"].as_i64().unwrap_or_default(),
            title: text(&value["title"]),
            url: link(value.get("web_url").unwrap_or(&value["url"])),
            author: self.account(&value["author"]),
            author_id: text(&value["author"]["id"]),
            state,
            sha: head.unwrap_or_default(),
            branch: text(&value["source_branch"]),
            target: text(&value["target_branch"]),
            fork: (!is_own).then(|| text(&value["source"]["path_with_namespace"])),
            merged_as: merge.filter(|_| state == PullState::Merged),
            updated_at: time(&value["updated_at"]),
        }
    }

    fn pull_reference(&self, number: i64) -> Option<String> {
        Some(format!("refs/merge-requests/{number}/head"))
    }

    fn status_context(&self, sha: &str) -> Option<String> {
        Some(format!("/repository/commits/{sha}"))
    }

    /// A status joins a pipeline. Left to choose, GitLab may make one that hides the real one.
    fn status(&self, status: &Status, pull: &Pull, commit: &Value) -> (String, Value) {
        let Status { sha, name, state, description, url } = status;
        let state = state.among(["pending", "success", "failed", "canceled"]);
        let mut body = json!({"state": state, "name": name, "description": description, "target_url": url});
        match &commit["last_pipeline"]["id"] {
            // A fork's `main` is not this repository's.
            Value::Null if pull.is_foreign() => body["ref"] = json!(self.pull_reference(pull.number)),
            Value::Null => body["ref"] = json!(pull.branch),
            pipeline => body["pipeline_id"] = pipeline.clone(),
        }
        (format!("/statuses/{sha}"), body)
    }

    fn is_repeat(&self, refusal: &str) -> bool {
        refusal.contains("Cannot transition status")
    }

    fn comments(&self, number: i64) -> String {
        format!("/merge_requests/{number}/notes")
    }

    fn comment(&self, number: i64, id: &str) -> (&'static str, String) {
        ("PUT", format!("{}/{}", self.comments(number), encoded(id)))
    }
}
