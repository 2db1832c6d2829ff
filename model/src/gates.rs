//! The points at which policies and run tasks have their say in a run, and what their answers add up to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text_enum;

text_enum! {
    pub enum Stage { PrePlan, PostPlan, PreApply, PostApply }
}

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "EnforcementLevel")]
    pub enum Level { #[default] Advisory, Mandatory }
}

text_enum! {
    /// Of a stage, or of one check in it. Only a stage awaits an override.
    #[schemars(rename = "CheckStatus")]
    pub enum Verdict { Pending, Running, Passed, Failed, Errored, AwaitingOverride, Canceled, Unreachable }
}

/// How much one check's answer stands in its run's way, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Nothing,
    Overridable,
    Final,
    /// It has not answered.
    Unknown,
}

/// One thing that a policy or a task holds against a plan.
#[derive(Debug, Clone, PartialEq)]
pub struct Objection {
    pub check: String,
    pub is_mandatory: bool,
    pub message: String,
    pub addresses: Vec<String>,
}

/// One finding of a run task, as its service sent it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct TaskOutcome {
    pub outcome_id: String,
    pub description: String,
    /// Markdown.
    pub body: Option<String>,
    pub url: Option<String>,
    pub tags: Option<BTreeMap<String, Vec<TaskTag>>>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct TaskTag {
    pub label: String,
    /// `none`, `info`, `warning` or `error`.
    pub level: Option<String>,
}

impl Stage {
    pub fn title(self) -> &'static str {
        match self {
            Self::PrePlan => "Before the plan",
            Self::PostPlan => "After the plan",
            Self::PreApply => "Before the apply",
            Self::PostApply => "After the apply",
        }
    }
}

impl Verdict {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running)
    }

    /// Of a stage with these checks. It waits for them all, so that one look shows everything that is wrong.
    pub fn of(weights: impl IntoIterator<Item = Weight>, could_be_applied: bool) -> Self {
        match weights.into_iter().max().unwrap_or(Weight::Nothing) {
            Weight::Nothing => Self::Passed,
            Weight::Overridable if could_be_applied => Self::AwaitingOverride,
            Weight::Overridable | Weight::Final => Self::Failed,
            Weight::Unknown => Self::Running,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Weight::*;
    use super::*;

    #[test]
    fn an_override_is_offered_only_if_it_would_clear_everything() {
        assert_eq!(Verdict::of([Nothing, Overridable], true), Verdict::AwaitingOverride);
        assert_eq!(Verdict::of([Final, Overridable], true), Verdict::Failed);
        assert_eq!(Verdict::of([Overridable], false), Verdict::Failed);
        assert_eq!(Verdict::of([Final, Unknown], true), Verdict::Running);
        assert_eq!(Verdict::of([Nothing], true), Verdict::Passed);
    }
}
