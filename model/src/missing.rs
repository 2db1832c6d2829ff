//! Compares what an apply's log shows as created with what a state has.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use crate::mask::MASK;
use crate::state::ManagedInstance;

#[derive(Debug, PartialEq, Eq)]
pub struct Missing {
    pub address: String,
    /// If not, its creation only started, and it may or may not exist.
    pub created: bool,
    pub id: Option<String>,
}

#[derive(Default)]
pub struct Creations {
    unfinished_line: Vec<u8>,
    seen: BTreeMap<String, Missing>,
}

impl Creations {
    pub fn watch(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.unfinished_line.extend_from_slice(piece);
            if piece.ends_with(b"\n")
                && let Ok(event) = serde_json::from_slice(&std::mem::take(&mut self.unfinished_line))
            {
                self.note(&event);
            }
        }
    }

    fn note(&mut self, event: &Value) {
        let hook = &event["hook"];
        let created = match (event["type"].as_str(), hook["action"].as_str()) {
            (Some("apply_start"), Some("create")) => false,
            (Some("apply_complete"), Some("create")) => true,
            _ => return,
        };
        if let Some(address) = hook["resource"]["addr"].as_str().map(str::to_owned) {
            let id = hook["id_value"].as_str().filter(|id| !id.contains(MASK)).map(str::to_owned);
            self.seen.insert(address.clone(), Missing { address, created, id });
        }
    }

    /// A replacement is missing too if the state still has its predecessor at that address.
    pub fn missing_from(self, state: &[ManagedInstance]) -> Vec<Missing> {
        let known: HashMap<_, _> = state.iter().map(|instance| (&instance.address, &instance.id)).collect();
        let is_missing = |resource: &Missing| match (known.get(&resource.address), &resource.id) {
            (None, _) => true,
            (Some(Some(saved)), Some(made)) => saved != made,
            (Some(_), _) => false,
        };
        self.seen.into_values().filter(is_missing).collect()
    }
}

impl Missing {
    pub fn import_block(&self) -> Option<String> {
        let id = hcl_edit::expr::Expression::from(self.id.as_deref()?);
        Some(format!("import {{\n  to = {}\n  id = {id}\n}}\n", self.address))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(kind: &str, action: &str, address: &str, id: Option<&str>) -> String {
        format!(
            "{}\n",
            json!({"type": kind, "hook": {"action": action, "resource": {"addr": address}, "id_value": id}})
        )
    }

    fn saved(address: &str, id: &str) -> ManagedInstance {
        ManagedInstance { address: address.to_owned(), tainted: false, id: Some(id.to_owned()) }
    }

    #[test]
    fn lists_what_was_made_or_begun_and_is_not_in_the_state() {
        let log = [
            "Initializing...\n".to_owned(),
            event("apply_complete", "create", "a.saved", Some("1")),
            event("apply_start", "create", "a.lost", None),
            event("apply_complete", "create", "a.lost", Some("2")),
            event("apply_complete", "create", "a.replaced", Some("new")),
            event("apply_complete", "delete", "a.gone", None),
            event("apply_start", "create", "a.begun", None),
        ];
        let mut creations = Creations::default();
        log.concat().as_bytes().chunks(7).for_each(|piece| creations.watch(piece));
        let missing = creations.missing_from(&[saved("a.saved", "1"), saved("a.replaced", "old")]);
        let found: Vec<_> = missing.iter().map(|one| (one.address.as_str(), one.created, one.id.as_deref())).collect();
        assert_eq!(found, [("a.begun", false, None), ("a.lost", true, Some("2")), ("a.replaced", true, Some("new"))]);
    }

    #[test]
    fn an_id_stays_text_in_its_import_block() {
        let missing = Missing { address: "a.b[\"k\"]".to_owned(), created: true, id: Some("x\"${y}".to_owned()) };
        assert_eq!(missing.import_block().unwrap(), "import {\n  to = a.b[\"k\"]\n  id = \"x\\\"$${y}\"\n}\n");
    }
}
