//! A workspace, through the API.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};

use super::api::{Answer, Api, send};
use super::*;

#[derive(Clone)]
pub struct Workspace {
    pub api: Api,
    pub id: String,
    pub name: String,
}

pub fn md5(file: impl AsRef<[u8]>) -> String {
    hex::encode(Md5::digest(file))
}

/// The attributes with which a state is written in one request.
pub fn inline_state(state: &Value) -> Value {
    let file = state.to_string();
    json!({"serial": state["serial"], "lineage": state["lineage"], "md5": md5(&file), "state": BASE64_STANDARD.encode(&file)})
}

pub fn bare_state(serial: u64, note: &str) -> Value {
    json!({"version": 4, "terraform_version": "1.6.0", "serial": serial, "lineage": "first", "outputs": {"note": {"value": note, "type": "string"}}, "resources": []})
}

/// The addresses in a state, with `!` after a tainted one.
pub fn resources_in(state: &Value) -> Vec<String> {
    let instances = |resource: &Value| {
        let describe = |instance: &Value| {
            let index = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            format!("{}{index}{}", text(&resource["name"]), if instance["status"] == "tainted" { "!" } else { "" })
        };
        resource["instances"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>()
    };
    let mut all: Vec<_> = state["resources"].as_array().into_iter().flatten().flat_map(instances).collect();
    all.sort();
    all
}

impl Workspace {
    pub fn new(api: &Api, data: &Value) -> Self {
        Self { api: api.clone(), id: text(&data["id"]), name: text(&data["attributes"]["name"]) }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("workspaces/{}{rest}", self.id)
    }

    pub fn page(&self, rest: &str) -> String {
        format!("/app/acme/workspaces/{}{rest}", self.name)
    }

    pub fn attributes(&self) -> Value {
        self.api.attributes(&self.path(""))
    }

    pub fn update(&self, attributes: Value) {
        self.api.patch(&self.path(""), attributes).ok();
    }

    pub fn act(&self, action: &str) -> Answer {
        self.api.post(&self.path(&format!("/actions/{action}")), json!({}))
    }

    pub fn is_held(&self) -> bool {
        self.attributes()["held"] == true
    }

    /// Creates the variable, or changes the one with that key.
    pub fn variable(&self, attributes: Value) -> &Self {
        let existing =
            self.api.all(&self.path("/vars")).into_iter().find(|one| one["attributes"]["key"] == attributes["key"]);
        match existing {
            Some(one) => self.api.patch(&self.path(&format!("/vars/{}", text(&one["id"]))), attributes).ok(),
            None => self.api.post(&self.path("/vars"), attributes).ok(),
        };
        self
    }

    pub fn set(&self, key: &str, value: &str) -> &Self {
        self.variable(json!({"key": key, "value": value, "category": "terraform"}))
    }

    pub fn env(&self, key: &str, value: &str) -> &Self {
        self.variable(json!({"key": key, "value": value, "category": "env"}))
    }

    pub fn upload(&self, files: &Files) -> &Self {
        self.upload_archive(files.archive(), json!({"auto-queue-runs": false})).0.ok();
        self
    }

    /// Returns the upload's answer, and the configuration version's id.
    pub fn upload_archive(&self, archive: Vec<u8>, attributes: Value) -> (Answer, String) {
        let created = self.api.post(&self.path("/configuration-versions"), attributes).ok();
        (self.api.put_signed(&created["data"]["attributes"]["upload-url"], archive), text(&created["data"]["id"]))
    }

    pub fn try_run(&self, attributes: Value, configuration: Option<&str>) -> Answer {
        let relationships =
            json!({"workspace": {"data": {"id": self.id}}, "configuration-version": {"data": {"id": configuration}}});
        send(
            self.api
                .request("POST", "runs")
                .json(&json!({"data": {"attributes": attributes, "relationships": relationships}})),
        )
    }

    pub fn run(&self) -> Run {
        self.run_with(json!({}))
    }

    pub fn run_with(&self, attributes: Value) -> Run {
        Run::new(self, &self.try_run(attributes, None).ok()["data"])
    }

    pub fn edit(&self, attributes: Value) -> Run {
        Run::new(self, &self.api.post(&self.path("/state-edits"), attributes).ok()["data"])
    }

    /// A run that needs no confirmation.
    pub fn apply(&self) -> Run {
        self.run_with(json!({"auto-apply": true}))
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Run> {
        self.api.all(&self.path("/runs")).iter().rev().map(|data| Run::new(self, data)).collect()
    }

    #[track_caller]
    pub fn run_number(&self, number: usize) -> Run {
        eventually(&format!("run #{number}"), || self.runs().into_iter().nth(number - 1))
    }

    pub fn last_run(&self) -> Run {
        self.runs().pop().unwrap()
    }

    /// Null if there is none.
    pub fn state(&self) -> Value {
        match self.api.get(&self.path("/current-state-version")) {
            answer if answer.status == 404 => Value::Null,
            answer => self.download_state(&answer.ok()["data"]),
        }
    }

    pub fn download_state(&self, version: &Value) -> Value {
        self.api.get(&format!("state-versions/{}/download", text(&version["id"]))).ok()
    }

    /// Newest first. `finalized` is the history, and `discarded` those that were set aside.
    pub fn state_versions(&self, status: &str) -> Vec<Value> {
        self.api.all(&format!(
            "state-versions?filter[organization][name]=acme&filter[workspace][name]={}&filter[status]={status}",
            self.name
        ))
    }

    pub fn write_state(&self, state: &Value) -> Answer {
        self.api.post(&self.path("/state-versions"), inline_state(state))
    }

    pub fn resources(&self) -> Vec<String> {
        resources_in(&self.state())
    }

    /// By name, with the sensitive ones revealed.
    pub fn outputs(&self) -> Value {
        let reveal = |output: Value| self.api.attributes(&format!("state-version-outputs/{}", text(&output["id"])));
        let outputs = self.api.all(&self.path("/current-state-version-outputs")).into_iter().map(reveal);
        outputs.map(|output| (text(&output["name"]), output["value"].clone())).collect()
    }
}
