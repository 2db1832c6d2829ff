//! An apply as it goes: each resource's status, its provisioner steps, and what can be done about a failed one.

use std::cmp::Reverse;
use std::collections::HashSet;

use askama::Template;
use terrace_model::address;
use terrace_model::log::activity::{Activity, Operation, Outcome, Step};
use terrace_model::plan::{Action, Counts, Summary};

use crate::view::{self, Badge};

const MOST_ROWS: usize = 30;

#[derive(Template)]
#[template(path = "runs/progress.html")]
pub struct Progress<'a> {
    /// Rises with the log, so that a page never takes an older card for a newer one.
    version: u64,
    total: usize,
    done: usize,
    failed: usize,
    warnings: usize,
    rows: Vec<Report<'a>>,
    waiting: Vec<&'a str>,
    unlisted: usize,
    is_over: bool,
}

/// One operation.
#[derive(Template)]
#[template(path = "runs/operation.html")]
pub struct Report<'a> {
    operation: &'a Operation,
    /// Only once the apply is over, so that the card of a running one is the same for everyone.
    mending: Option<&'a Mending>,
}

/// What this person can do about a step.
pub struct Mending {
    pub workspace_path: String,
    pub csrf: String,
    pub may_run: bool,
    pub may_edit: bool,
    pub tainted: Vec<String>,
}

impl askama::filters::HtmlSafe for Progress<'_> {}

impl<'a> Progress<'a> {
    /// With `only`, of that resource alone.
    pub fn new(
        activity: &'a Activity,
        summary: &'a Summary,
        planned: Counts,
        mending: Option<&'a Mending>,
        only: &str,
    ) -> Self {
        let is_wanted = |address: &str| only.is_empty() || address::is_within(address, only);
        let count =
            |outcome| activity.operations.iter().filter(|one| one.outcome == outcome && one.action != "read").count();
        let mut rows =
            Vec::from_iter(activity.operations.iter().enumerate().filter(|(_, one)| is_wanted(&one.address)));
        let begun: HashSet<_> = rows.iter().map(|(_, one)| one.address.as_str()).collect();
        let due = summary.resources.iter().filter(|one| one.action <= Action::Update).map(|one| one.address.as_str());
        let mut waiting = Vec::from_iter(due.filter(|address| is_wanted(address) && !begun.contains(address)));
        let all = rows.len() + waiting.len();
        // The most pressing are kept, and of the rest the latest. Those that are kept stay in the order in which they began.
        rows.sort_by_key(|&(at, one)| (urgency(one), Reverse(at)));
        rows.truncate(MOST_ROWS);
        rows.sort_by_key(|&(at, one)| (urgency(one).min(2), at));
        waiting.truncate(MOST_ROWS - rows.len());
        Self {
            version: activity.length * 2 + u64::from(mending.is_some()),
            total: (planned.add + planned.change + planned.destroy) as usize,
            done: count(Outcome::Done),
            failed: count(Outcome::Failed),
            warnings: activity.warnings(),
            unlisted: all - rows.len() - waiting.len(),
            rows: rows.into_iter().map(|(_, operation)| Report { operation, mending }).collect(),
            waiting,
            is_over: mending.is_some(),
        }
    }
}

impl askama::filters::HtmlSafe for Report<'_> {}

fn urgency(operation: &Operation) -> u8 {
    match operation.outcome {
        Outcome::Failed => 0,
        _ if operation.has_warnings() => 1,
        Outcome::Running => 2,
        Outcome::Done => 3 + u8::from(operation.steps.is_empty()),
    }
}

impl Report<'_> {
    fn badge(&self) -> Badge {
        let (doing, done) = match self.operation.action.as_str() {
            "create" => ("Creating", "Created"),
            "delete" => ("Destroying", "Destroyed"),
            "read" => ("Reading", "Read"),
            _ => ("Updating", "Updated"),
        };
        match self.operation.outcome {
            Outcome::Done if self.operation.has_warnings() => Badge { tone: "attention", label: done },
            outcome => self.badge_of(outcome, doing, done),
        }
    }

    fn step_badge(&self, step: &Step) -> Badge {
        match step.outcome {
            _ if step.was_ignored => Badge { tone: "attention", label: "Failed, ignored" },
            _ if step.is_warning() => Badge { tone: "attention", label: "May have failed" },
            outcome => self.badge_of(outcome, "Running", "Succeeded"),
        }
    }

    fn badge_of(&self, outcome: Outcome, doing: &'static str, done: &'static str) -> Badge {
        match outcome {
            Outcome::Running if self.mending.is_some() => Badge { tone: "muted", label: "Unfinished" },
            Outcome::Running => Badge { tone: "busy", label: doing },
            Outcome::Done => Badge { tone: "success", label: done },
            Outcome::Failed => Badge { tone: "danger", label: "Failed" },
        }
    }

    fn can_run_again(&self) -> bool {
        let Operation { address, action, outcome, steps, .. } = self.operation;
        *outcome == Outcome::Done && action == "create" && !steps.is_empty() && address::is_carrier(address)
    }
}
