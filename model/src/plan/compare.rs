//! Whether the plan after a merge is the one that was reviewed.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Action, Summary};

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// The plan has sensitive values, which cannot be compared.
    pub has_hidden: bool,
}

/// If both actions are the same, their values differ.
#[derive(Debug, Clone, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Difference {
    pub address: String,
    pub reviewed: Option<Action>,
    pub now: Option<Action>,
}

type Changes<'a> = BTreeMap<String, Vec<(Action, &'a str)>>;

impl Summary {
    pub fn compared_with(&self, reviewed: &Self) -> Comparison {
        let (now, reviewed) = (self.by_address(), reviewed.by_address());
        let addresses: BTreeSet<_> = now.keys().chain(reviewed.keys()).collect();
        let difference = |address: &String| {
            let action = |changes: &Changes| Some(changes.get(address)?.first()?.0);
            Difference { address: address.clone(), reviewed: action(&reviewed), now: action(&now) }
        };
        Comparison {
            differences: addresses.into_iter().filter(|&at| now.get(at) != reviewed.get(at)).map(difference).collect(),
            has_hidden: self.resources.iter().chain(&self.outputs).any(|change| change.has_hidden),
        }
    }

    /// A deposed object shares its address with its successor.
    fn by_address(&self) -> Changes<'_> {
        self.resources.iter().chain(&self.outputs).fold(Changes::new(), |mut all, change| {
            all.entry(change.address.clone()).or_default().push((change.action, &change.fingerprint));
            all
        })
    }
}

impl Difference {
    pub fn in_words(&self) -> String {
        match (self.reviewed, self.now) {
            (Some(reviewed), Some(now)) if reviewed == now => format!("{now}, with other values"),
            (Some(reviewed), Some(now)) => format!("{now}, reviewed as {reviewed}"),
            (None, Some(now)) => format!("{now}, not reviewed"),
            (_, None) => "no longer changes".to_owned(),
        }
    }
}
