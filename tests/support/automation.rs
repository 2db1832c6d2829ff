//! Policies, run tasks, run triggers and notifications, through the API.

use std::os::unix::fs::PermissionsExt;

use hmac::{Hmac, KeyInit, Mac};

use super::api::{Answer, send};
use super::http::Mock;
use super::*;

pub const LOOPBACK: &[&str] = &["--outbound-allow", "127.0.0.1"];

pub fn manifest(level: &str) -> String {
    format!("policy \"no-creating\" {{\n  query = \"data.terraform.deny\"\n  enforcement_level = \"{level}\"\n}}\n")
}

/// A policy set of one policy.
pub fn policy_files(level: &str, rego: &str) -> Files {
    Files::default().with("policies.hcl", manifest(level)).with("rules/main.rego", rego)
}

/// It names each resource that would be created.
pub const NO_CREATING: &str = r#"package terraform
deny contains message if {
	some resource in input.plan.resource_changes
	"create" in resource.change.actions
	message := sprintf("%s may not be created.", [resource.address])
}"#;

pub fn members(ids: &[&str]) -> Value {
    json!({"data": ids.iter().map(|id| json!({"id": id})).collect::<Value>()})
}

/// A directory that runs can write, and the value of `--sandbox-mount` for it.
pub fn outside() -> (tempfile::TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::set_permissions(directory.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
    let mount = format!("{}:rw", directory.path().display());
    (directory, mount)
}

/// Of one request that a [`Mock`] has kept.
#[track_caller]
pub fn assert_signed(request: &str, header: &str, key: &str) {
    let mac = Hmac::<sha2::Sha512>::new_from_slice(key.as_bytes()).unwrap();
    let signature = mac.chain_update(request.rsplit('\n').next().unwrap()).finalize().into_bytes();
    assert_has(request, &format!("{header}: {}\n", hex::encode(signature)));
}

impl Site {
    pub fn try_policy(&self, name: &str, level: &str, text: &str) -> Answer {
        let attributes =
            json!({"name": name, "query": "data.terraform.deny", "enforcement-level": level, "text": text});
        self.api.post("organizations/acme/policies", attributes)
    }

    #[track_caller]
    pub fn policy(&self, name: &str, level: &str, rego: &str) -> String {
        text(&self.try_policy(name, level, rego).ok()["data"]["id"])
    }

    #[track_caller]
    pub fn policy_set(&self, attributes: Value, policies: &[&str]) -> String {
        let data = json!({"attributes": attributes, "relationships": {"policies": members(policies)}});
        text(&self.api.send("POST", "organizations/acme/policy-sets", data).ok()["data"]["id"])
    }

    pub fn upload_policies(&self, set: &str, archive: Vec<u8>) -> Answer {
        let version = self.api.post(&format!("policy-sets/{set}/versions"), json!({})).ok();
        self.api.put_signed(&version["data"]["links"]["upload"], archive)
    }
}

impl Workspace {
    pub fn follow(&self, source: &Workspace, attributes: Value) -> Answer {
        let data = json!({"attributes": attributes, "relationships": {"sourceable": {"data": {"id": source.id}}}});
        self.api.send("POST", &self.path("/run-triggers"), data)
    }

    pub fn attach(&self, task: &str, level: &str, stages: &[&str]) -> String {
        let attributes = json!({"enforcement-level": level, "stages": stages});
        let data = json!({"attributes": attributes, "relationships": {"task": {"data": {"id": task}}}});
        text(&self.api.send("POST", &self.path("/tasks"), data).ok()["data"]["id"])
    }

    pub fn notify(&self, destination: &str, url: &str, triggers: &[&str]) -> Answer {
        let attributes = json!({"name": destination, "destination-type": destination, "url": url, "triggers": triggers, "enabled": true, "token": "canary-hook"});
        self.api.post(&self.path("/notification-configurations"), attributes)
    }

    /// Null if it has never been assessed.
    pub fn health(&self) -> Value {
        let answer = self.api.get(&self.path("/current-assessment-result"));
        if answer.status == 404 { Value::Null } else { answer.ok()["data"]["attributes"].take() }
    }

    /// Waits for the result of an assessment that starts now.
    pub fn assess(&self) -> Value {
        let before = self.health()["created-at"].take();
        self.act("assess").ok();
        eventually("the assessment", || Some(self.health()).filter(|health| health["created-at"] != before))
    }
}

impl Run {
    /// What its policies and its tasks after the plan said, as a CLI prints it.
    pub fn verdicts(&self) -> String {
        self.api.get(&format!("{}/output", self.policy_check())).body
    }

    pub fn policy_check(&self) -> String {
        format!("policy-checks/{}", text(&self.api.all(&format!("runs/{}/policy-checks", self.id))[0]["id"]))
    }

    pub fn stages(&self) -> Vec<String> {
        let describe =
            |one: &Value| format!("{} {}", text(&one["attributes"]["stage"]), text(&one["attributes"]["status"]));
        self.api.all(&format!("runs/{}/task-stages", self.id)).iter().map(describe).collect()
    }
}

/// One request of Terrace's to a run task.
pub struct Asked(pub Value);

impl Mock {
    #[track_caller]
    pub fn is_asked(&self, run: &Run, stage: &str) -> Asked {
        let is_it = |request: &Value| request["run_id"] == run.id && request["stage"] == stage;
        Asked(eventually(stage, || self.posts("/").into_iter().find(is_it)))
    }
}

impl Asked {
    pub fn call(&self, method: &str, url: &str) -> reqwest::blocking::RequestBuilder {
        let request = api::client().build().unwrap().request(method.parse().unwrap(), text(&self.0[url]));
        request.bearer_auth(text(&self.0["access_token"]))
    }

    pub fn report(&self, data: Value) -> Answer {
        send(self.call("PATCH", "task_result_callback_url").json(&json!({"data": data})))
    }

    #[track_caller]
    pub fn answer(&self, status: &str, message: &str) {
        self.report(json!({"attributes": {"status": status, "message": message}})).ok();
    }
}
