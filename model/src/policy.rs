//! Policies and their results, and what the server says to the process that evaluates them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::gates::Level;
use crate::{Invalid, names, text_enum};

/// The first argument that makes `terrace` an evaluator.
pub const ARGUMENT: &str = "evaluate-policies";
pub const MANIFEST: &str = "policies.hcl";
pub const DATA: &str = "data.json";
pub const SENTINEL: &str =
    "Sentinel is proprietary, so Terrace cannot run it. Write the policy in Rego, with the kind `opa`.";

/// Text by path.
pub type Files = BTreeMap<String, String>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub description: String,
    /// It gives a list of violations, and passes if that is empty.
    pub query: String,
    pub level: Level,
}

/// Files that are loaded together, and the queries that are asked of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub files: Files,
    pub rules: Vec<Rule>,
}

text_enum! {
    #[schemars(rename = "PolicyStatus")]
    pub enum Status { Passed, Failed, Errored }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Violation {
    pub message: String,
    /// The resources of the plan that it names.
    pub addresses: Vec<String>,
}

/// What one query gave.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The first of them.
    pub violations: Vec<Violation>,
    pub count: usize,
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub rule: Rule,
    pub answer: Answer,
}

/// The first line of an evaluator's input.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub memory: u64,
    pub work: Work,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Work {
    /// Answered with the bundle's rules, or with what is wrong. If it has none, they are read from its manifest.
    Inspect(Bundle),
    /// The plan's JSON follows the line. Each rule after the first `skip` is answered with a line.
    Evaluate { bundles: Vec<Bundle>, skip: usize, run: serde_json::Value, secrets: Vec<String> },
}

impl Answer {
    pub fn error(cause: impl Into<String>) -> Self {
        Self { error: Some(cause.into()), ..Self::default() }
    }

    pub fn status(&self) -> Status {
        match (&self.error, self.count) {
            (Some(_), _) => Status::Errored,
            (None, 0) => Status::Passed,
            (None, _) => Status::Failed,
        }
    }
}

impl Outcome {
    /// An error counts as a failure.
    pub fn blocks(&self) -> bool {
        self.rule.level == Level::Mandatory && self.answer.status() != Status::Passed
    }
}

/// Whether a set needs this file of an archive or a repository. Sentinel's manifest is kept in order to be refused.
pub fn is_wanted(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_hidden = path.split('/').any(|part| part.starts_with('.') || part == "__MACOSX");
    let is_rego = name.ends_with(".rego") && !name.ends_with("_test.rego");
    !is_hidden && (is_rego || [MANIFEST, DATA, "sentinel.hcl"].contains(&name))
}

/// A file as an editor may have saved it.
pub fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

pub fn query(text: &str) -> Result<String, Invalid> {
    let query = names::line("query", text, 500)?;
    let is_plain = |part: &str| part.chars().all(|c| c.is_alphanumeric() || "_-/[]\"".contains(c));
    match query.split('.').all(|part| !part.is_empty() && is_plain(part)) {
        true => Ok(query),
        false => {
            Err(Invalid::new("query", format!("The query must name a rule, as data.terraform.deny does: {query:?}.")))
        }
    }
}
