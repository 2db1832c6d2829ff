//! The rows of a review: its changes, filtered, with like ones collapsed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{Action, Change, Summary};
use crate::{address, names, text_enum};

text_enum! {
    /// What a row is filed under: a resource's action, or one of the other two lists.
    #[schemars(rename = "ChangeKind")]
    pub enum Kind { Delete, Replace, Create, Update, Import, Move, Forget, Read, Output, Drift }
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub action: Option<Kind>,
    /// It and the modules in it, or `root` alone.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub module: String,
    /// Words that must all be in the address or the reason.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub q: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource: String,
    /// The members of one collapsed row.
    pub group: Option<u32>,
}

pub struct Row<'a> {
    pub kind: Kind,
    /// Never empty.
    pub members: Vec<&'a Change>,
}

impl From<Action> for Kind {
    fn from(action: Action) -> Self {
        match action {
            Action::Delete => Self::Delete,
            Action::Replace => Self::Replace,
            Action::Create => Self::Create,
            Action::Update => Self::Update,
            Action::Import => Self::Import,
            Action::Move => Self::Move,
            Action::Forget => Self::Forget,
            Action::Read => Self::Read,
        }
    }
}

impl Summary {
    pub fn changes(&self) -> impl Iterator<Item = (Kind, &Change)> {
        let resources = self.resources.iter().map(|change| (change.action.into(), change));
        let outputs = self.outputs.iter().map(|change| (Kind::Output, change));
        resources.chain(outputs).chain(self.drift.iter().map(|change| (Kind::Drift, change)))
    }

    pub fn tally(&self) -> BTreeMap<Kind, usize> {
        self.changes().fold(BTreeMap::new(), |mut tally, (kind, _)| {
            *tally.entry(kind).or_default() += 1;
            tally
        })
    }

    /// Those that have a change, without the root.
    pub fn modules(&self) -> BTreeSet<String> {
        let nested = self.changes().filter(|(_, change)| change.address.starts_with("module."));
        nested.map(|(_, change)| address::split(&address::block(&change.address)).0.to_owned()).collect()
    }

    pub fn matching<'a>(&'a self, filter: &Filter) -> impl Iterator<Item = (Kind, &'a Change)> {
        let words = Vec::from_iter(names::trim(&filter.q).split_whitespace().map(str::to_lowercase));
        self.changes().filter(move |&(kind, change)| {
            let texts = || [&change.address].into_iter().chain(&change.notes).chain(&change.forced_by);
            let is_in_module = match filter.module.as_str() {
                "" => true,
                "root" => !change.address.starts_with("module."),
                module => address::is_within(&address::block(&change.address), module),
            };
            is_in_module
                && filter.action.is_none_or(|wanted| wanted == kind)
                && filter.group.is_none_or(|group| group == change.group)
                && (filter.resource.is_empty() || address::is_within(&change.address, &filter.resource))
                && words.iter().all(|word| texts().any(|text| text.to_lowercase().contains(word)))
        })
    }

    pub fn rows(&self, filter: &Filter) -> Vec<Row<'_>> {
        let (mut rows, mut places) = (Vec::<Row>::new(), HashMap::new());
        for (kind, change) in self.matching(filter) {
            let place = *places.entry((kind, change.group)).or_insert(rows.len());
            match rows.get_mut(place).filter(|_| filter.group.is_none()) {
                Some(row) => row.members.push(change),
                None => rows.push(Row { kind, members: vec![change] }),
            }
        }
        rows
    }
}
