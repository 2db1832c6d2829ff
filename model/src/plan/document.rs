//! The output of `show -json PLAN` (format 1.2), which holds every secret in clear.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::Value;

use super::diff::Change;
use super::{Action, Counts, ResourceChange, Summary};
use crate::mask::{self, Masker};

#[derive(Deserialize)]
pub struct PlanDocument {
    #[serde(default)]
    variables: BTreeMap<String, Value>,
    #[serde(default)]
    configuration: Configuration,
    #[serde(default)]
    resource_changes: Vec<Resource>,
    #[serde(default)]
    resource_drift: Vec<Resource>,
    #[serde(default)]
    output_changes: BTreeMap<String, Change>,
    #[serde(default)]
    prior_state: PriorState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Configuration {
    root_module: ConfiguredModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfiguredModule {
    variables: BTreeMap<String, Value>,
}

/// Data sources read during the plan appear only here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorState {
    values: PriorValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorValues {
    root_module: PriorModule,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorModule {
    resources: Vec<PriorResource>,
    child_modules: Vec<PriorModule>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PriorResource {
    values: Value,
    sensitive_values: Value,
}

#[derive(Deserialize)]
struct Resource {
    address: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    action_reason: Option<String>,
    change: Change,
}

impl PlanDocument {
    pub fn read(json: impl Read) -> serde_json::Result<Self> {
        serde_json::from_reader(BufReader::new(json))
    }

    /// Every value that is marked sensitive anywhere. The engine loses marks on copies, so they are masked by value.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (name, declared) in &self.configuration.root_module.variables {
            if declared["sensitive"] == true {
                mask::collect_leaves(&declared["default"], &mut found);
                self.variables.get(name).into_iter().for_each(|given| mask::collect_leaves(given, &mut found));
            }
        }
        let resources = self.resource_changes.iter().chain(&self.resource_drift);
        for change in resources.map(|resource| &resource.change).chain(self.output_changes.values()) {
            collect_marked(&change.before, &change.before_sensitive, &mut found);
            collect_marked(&change.after, &change.after_sensitive, &mut found);
        }
        let mut modules = vec![&self.prior_state.values.root_module];
        while let Some(module) = modules.pop() {
            modules.extend(&module.child_modules);
            for resource in &module.resources {
                collect_marked(&resource.values, &resource.sensitive_values, &mut found);
            }
        }
        found.sort();
        found.dedup();
        found
    }

    pub fn counts(&self) -> Counts {
        let mut counts = Counts::default();
        for resource in &self.resource_changes {
            let does = |action| u32::from(resource.change.does(action));
            counts.add += does("create");
            counts.change += does("update");
            counts.destroy += does("delete");
            counts.forget += does("forget");
            counts.import += u32::from(resource.change.importing.is_some());
            counts.moved += u32::from(resource.previous_address.is_some());
        }
        counts
    }

    pub fn summary(&self, masker: &Masker) -> Summary {
        let describe = |resources: &[Resource]| {
            let mut changes: Vec<_> = resources.iter().filter_map(|resource| resource.describe(masker)).collect();
            changes.sort_by_key(|change| change.action);
            changes
        };
        let outputs = self.output_changes.iter().filter(|(_, change)| !change.does("no-op"));
        Summary {
            resources: describe(&self.resource_changes),
            outputs: outputs.flat_map(|(name, change)| change.attributes(name, masker)).collect(),
            drift: describe(&self.resource_drift),
        }
    }
}

/// `marks` mirrors `value`, and `true` covers everything below it.
fn collect_marked(value: &Value, marks: &Value, found: &mut Vec<String>) {
    match marks {
        Value::Bool(true) => mask::collect_leaves(value, found),
        Value::Array(items) => items.iter().zip(0..).for_each(|(marks, at)| collect_marked(&value[at], marks, found)),
        Value::Object(fields) => fields.iter().for_each(|(key, marks)| collect_marked(&value[key], marks, found)),
        _ => {}
    }
}

impl Resource {
    fn action(&self) -> Option<Action> {
        let does = |action| self.change.does(action);
        [
            (does("create") && (does("delete") || does("forget")), Action::Replace),
            (does("delete"), Action::Delete),
            (does("create"), Action::Create),
            (does("update"), Action::Update),
            (does("forget"), Action::Forget),
            (does("read"), Action::Read),
            (self.change.importing.is_some(), Action::Import),
            (self.previous_address.is_some(), Action::Move),
        ]
        .into_iter()
        .find_map(|(applies, action)| applies.then_some(action))
    }

    fn describe(&self, masker: &Masker) -> Option<ResourceChange> {
        let action = self.action()?;
        let notes = [
            self.action_reason.as_deref().map(reason),
            self.previous_address.as_ref().map(|address| format!("moved from {address}")),
            self.change.importing.as_ref().map(|import| format!("imported as {}", import["id"])),
            self.deposed.as_ref().map(|key| format!("deposed object {key}")),
        ];
        Some(ResourceChange {
            address: masker.address(&self.address),
            action,
            notes: notes.iter().flatten().map(|note| masker.text(note).into()).collect(),
            attributes: if action == Action::Forget { Vec::new() } else { self.change.attributes("", masker) },
        })
    }
}

fn reason(code: &str) -> String {
    match code {
        "replace_because_tainted" => "tainted".to_owned(),
        "replace_because_cannot_update" => "cannot be updated in place".to_owned(),
        "replace_by_request" => "replacement requested".to_owned(),
        "replace_by_triggers" => "replace_triggered_by fired".to_owned(),
        "delete_because_no_resource_config" | "delete_because_no_module" => "no longer in the configuration".to_owned(),
        "delete_because_count_index" | "delete_because_each_key" => "no longer in its count or for_each".to_owned(),
        other => other.split_once("_because_").map_or(other, |(_, cause)| cause).replace('_', " "),
    }
}
