use serde_json::{Value, json};
use sha2::Digest;

use super::*;

const MOST_CHANGES: usize = 100;

pub struct Bitbucket;

impl Forge for Bitbucket {
    fn dialect(&self) -> &'static Dialect {
        &Dialect {
            authorize_path: "/site/oauth2/authorize",
            token_path: "/site/oauth2/access_token",
            // They are set on the consumer.
            scopes: "",
            has_basic_client: true,
            git_user: "x-token-auth",
            // Pull requests allow no more.
            page_size: "pagelen=50",
            event_header: "x-event-key",
            delivery_header: "x-request-uuid",
            proof_header: "x-hub-signature",
            commit_path: "commits",
        }
    }

    fn api_url(&self, http_url: &str) -> String {
        format!("{}/2.0", http_url.replace("//bitbucket.org", "//api.bitbucket.org"))
    }

    fn account(&self, user: &Value) -> String {
        text(&user["display_name"])
    }

    fn owners(&self) -> Option<&'static str> {
        Some("/user/workspaces")
    }

    fn repositories(&self, owner: &Value) -> String {
        self.by_name(&text(&owner["workspace"]["slug"]))
    }

    fn by_name(&self, name: &str) -> String {
        format!("/repositories/{}", encoded_path(name))
    }

    /// An empty pair of braces stands for any workspace.
    fn by_id(&self, id: &str) -> String {
        self.by_name(&format!("{{}}/{id}"))
    }

    fn repository(&self, value: &Value) -> Repository {
        Repository {
            id: text(&value["uuid"]),
            name: text(&value["full_name"]),
            default_branch: text(&value["mainbranch"]["name"]),
        }
    }

    fn new_hook(&self, url: &str, secret: &Secret) -> Value {
        let events = [
            "repo:push",
            "pullrequest:created",
            "pullrequest:updated",
            "pullrequest:fulfilled",
            "pullrequest:rejected",
        ];
        json!({"description": "Terrace", "url": url, "active": true, "secret": secret.expose(), "events": events})
    }

    fn hook(&self, value: &Value) -> (String, String) {
        (text(&value["uuid"]), text(&value["url"]))
    }

    fn notice(&self, event: &str, payload: &Value) -> Notice {
        let push = |change: &Value| {
            let reference = if change["new"].is_null() { &change["old"] } else { &change["new"] };
            let is_tag = text(&reference["type"]).ends_with("tag");
            Change::Push { is_tag, name: text(&reference["name"]), sha: sha(&change["new"]["target"]["hash"]) }
        };
        let pull = self.pull(&payload["pullrequest"]);
        let changes = match event.split_once(':').unwrap_or_default() {
            ("repo", "push") => {
                payload["push"]["changes"].as_array().into_iter().flatten().take(MOST_CHANGES).map(push).collect()
            }
            ("pullrequest", "comment_created") => {
                vec![Change::Comment {
                    number: pull.number,
                    text: text(&payload["comment"]["content"]["raw"]),
                    pull: Some(pull),
                }]
            }
            ("pullrequest", action) => vec![Change::Pull { action: action.to_owned(), pull }],
            _ => Vec::new(),
        };
        let (repository, sender) = (self.repository(&payload["repository"]), &payload["actor"]);
        Notice { repository, sender_id: text(&sender["uuid"]), sender: self.account(sender), changes }
    }

    fn open_pulls(&self) -> &'static str {
        "/pullrequests?state=OPEN"
    }

    fn pull_path(&self, number: i64) -> String {
        format!("/pullrequests/{number}")
    }

    fn pull(&self, value: &Value) -> Pull {
        let (source, target) = (&value["source"], &value["destination"]);
        let is_own =
            source["repository"]["uuid"].is_string() && source["repository"]["uuid"] == target["repository"]["uuid"];
        Pull {
            number: value["id"].as_i64().unwrap_or_default(),
            title: text(&value["title"]),
            url: link(&value["links"]["html"]["href"]),
            author: self.account(&value["author"]),
            author_id: text(&value["author"]["uuid"]),
            state: match value["state"].as_str() {
                Some("OPEN") => PullState::Open,
                Some("MERGED") => PullState::Merged,
                _ => PullState::Closed,
            },
            sha: sha(&source["commit"]["hash"]).unwrap_or_default(),
            branch: text(&source["branch"]["name"]),
            target: text(&target["branch"]["name"]),
            fork: (!is_own).then(|| text(&source["repository"]["full_name"])),
            merged_as: sha(&value["merge_commit"]["hash"]),
            updated_at: time(&value["updated_on"]),
        }
    }

    fn pull_reference(&self, _: i64) -> Option<String> {
        None
    }

    fn status(&self, status: &Status, pull: &Pull, _: &Value) -> (String, Value) {
        let Status { sha, name, state, description, url } = status;
        // A key has at most 40 characters.
        let (key, state) =
            (hex::encode(&Sha256::digest(name)[..20]), state.among(["INPROGRESS", "SUCCESSFUL", "FAILED", "STOPPED"]));
        let body = json!({"state": state, "key": key, "name": name, "description": description, "url": url, "refname": pull.branch});
        (format!("/commit/{sha}/statuses/build"), body)
    }

    fn comments(&self, number: i64) -> String {
        format!("/pullrequests/{number}/comments")
    }

    fn comment(&self, number: i64, id: &str) -> (&'static str, String) {
        ("PUT", format!("{}/{}", self.comments(number), encoded(id)))
    }

    fn comment_text(&self, comment: &Value) -> String {
        if comment["deleted"] == true { String::new() } else { text(&comment["content"]["raw"]) }
    }

    fn comment_body(&self, text: &str) -> Value {
        json!({"content": {"raw": text}})
    }
}
