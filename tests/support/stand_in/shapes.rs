//! Each service's JSON, in its API and in its webhooks.

use hmac::{Hmac, KeyInit, Mac};

use super::*;
use crate::support::api::{Answer, client, send};

#[derive(Clone)]
pub struct Webhook {
    pub url: String,
    /// The event, the delivery's id, and the proof.
    pub headers: [(&'static str, String); 3],
    pub body: String,
}

impl Webhook {
    pub fn send(&self) -> Answer {
        let request = client().build().unwrap().post(&self.url).body(self.body.clone());
        send(self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value)))
    }
}

impl World {
    /// Signed as the service would sign it.
    pub fn webhook(&self, event: &str, body: String) -> Webhook {
        let Hook { url, secret, .. } = self.hooks[0].clone();
        let signer = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
        let (signature, id) = (
            format!("sha256={}", hex::encode(signer.chain_update(&body).finalize().into_bytes())),
            rand::random::<u128>().to_string(),
        );
        let [kind, name, proof] = self.by_brand([
            ["x-github-event", "x-github-delivery", "x-hub-signature-256"],
            ["x-gitlab-event", "idempotency-key", "x-gitlab-token"],
            ["x-event-key", "x-request-uuid", "x-hub-signature"],
        ]);
        Webhook {
            url,
            headers: [
                (kind, event.to_owned()),
                (name, id),
                (proof, if self.brand == Brand::Gitlab { secret } else { signature }),
            ],
            body,
        }
    }

    /// `None` if no webhook asks for it.
    fn event(&self, event: &str, subscription: &str, mut payload: Value) -> Option<Webhook> {
        let [repository, sender] =
            self.by_brand([["repository", "sender"], ["project", "user"], ["repository", "actor"]]);
        (payload[repository], payload[sender]) = (self.repository(), self.user());
        self.hooks
            .first()
            .filter(|hook| hook.events.contains(&format!("\"{subscription}\"")))
            .map(|_| self.webhook(event, payload.to_string()))
    }

    /// `after` is the reference's new value and the commit behind it.
    pub(super) fn push_event(&self, reference: &str, after: Option<(&str, String)>) -> Option<Webhook> {
        let (is_tag, name) = (reference.starts_with("refs/tags/"), reference.splitn(3, '/').nth(2));
        let (after, commit) = after.map_or(("0".repeat(40), None), |(after, commit)| (after.to_owned(), Some(commit)));
        let side = json!({"type": if is_tag { "tag" } else { "branch" }, "name": name, "target": {"hash": commit}});
        match self.brand {
            Brand::Github => self.event("push", "push", json!({"ref": reference, "after": after, "head_commit": commit.map(|id| json!({"id": id})), "commits": []})),
            Brand::Gitlab => {
                let [event, subscription] = if is_tag { ["Tag Push Hook", "tag_push_events"] } else { ["Push Hook", "push_events"] };
                self.event(event, subscription, json!({"ref": reference, "after": after, "checkout_sha": commit}))
            }
            Brand::Bitbucket => self.event("repo:push", "repo:push", json!({"push": {"changes": [{"old": side, "new": commit.map(|_| &side)}]}})),
        }
    }

    /// `actions` has each service's word for what happened.
    pub(super) fn pull_event(&self, pull: &Pull, actions: [&str; 3]) -> Option<Webhook> {
        let (action, mut pull) = (self.by_brand(actions), self.pull(pull, true));
        match self.brand {
            Brand::Github => {
                self.event("pull_request", "pull_request", json!({"action": action, "pull_request": pull}))
            }
            Brand::Gitlab => {
                pull["action"] = action.into();
                self.event("Merge Request Hook", "merge_requests_events", json!({"object_attributes": pull}))
            }
            Brand::Bitbucket => self.event(
                &format!("pullrequest:{action}"),
                &format!("pullrequest:{action}"),
                json!({"pullrequest": pull}),
            ),
        }
    }

    pub(super) fn user(&self) -> Value {
        self.by_brand([
            json!({"id": 5, "login": "robot"}),
            json!({"id": 5, "username": "robot"}),
            json!({"uuid": "{5}", "display_name": "robot"}),
        ])
    }

    pub(super) fn repository(&self) -> Value {
        self.repository_named(&self.name, 7)
    }

    pub(super) fn repository_named(&self, name: &str, id: usize) -> Value {
        self.by_brand([
            json!({"id": id, "full_name": name, "default_branch": "main"}),
            json!({"id": id, "path_with_namespace": name, "default_branch": "main"}),
            json!({"uuid": format!("{{{id}}}"), "full_name": name, "mainbranch": {"name": "main"}}),
        ])
    }

    pub(super) fn hook(&self, Hook { id, url, .. }: &Hook) -> Value {
        self.by_brand([
            json!({"id": id, "config": {"url": url}}),
            json!({"id": id, "url": url}),
            json!({"uuid": format!("{{{id}}}"), "url": url}),
        ])
    }

    pub(super) fn comment(&self, id: usize, text: &str) -> Value {
        if self.brand == Brand::Bitbucket {
            json!({"id": id, "content": {"raw": text}})
        } else {
            json!({"id": id, "body": text})
        }
    }

    pub(super) fn pull(&self, pull: &Pull, is_for_webhook: bool) -> Value {
        let Pull { number, title, branch, target, sha, merged_as, updated_at, .. } = pull;
        let source = if pull.is_fork { self.repository_named("stranger/infra", 8) } else { self.repository() };
        let (url, state) = (
            format!("{}/{}/pull/{number}", self.url, self.name),
            usize::from(pull.is_closed) + usize::from(merged_as.is_some()),
        );
        let state = self.by_brand([
            ["open", "closed", "closed"],
            ["opened", "closed", "merged"],
            ["OPEN", "DECLINED", "MERGED"],
        ])[state];
        match self.brand {
            Brand::Github => json!({
                "number": number, "title": title, "html_url": url, "user": self.user(), "state": state, "updated_at": updated_at,
                "merged": merged_as.is_some(), "merge_commit_sha": merged_as.clone().unwrap_or("2".repeat(40)),
                "head": {"sha": sha, "ref": branch, "repo": source}, "base": {"ref": target, "repo": self.repository()},
            }),
            Brand::Gitlab => {
                let mut common = json!({
                    "id": 9000 + number, "iid": number, "title": title, "state": state, "merge_commit_sha": merged_as,
                    "source_branch": branch, "target_branch": target, "source_project_id": source["id"], "target_project_id": 7,
                });
                let own = match is_for_webhook {
                    true => {
                        json!({"url": url, "last_commit": {"id": sha}, "source": source, "updated_at": updated_at.format("%F %T UTC").to_string()})
                    }
                    false => json!({"web_url": url, "sha": sha, "author": self.user(), "updated_at": updated_at}),
                };
                common.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
                common
            }
            Brand::Bitbucket => json!({
                "id": number, "title": title, "links": {"html": {"href": url}}, "author": self.user(), "state": state, "updated_on": updated_at,
                "merge_commit": merged_as.as_ref().map(|sha| json!({"hash": sha[..12]})),
                "source": {"commit": {"hash": sha[..12]}, "branch": {"name": branch}, "repository": source},
                "destination": {"branch": {"name": target}, "repository": self.repository()},
            }),
        }
    }
}
