//! A plan as reviewers see it: what changes, with every secret already removed.

mod cautions;
mod compare;
mod document;
pub mod graph;
mod redacted;
#[cfg(test)]
mod redaction_tests;
mod references;
mod review;
mod rows;

use std::collections::BTreeMap;
use std::ops::Range;

pub use cautions::{Caution, Surroundings};
pub use compare::{Comparison, Difference};
pub use document::PlanDocument;
pub use redacted::redacted;
pub use review::Review;
pub use rows::{Filter, Kind, Row};
use serde::{Deserialize, Serialize};

use crate::provisioners::Provisioner;
use crate::text_enum;

text_enum! {
    /// In the order that a reviewer should meet them: the riskiest first.
    pub enum Action { Delete, Replace, Create, Update, Import, Move, Forget, Read }
}

/// All of a review but its attributes, so that a page of a large plan reads only the diffs that it shows.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub resources: Vec<Change>,
    pub outputs: Vec<Change>,
    /// What changed outside the engine since the last run.
    pub drift: Vec<Change>,
    pub failed_checks: Vec<FailedCheck>,
    pub cautions: Vec<Caution>,
    /// By block. It remembers those of a deleted block for as long as the state has an instance of it.
    pub provisioners: BTreeMap<String, Vec<Provisioner>>,
    /// Why this may not be all, if the document had something that Terrace does not know.
    pub unread: Option<String>,
    /// It compares two states, so it says what is recorded and not what will be done.
    pub is_of_state: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Change {
    pub address: String,
    pub action: Action,
    /// Why, and anything else that happens to it: a move, an import.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forced_by: Vec<String>,
    /// Instances of one block that change alike share it.
    pub group: u32,
    /// Of the values that differ, as they are shown.
    pub fingerprint: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_hidden: bool,
    /// Where its attributes are in [`Review::diffs`].
    pub diff: Range<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FailedCheck {
    pub address: String,
    pub problems: Vec<String>,
}

/// A replacement counts as one addition and one destruction, as the engines count it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    pub add: u32,
    pub change: u32,
    pub destroy: u32,
    pub import: u32,
    pub moved: u32,
    pub forget: u32,
}

impl Counts {
    /// Adds what a piece of an apply's log reports as done. A failed apply prints no summary of its own.
    pub fn watch(&mut self, lines: &[u8]) {
        for line in lines.split(|&byte| byte == b'\n') {
            let Ok(event) = serde_json::from_slice::<serde_json::Value>(line) else { continue };
            match (event["type"].as_str(), event["hook"]["action"].as_str()) {
                (Some("apply_complete"), Some("create")) => self.add += 1,
                (Some("apply_complete"), Some("update")) => self.change += 1,
                (Some("apply_complete"), Some("delete")) => self.destroy += 1,
                _ => {}
            }
        }
    }

    /// From `Plan: 1 to add, 0 to change, 2 to destroy.`, for a plan whose JSON cannot be read.
    pub fn in_words(line: &str) -> Option<Self> {
        let parts = line.strip_prefix("Plan: ")?.split([',', '.']).filter_map(|part| part.trim().split_once(" to "));
        let parts: BTreeMap<_, u32> = parts.filter_map(|(count, verb)| Some((verb, count.parse().ok()?))).collect();
        let [add, change, import, forget] =
            ["add", "change", "import", "forget"].map(|verb| parts.get(verb).copied().unwrap_or(0));
        Some(Self { add, change, destroy: *parts.get("destroy")?, import, forget, moved: 0 })
    }
}
