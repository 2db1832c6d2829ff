//! A run, through the API.

use super::api::{Answer, Api, send};
use super::*;

pub const FINAL: &[&str] = &["applied", "planned_and_finished", "discarded", "errored", "canceled"];

#[derive(Clone)]
pub struct Run {
    pub api: Api,
    pub id: String,
    pub page: String,
}

impl Run {
    pub fn new(workspace: &Workspace, data: &Value) -> Self {
        let id = text(&data["id"]);
        Self { api: workspace.api.clone(), page: workspace.page(&format!("/runs/{id}")), id }
    }

    pub fn attributes(&self) -> Value {
        self.api.attributes(&format!("runs/{}", self.id))
    }

    pub fn status(&self) -> String {
        text(&self.attributes()["status"])
    }

    pub fn reason(&self) -> String {
        text(&self.attributes()["reason"])
    }

    pub fn waits_for(&self) -> String {
        text(&self.attributes()["waiting-for"])
    }

    #[track_caller]
    pub fn reaches(&self, wanted: &str) -> Self {
        let status = eventually(wanted, || {
            Some(self.status()).filter(|status| status == wanted || FINAL.contains(&status.as_str()))
        });
        assert_eq!(status, wanted, "{}\n{}\n{}", self.attributes()["reason"], self.log("plan"), self.log("apply"));
        self.clone()
    }

    #[track_caller]
    pub fn fails_with(&self, words: &str) -> Self {
        assert_has(&self.reaches("errored").reason(), words);
        self.clone()
    }

    pub fn act(&self, action: &str) -> Answer {
        self.api.post(&format!("runs/{}/actions/{action}", self.id), json!({}))
    }

    /// Waits for the plan, checks its counts and confirms it.
    #[track_caller]
    pub fn confirm(&self, counts: &str) -> Self {
        assert_eq!(self.reaches("planned").counts("plan"), counts);
        self.act("apply").ok();
        self.clone()
    }

    /// Waits for the plan, checks its counts and discards it.
    #[track_caller]
    pub fn would_change(&self, counts: &str) -> Self {
        assert_eq!(self.reaches("planned").counts("plan"), counts);
        self.act("discard").ok();
        self.reaches("discarded")
    }

    #[track_caller]
    pub fn is_empty(&self) -> Self {
        assert_eq!(self.reaches("planned_and_finished").attributes()["has-changes"], false);
        self.clone()
    }

    pub fn phase_path(&self, phase: &str) -> String {
        format!("{}/{}", if phase == "plan" { "plans" } else { "applies" }, self.id.replacen("run", phase, 1))
    }

    pub fn phase(&self, phase: &str) -> Value {
        self.api.attributes(&self.phase_path(phase))
    }

    pub fn counts(&self, phase: &str) -> String {
        let phase = self.phase(phase);
        format!("+{} ~{} -{}", phase["resource-additions"], phase["resource-changes"], phase["resource-destructions"])
    }

    pub fn summary(&self) -> Value {
        self.api.get(&format!("{}/summary", self.phase_path("plan"))).ok()
    }

    /// The whole log of a phase that is over; otherwise nothing.
    pub fn log(&self, phase: &str) -> String {
        let is_over = !["pending", "queued", "running"].contains(&text(&self.phase(phase)["status"]).as_str());
        if is_over { self.logs(phase, "\u{3}") } else { String::new() }
    }

    /// Reads the log as a CLI does, until it has these words.
    #[track_caller]
    pub fn logs(&self, phase: &str, words: &str) -> String {
        let (url, mut log) = (text(&self.phase(phase)["log-read-url"]), Vec::new());
        eventually(&format!("{words:?} in the {phase} log"), || {
            log.extend(
                self.api
                    .client
                    .get(format!("{url}?offset={}", log.len()))
                    .send()
                    .unwrap()
                    .error_for_status()
                    .unwrap()
                    .bytes()
                    .unwrap(),
            );
            let text = String::from_utf8_lossy(&log).into_owned();
            assert!(
                text.contains(words) || !text.ends_with('\u{3}'),
                "the {phase} log ended without {words:?}:\n{text}"
            );
            text.contains(words).then_some(text)
        })
    }

    pub fn read_log_at(&self, phase: &str, query: &str) -> String {
        send(self.api.client.get(format!("{}?{query}", text(&self.phase(phase)["log-read-url"])))).body
    }

    /// The statuses that it entered, and the notes between them.
    pub fn history(&self) -> Vec<String> {
        let describe = |event: &Value| {
            text(&event["attributes"][if event["attributes"]["action"] == "note" { "description" } else { "action" }])
        };
        self.api.all(&format!("runs/{}/run-events", self.id)).iter().map(describe).collect()
    }

    pub fn times(&self, status: &str) -> usize {
        self.history().iter().filter(|entered| *entered == status).count()
    }

    #[track_caller]
    pub fn is_noted(&self, words: &str) {
        wait_until(words, || self.history().iter().any(|note| note.contains(words)));
    }
}
