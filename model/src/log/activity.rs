//! What a log says was done: each resource's operations, their provisioner steps, and the diagnostics.

use std::collections::{HashMap, VecDeque};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Diagnostic, plain};
use crate::provisioners::output::failure_in;
use crate::text_enum;

const MOST_DIAGNOSTICS: usize = 50;
/// Of a step's output, the end is kept. All of it is in the log.
const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 400;
/// Past this much in all, a step keeps only a few lines.
const OUTPUT_BUDGET: usize = 1024 * 1024;

text_enum! {
    #[schemars(rename = "OperationOutcome")]
    pub enum Outcome { Running, Done, Failed }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Activity {
    pub operations: Vec<Operation>,
    pub diagnostics: Vec<Diagnostic>,
    /// The offset of the first line that reports an error.
    pub first_failure: Option<u64>,
    /// How much of the log has been read.
    pub length: u64,
    #[serde(skip)]
    running: HashMap<String, Vec<usize>>,
    #[serde(skip)]
    output_bytes: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Operation {
    pub address: String,
    /// The engine's word: `create`, `update`, `delete` or `read`.
    pub action: String,
    pub outcome: Outcome,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ProvisionerStep")]
pub struct Step {
    pub kind: String,
    pub outcome: Outcome,
    pub started: DateTime<Utc>,
    pub ended: Option<DateTime<Utc>>,
    /// Where it starts in the log.
    pub offset: u64,
    pub output: VecDeque<String>,
    pub omitted_lines: u64,
    /// It failed under `on_failure = continue`.
    pub was_ignored: bool,
    pub finding: Option<Finding>,
}

/// The first line of a step's output that reads like a failure.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub shows: String,
    pub line: String,
    pub offset: u64,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "@timestamp", default)]
    at: DateTime<Utc>,
    #[serde(default)]
    hook: Hook,
    diagnostic: Option<Diagnostic>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Resource,
    action: String,
    provisioner: String,
    output: String,
}

#[derive(Default, Deserialize)]
struct Resource {
    addr: String,
}

impl Step {
    pub fn is_warning(&self) -> bool {
        self.was_ignored || self.outcome == Outcome::Done && self.finding.is_some()
    }
}

impl Operation {
    pub fn has_warnings(&self) -> bool {
        self.steps.iter().any(Step::is_warning)
    }

    /// A provisioner failed it. The engine then taints a resource that it was creating.
    pub fn failed_in_a_step(&self) -> bool {
        self.outcome == Outcome::Failed && self.steps.last().is_some_and(|step| step.outcome == Outcome::Failed)
    }

    /// The engine goes on after a failed step only if told to.
    fn go_on(&mut self) {
        if let Some(step) = self.steps.last_mut() {
            step.was_ignored = step.outcome == Outcome::Failed;
        }
    }
}

impl Activity {
    pub fn warnings(&self) -> usize {
        self.operations.iter().flat_map(|operation| &operation.steps).filter(|step| step.is_warning()).count()
    }

    /// Takes the log's next whole lines.
    pub fn watch(&mut self, lines: &[u8]) {
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if line.starts_with(b"Error: ") {
                self.first_failure.get_or_insert(self.length);
            } else if line.starts_with(b"{")
                && let Ok(event) = serde_json::from_slice(line)
            {
                self.note(event);
            }
            self.length += line.len() as u64;
        }
    }

    fn note(&mut self, Event { kind, at, hook, diagnostic }: Event) -> Option<()> {
        let (offset, address) = (self.length, hook.resource.addr);
        if let Some(diagnostic) = diagnostic {
            self.note_diagnostic(diagnostic);
        } else if kind == "apply_start" {
            self.running.entry(address.clone()).or_default().push(self.operations.len());
            let (action, outcome) = (hook.action, Outcome::Running);
            self.operations.push(Operation { address, action, outcome, started: at, ended: None, steps: Vec::new() });
            return None;
        }
        // A deposed object shares its address with its successor.
        let running = self.running.get_mut(&address)?;
        let is_meant = |&at: &usize| hook.action.is_empty() || self.operations[at].action == hook.action;
        let place = running.iter().rposition(is_meant)?;
        let operation = &mut self.operations[running[place]];
        match kind.as_str() {
            "apply_complete" => {
                running.remove(place);
                operation.go_on();
                (operation.outcome, operation.ended) = (Outcome::Done, Some(at));
            }
            "apply_errored" => {
                running.remove(place);
                (operation.outcome, operation.ended) = (Outcome::Failed, Some(at));
                self.first_failure.get_or_insert(offset);
            }
            "provision_start" => {
                operation.go_on();
                let (ended, output, omitted_lines, was_ignored, finding) = Default::default();
                let (kind, outcome, started) = (hook.provisioner, Outcome::Running, at);
                let step = Step { kind, outcome, started, ended, offset, output, omitted_lines, was_ignored, finding };
                operation.steps.push(step);
            }
            "provision_progress" => operation.steps.last_mut()?.hear(&hook.output, offset, &mut self.output_bytes),
            "provision_complete" | "provision_errored" => {
                let step = operation.steps.last_mut()?;
                step.outcome = if kind == "provision_complete" { Outcome::Done } else { Outcome::Failed };
                step.ended = Some(at);
            }
            _ => {}
        }
        None
    }

    fn note_diagnostic(&mut self, mut diagnostic: Diagnostic) {
        if diagnostic.is_error() {
            self.first_failure.get_or_insert(self.length);
        }
        diagnostic.detail = cut(plain(&diagnostic.detail), 4000);
        diagnostic.snippet = diagnostic.snippet.filter(|snippet| snippet.code.len() < 4000);
        if !self.diagnostics.contains(&diagnostic) {
            self.diagnostics.push(diagnostic);
            self.diagnostics.sort_by_key(|one| !one.is_error());
            self.diagnostics.truncate(MOST_DIAGNOSTICS);
        }
    }
}

impl Step {
    fn hear(&mut self, output: &str, offset: u64, kept_in_all: &mut usize) {
        let line = cut(plain(output), LONGEST_LINE);
        if self.finding.is_none() {
            self.finding = failure_in(&line).map(|shows| Finding { shows: shows.into(), line: line.clone(), offset });
        }
        *kept_in_all += line.len();
        self.output.push_back(line);
        if self.output.len() > if *kept_in_all > OUTPUT_BUDGET { 5 } else { MOST_LINES } {
            *kept_in_all -= self.output.pop_front().unwrap_or_default().len();
            self.omitted_lines += 1;
        }
    }
}

fn cut(mut text: String, longest: usize) -> String {
    if text.len() > longest {
        text.replace_range(text.floor_char_boundary(longest).., "…");
    }
    text
}
