//! What a plan will get wrong in silence. The engines warn of none of these.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::document::Resource;
use super::{Action, PlanDocument, Summary};
use crate::address;
use crate::mask::Masker;
use crate::provisioners::Provisioner;
use crate::source::Sources;
use crate::wire::RunOptions;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caution {
    pub address: String,
    pub problem: String,
    pub fix: String,
    /// `file:line`.
    pub place: Option<String>,
}

/// What the plan's JSON does not say.
pub struct Surroundings<'a> {
    pub sources: &'a Sources,
    pub options: &'a RunOptions,
    /// [`Summary::provisioners`] of the last applied run.
    pub remembered: BTreeMap<String, Vec<Provisioner>>,
}

impl PlanDocument {
    /// Whether the state has an instance whose block is gone, and with it any word of its provisioners.
    pub fn has_orphans(&self) -> bool {
        !self.orphans().is_empty()
    }

    fn orphans(&self) -> BTreeSet<String> {
        let held: BTreeSet<_> = self.prior().iter().map(|resource| address::block(&resource.address)).collect();
        &held - &self.blocks()
    }

    pub fn add_cautions(&self, summary: &mut Summary, surroundings: Surroundings, masker: &Masker) {
        let Surroundings { sources, options, mut remembered } = surroundings;
        let (mut declared, orphans) = (sources.provisioners(&self.variables), self.orphans());
        remembered.retain(|block, _| orphans.contains(block) && !declared.contains_key(block));
        let tainted: BTreeSet<_> = self.prior().into_iter().filter(|one| one.tainted).map(|one| &one.address).collect();
        let mut all = BTreeSet::from_iter(self.unmatched(options));
        for resource in self.resource_changes.iter().filter(|resource| resource.action().is_some()) {
            let block = address::block(&resource.address);
            let skip = skip(resource, remembered.contains_key(&block), tainted.contains(&resource.address));
            for one in declared.get(&block).or(remembered.get(&block)).into_iter().flatten() {
                let is_due = resource.change.does(if one.on_destroy { "delete" } else { "create" });
                let words = match skip.filter(|_| one.on_destroy) {
                    Some((why, fix)) => Some((format!("Its destroy-time {} will be skipped: {why}.", one.kind), fix)),
                    None => one.runs_on_after_errors.then(|| carelessness(&one.kind)),
                };
                all.extend(words.filter(|_| is_due).map(|(problem, fix)| Caution {
                    address: block.clone(),
                    problem,
                    fix: fix.to_owned(),
                    place: Some(one.place.clone()),
                }));
            }
        }
        declared.extend(remembered);
        summary.provisioners = declared;
        summary.cautions =
            all.into_iter().map(|one| Caution { address: masker.address(&one.address), ..one }).collect();
    }

    fn unmatched(&self, options: &RunOptions) -> Vec<Caution> {
        let spelled = |typed: &String| address::parse("address", typed).unwrap_or_else(|_| typed.clone());
        let (changes, prior) = (&self.resource_changes, self.prior());
        let is_replaced = |wanted: &String| {
            let is_made = |one: &Resource| matches!(one.action(), Some(Action::Replace | Action::Create));
            changes.iter().any(|one| one.address == *wanted && is_made(one))
        };
        let exists = |wanted: &String| {
            let mut known = changes.iter().map(|one| &one.address).chain(prior.iter().map(|one| &one.address));
            known.any(|one| address::is_within(one, wanted) || address::is_within(&address::block(one), wanted))
        };
        let caution = |flag, address| Caution {
            address,
            problem: format!("This {flag} address matched nothing."),
            fix: "Check its spelling, its module and its key against the state.".to_owned(),
            place: None,
        };
        let replacements = options.replacements.iter().map(spelled).filter(|one| !is_replaced(one));
        let targets = options.targets.iter().map(spelled).filter(|one| !exists(one));
        replacements.map(|one| caution("-replace", one)).chain(targets.map(|one| caution("-target", one))).collect()
    }
}

/// Why the engine will not run the resource's destroy-time provisioners, and what to do.
fn skip(resource: &Resource, is_orphan: bool, is_tainted: bool) -> Option<(&'static str, &'static str)> {
    if is_orphan {
        Some(("the resource's block was deleted", "Put the block back with count = 0, apply, and then delete it."))
    } else if is_tainted {
        Some(("the resource is tainted", "Untaint it first, or do the step by hand."))
    } else if resource.deposed.is_some() || resource.change.actions == ["create", "delete"] {
        Some(("the resource has create_before_destroy", "Move the step to a terraform_data, or do it by hand."))
    } else {
        None
    }
}

fn carelessness(kind: &str) -> (String, &'static str) {
    let fix = match kind {
        "remote-exec" => "Make \"set -e\" the first item of inline.",
        _ => "Begin the command with set -e, or join its commands with &&.",
    };
    (format!("Its {kind} has several commands and nothing to stop it on an error, so only the last can fail it."), fix)
}
