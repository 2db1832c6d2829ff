//! A plan as reviewers see it: what changes, with every secret already removed.

mod compare;
mod diff;
mod document;
mod redacted;

pub use compare::{Comparison, Difference};
pub use document::PlanDocument;
pub use redacted::redacted;
use serde::{Deserialize, Serialize};

use crate::text_enum;

text_enum! {
    /// In the order that a reviewer should meet them: the riskiest first.
    pub enum Action { Delete, Replace, Update, Create, Import, Move, Forget, Read }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    pub resources: Vec<ResourceChange>,
    pub outputs: Vec<AttributeChange>,
    /// What changed outside the engine since the last run.
    pub drift: Vec<ResourceChange>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ResourceChange {
    pub address: String,
    pub action: Action,
    /// Why, and anything else that happens to it: a move, an import.
    pub notes: Vec<String>,
    pub attributes: Vec<AttributeChange>,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttributeChange {
    pub path: String,
    pub before: Shown,
    pub after: Shown,
    pub forces_replacement: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shown {
    Absent,
    Unknown,
    Sensitive,
    Text(String),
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
}
