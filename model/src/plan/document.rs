//! The output of `show -json PLAN` (format 1.2), which holds every secret in clear.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::Value;

use super::{Action, Counts, FailedCheck, Review};
use crate::diff::{Differ, Marked};
use crate::mask::{self, Masker};
use crate::state::marks;

const NEWEST_FORMAT: (u32, u32) = (1, 2);
const ACTIONS: &[&str] = &["no-op", "create", "read", "update", "delete", "forget"];
/// Sections that say nothing more about what the apply will do.
const HARMLESS: &[&str] =
    &["applyable", "complete", "errored", "relevant_attributes", "terraform_version", "timestamp"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlanDocument {
    format_version: String,
    pub(super) variables: BTreeMap<String, Value>,
    pub(super) configuration: Value,
    pub(super) resource_changes: Vec<Resource>,
    resource_drift: Vec<Resource>,
    output_changes: BTreeMap<String, Change>,
    /// Data sources read during the plan appear only here.
    prior_state: PriorState,
    checks: Vec<Value>,
    /// Named so that it is not kept among the others: it repeats every resource.
    #[serde(rename = "planned_values")]
    _planned_values: serde::de::IgnoredAny,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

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
pub(super) struct PriorResource {
    pub address: String,
    pub tainted: bool,
    pub depends_on: Vec<String>,
    values: Value,
    sensitive_values: Value,
}

#[derive(Deserialize)]
pub(super) struct Resource {
    pub address: String,
    #[serde(rename = "type", default)]
    kind: String,
    previous_address: Option<String>,
    pub deposed: Option<String>,
    action_reason: Option<String>,
    pub change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Change {
    pub actions: Vec<String>,
    before: Value,
    after: Value,
    before_sensitive: Value,
    after_sensitive: Value,
    after_unknown: Value,
    replace_paths: Vec<Vec<Value>>,
    importing: Option<Value>,
}

impl PlanDocument {
    pub fn read(json: impl Read) -> serde_json::Result<Self> {
        let mut document: Self = serde_json::from_reader(BufReader::new(json))?;
        for Resource { kind, change, .. } in document.resource_changes.iter_mut().chain(&mut document.resource_drift) {
            marks::restore_lost(kind, &mut change.before_sensitive);
            marks::restore_lost(kind, &mut change.after_sensitive);
        }
        Ok(document)
    }

    /// Every value that is marked sensitive anywhere. The engine loses marks on copies, so they are masked by value.
    pub fn secrets(&self) -> Vec<String> {
        let mut found = Vec::new();
        for (name, declared) in self.configuration["root_module"]["variables"].as_object().into_iter().flatten() {
            if declared["sensitive"] == true {
                mask::collect_leaves(&declared["default"], &mut found);
                self.variables.get(name).into_iter().for_each(|given| mask::collect_leaves(given, &mut found));
            }
        }
        let resources = self.resource_changes.iter().chain(&self.resource_drift).map(|resource| &resource.change);
        let sides = resources.chain(self.output_changes.values()).flat_map(Change::sides);
        let prior = self.prior().into_iter().map(|resource| Marked::new(&resource.values, &resource.sensitive_values));
        sides.chain(prior).for_each(|side| side.collect_secrets(&mut found));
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

    /// What it has that a review would leave out.
    pub fn unread(&self) -> Option<String> {
        let format = self.format_version.split_once('.');
        let format = format.and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
        let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let mut sections =
            self.others.iter().filter(|(name, value)| !HARMLESS.contains(&name.as_str()) && !is_empty(value));
        let mut actions = self.resource_changes.iter().flat_map(|resource| &resource.change.actions);
        if format.is_none_or(|format| format > NEWEST_FORMAT) {
            Some(format!("It has format {:.20}, which is newer than Terrace.", self.format_version))
        } else if let Some((name, _)) = sections.next() {
            Some(format!("It has a section, {name:.60}, that Terrace does not know."))
        } else {
            let action = actions.find(|action| !ACTIONS.contains(&action.as_str()))?;
            Some(format!("It has an action, {action:.60}, that Terrace does not know."))
        }
    }

    pub fn review(&self, masker: &Masker) -> Review {
        let mut review = Review::default();
        let mut describe = |resources: &[Resource]| {
            let mut changing = Vec::from_iter(resources.iter().filter_map(|one| Some((one.action()?, one))));
            changing.sort_by_key(|&(action, _)| action);
            Vec::from_iter(changing.into_iter().map(|(action, one)| one.describe(action, masker, &mut review)))
        };
        (review.summary.resources, review.summary.drift) =
            (describe(&self.resource_changes), describe(&self.resource_drift));
        for (name, output) in &self.output_changes {
            if let Some(action) = output.action() {
                let [before, after] = output.sides();
                let attributes = Differ::new(masker).attributes(before, after);
                let change = review.change(format!("output.{name}"), action, Vec::new(), &attributes);
                review.summary.outputs.push(change);
            }
        }
        (review.summary.failed_checks, review.summary.unread) = (self.failed_checks(masker), self.unread());
        review
    }

    fn failed_checks(&self, masker: &Masker) -> Vec<FailedCheck> {
        let instances = self.checks.iter().filter_map(|check| check["instances"].as_array()).flatten();
        let describe = |instance: &Value| {
            let problems = instance["problems"].as_array().into_iter().flatten();
            FailedCheck {
                address: masker.address(instance["address"]["to_display"].as_str().unwrap_or_default()),
                problems: problems.filter_map(|one| Some(masker.text(one["message"].as_str()?).into())).collect(),
            }
        };
        instances.filter(|one| matches!(one["status"].as_str(), Some("fail" | "error"))).map(describe).collect()
    }

    pub(super) fn prior(&self) -> Vec<&PriorResource> {
        let (mut modules, mut all) = (vec![&self.prior_state.values.root_module], Vec::new());
        while let Some(module) = modules.pop() {
            modules.extend(&module.child_modules);
            all.extend(&module.resources);
        }
        all
    }
}

impl Change {
    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|listed| listed == action)
    }

    fn action(&self) -> Option<Action> {
        let does = |action| self.does(action);
        [
            (does("create") && (does("delete") || does("forget")), Action::Replace),
            (does("delete"), Action::Delete),
            (does("create"), Action::Create),
            (does("update"), Action::Update),
            (does("forget"), Action::Forget),
            (does("read"), Action::Read),
            (self.importing.is_some(), Action::Import),
        ]
        .into_iter()
        .find_map(|(applies, action)| applies.then_some(action))
    }

    fn sides(&self) -> [Marked<'_>; 2] {
        let after = Marked { unknown: &self.after_unknown, ..Marked::new(&self.after, &self.after_sensitive) };
        [Marked::new(&self.before, &self.before_sensitive), after]
    }

    /// A path stops where it enters a sensitive value, whose keys are secret too.
    fn forced_by(&self, masker: &Masker) -> Vec<String> {
        let spell = |path: &Vec<Value>| {
            let (mut spelled, mut marks) = (String::new(), [&self.before_sensitive, &self.after_sensitive]);
            for step in path {
                spelled += &step.as_str().map_or_else(|| format!("[{step}]"), |key| format!(".{key}"));
                marks = marks.map(|marks| match step.as_str() {
                    Some(key) => &marks[key],
                    None => &marks[step.as_u64().unwrap_or_default() as usize],
                });
                if marks.contains(&&Value::Bool(true)) {
                    break;
                }
            }
            masker.text(spelled.trim_start_matches('.')).into_owned()
        };
        self.replace_paths.iter().map(spell).collect()
    }
}

impl Resource {
    pub fn action(&self) -> Option<Action> {
        self.change.action().or(self.previous_address.as_ref().map(|_| Action::Move))
    }

    fn describe(&self, action: Action, masker: &Masker, review: &mut Review) -> super::Change {
        let notes = [
            self.action_reason.as_deref().map(reason),
            (self.change.actions == ["create", "delete"]).then(|| "the new one is created first".to_owned()),
            self.previous_address.as_ref().map(|address| format!("moved from {}", masker.address(address))),
            self.change.importing.as_ref().map(|import| masker.text(&format!("imported as {}", import["id"])).into()),
            self.deposed.as_ref().map(|key| format!("deposed object {key}")),
        ];
        let [before, after] = self.change.sides();
        let attributes = Differ { masker, forcing: &self.change.replace_paths }
            .attributes(before, if action == Action::Forget { before } else { after });
        let notes = notes.into_iter().flatten().collect();
        let change = review.change(masker.address(&self.address), action, notes, &attributes);
        super::Change { forced_by: self.change.forced_by(masker), ..change }
    }
}

fn reason(code: &str) -> String {
    match code {
        "replace_because_tainted" => "tainted".to_owned(),
        "replace_because_cannot_update" => "cannot be updated in place".to_owned(),
        "replace_by_request" => "replacement requested".to_owned(),
        "replace_by_triggers" => "its replace_triggered_by fired".to_owned(),
        "delete_because_no_resource_config" | "delete_because_no_module" => "no longer in the configuration".to_owned(),
        "delete_because_count_index" | "delete_because_each_key" => "no longer in its count or for_each".to_owned(),
        "delete_because_wrong_repetition" => "its count or for_each was added or removed".to_owned(),
        "delete_because_no_move_target" => "moved to an address that is not in the configuration".to_owned(),
        "read_because_config_unknown" => "its arguments are known only after the apply".to_owned(),
        "read_because_dependency_pending" => "it depends on something that changes".to_owned(),
        other => other.split_once("_because_").map_or(other, |(_, cause)| cause).replace('_', " "),
    }
}
