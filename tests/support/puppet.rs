//! A worker that runs nothing, and makes only the calls that it is told to.

use reqwest::blocking::RequestBuilder;
use terrace_model::id::{LeaseId, WorkerId};
use terrace_model::wire::{BASE_PATH, REVISION, REVISION_HEADER};

use super::api::{self, Answer, Api, send};
use super::*;

#[derive(Clone)]
pub struct Puppet {
    pub api: Api,
    pub id: String,
}

pub struct Lease {
    pub puppet: Puppet,
    pub id: String,
}

impl Puppet {
    pub fn new(url: &str, token: &str) -> Self {
        let client = api::client().pool_max_idle_per_host(usize::MAX).build().unwrap();
        Self { api: Api { client, ..Api::new(url, token) }, id: WorkerId::generate().to_string() }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let request = self.api.client.request(method.parse().unwrap(), format!("{}{BASE_PATH}/{path}", self.api.url));
        request.bearer_auth(&self.api.token).header(REVISION_HEADER, REVISION)
    }

    pub fn claim_as(&self, lease: &str) -> RequestBuilder {
        self.request("PUT", &format!("leases/{lease}")).json(&json!({
            "worker": self.id, "name": "puppet", "version": "0", "life": 0, "sandboxed": true,
            "run_slots": 1, "checkout_slots": 0, "kinds": ["apply", "plan"],
        }))
    }

    /// Waits for a plan or an apply.
    pub fn claim(&self) -> Lease {
        let id = LeaseId::generate().to_string();
        wait_until("a job", || !send(self.claim_as(&id)).ok().is_null());
        Lease { puppet: self.clone(), id }
    }
}

impl Lease {
    pub fn call(&self, method: &str, rest: &str, body: Value) -> Answer {
        send(self.puppet.request(method, &format!("leases/{}/{rest}", self.id)).json(&body))
    }

    /// Returns the run's id.
    pub fn start(&self) -> String {
        text(&self.call("POST", "start", json!({"token_digest": self.id})).ok()["run"])
    }

    /// Returns the offset after it.
    pub fn log(&self, offset: usize, line: &str) -> usize {
        send(self.puppet.request("PUT", &format!("leases/{}/log?offset={offset}", self.id)).body(format!("{line}\n")))
            .ok();
        offset + line.len() + 1
    }

    pub fn find_no_changes(&self) {
        let report = json!({"outcome": "planned", "engine_version": "1.0.0", "has_changes": false, "counts": terrace_model::plan::Counts::default()});
        self.call("POST", "finish", report).ok();
    }
}
