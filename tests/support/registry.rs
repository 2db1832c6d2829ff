//! A module of `acme`'s registry, for the provider `null`.

use super::api::{Answer, Api};
use super::*;

pub const MODULES: &str = "organizations/acme/registry-modules";

pub struct Module {
    pub api: Api,
    pub id: String,
    pub name: String,
}

/// A module that says which version it is.
pub fn saying(version: &str) -> Files {
    config(&format!(
        "resource \"terraform_data\" \"it\" {{ input = \"{version}\" }}\noutput \"is\" {{ value = \"{version}\" }}\n"
    ))
}

/// A configuration whose output `is` is that of a module.
pub fn calling(source: &str, constraint: &str) -> Files {
    config(&format!(
        "module \"it\" {{\n  source  = \"{source}\"\n  version = \"{constraint}\"\n}}\noutput \"is\" {{ value = module.it.is }}\n"
    ))
}

impl Site {
    pub fn module(&self, name: &str) -> Module {
        Module::new(&self.api, self.api.post(MODULES, json!({"name": name, "provider": "null"})))
    }
}

impl Module {
    #[track_caller]
    pub fn new(api: &Api, created: Answer) -> Self {
        let data = created.ok()["data"].take();
        Self { api: api.clone(), id: text(&data["id"]), name: text(&data["attributes"]["name"]) }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("{MODULES}/private/acme/{}/null{rest}", self.name)
    }

    pub fn page(&self, rest: &str) -> String {
        format!("/app/acme/modules/{}{rest}", self.id)
    }

    pub fn attributes(&self) -> Value {
        self.api.attributes(&self.path(""))
    }

    /// Returns the link for its files.
    #[track_caller]
    pub fn add_version(&self, version: &str) -> Value {
        self.api.post(&self.path("/versions"), json!({"version": version})).ok()["data"]["links"]["upload"].take()
    }

    pub fn publish(&self, version: &str, files: &Files) -> Answer {
        self.api.put_signed(&self.add_version(version), files.archive())
    }

    /// Highest first, each with its status.
    pub fn versions(&self) -> Vec<String> {
        let describe = |one: &Value| format!("{} {}", text(&one["version"]), text(&one["status"]));
        self.attributes()["version-statuses"].as_array().unwrap().iter().map(describe).collect()
    }

    pub fn deprecate(&self, version: &str, reason: &str) {
        let deprecation = json!({"deprecated-status": "Deprecated", "reason": reason});
        self.api.patch(&self.path(&format!("/{version}")), json!({"deprecation": deprecation})).ok();
    }

    /// Each as a workspace and the version that it uses.
    pub fn users(&self) -> Vec<String> {
        let of_version = |one: &Value| {
            let names = one["attributes"]["workspaces"].as_array().unwrap().iter();
            Vec::from_iter(names.map(|name| format!("{} {}", text(name), text(&one["attributes"]["version"]))))
        };
        self.api.all(&format!("registry-modules/{}/versions", self.id)).iter().flat_map(of_version).collect()
    }

    /// Returns the id of its `no-code-module`.
    pub fn offer(&self, mut relationships: Value) -> String {
        relationships["registry-module"] = json!({"data": {"id": self.id}});
        text(
            &self.api.send("POST", "organizations/acme/no-code-modules", json!({"relationships": relationships})).ok()
                ["data"]["id"],
        )
    }
}
