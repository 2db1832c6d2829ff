//! Puts a review together, one change at a time.

use std::collections::HashMap;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Action, Change, Summary};
use crate::address;
use crate::diff::{Attribute, Delta, Shown};

#[derive(Default)]
pub struct Review {
    pub summary: Summary,
    /// A JSON list of [`Attribute`]s for each change, one after another.
    pub diffs: Vec<u8>,
    groups: HashMap<[u8; 32], u32>,
}

impl Review {
    /// Stores the attributes. The caller puts the change in its list.
    pub(crate) fn change(&mut self, address: String, action: Action, notes: Vec<String>, all: &[Attribute]) -> Change {
        let leaves = Attribute::leaves(all);
        let (mut exact, mut likeness) = (Sha256::new(), Sha256::new());
        likeness.update(json!([address::block(&address), action, notes]).to_string());
        for (path, leaf) in &leaves {
            let spelled = json!([path, leaf]).to_string();
            exact.update(&spelled);
            // Each instance has an id of its own to lose, which is no reason to review it alone.
            match leaf.delta {
                _ if matches!(action, Action::Delete | Action::Forget) => {}
                Delta::Changed { after: Shown::Unknown, .. } => likeness.update(json!(path).to_string()),
                _ => likeness.update(spelled),
            }
        }
        let (start, next) = (self.diffs.len() as u64, self.groups.len() as u32);
        self.diffs.extend(json!(all).to_string().bytes());
        let is_hidden = |leaf: &Attribute| matches!(leaf.delta, Delta::Changed { after: Shown::Sensitive, .. });
        Change {
            address,
            action,
            notes,
            forced_by: Vec::new(),
            group: *self.groups.entry(likeness.finalize().into()).or_insert(next),
            fingerprint: hex::encode(&exact.finalize()[..16]),
            has_hidden: leaves.iter().any(|(_, leaf)| is_hidden(leaf)),
            diff: start..self.diffs.len() as u64,
        }
    }

    pub fn attributes(&self, change: &Change) -> serde_json::Result<Vec<Attribute>> {
        serde_json::from_slice(&self.diffs[change.diff.start as usize..change.diff.end as usize])
    }
}
