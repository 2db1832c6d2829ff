//! Small things that many templates show.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;
use terrace_model::approval::{self, Rule};
use terrace_model::forge::PullState;
use terrace_model::gates::{Level, Stage, Verdict};
pub use terrace_model::git::short;
use terrace_model::lifecycle::{PhaseStatus, Status};
use terrace_model::plan::{Action, Counts};
use terrace_model::policy;
use terrace_model::precedence::{Reach, Source, Standing};
use terrace_server::accounts::token::Token;
use terrace_server::platform::paging::{Page, PageRequest};
use terrace_server::runs::{Origin, Run};
use terrace_server::states::StateVersion;
use terrace_server::tags::Binding;
use terrace_server::workspaces::Workspace;

/// A tone names both a colour and an icon.
pub struct Badge {
    pub tone: &'static str,
    pub label: &'static str,
}

pub fn status(status: &Status) -> Badge {
    let (tone, label) = match status {
        Status::Fetching => ("busy", "Fetching"),
        Status::Pending => ("waiting", "Pending"),
        Status::PlanQueued => ("waiting", "Plan queued"),
        Status::Planning => ("busy", "Planning"),
        Status::PrePlanRunning => ("busy", "Checking"),
        Status::PostPlanRunning => ("busy", "Checking plan"),
        Status::PostPlanAwaitingDecision => ("attention", "Needs override"),
        Status::Planned => ("attention", "Planned"),
        Status::PlannedAndSaved => ("attention", "Saved"),
        Status::Confirmed => ("waiting", "Confirmed"),
        Status::ApplyQueued => ("waiting", "Apply queued"),
        Status::Applying => ("busy", "Applying"),
        Status::Applied => ("success", "Applied"),
        Status::PlannedAndFinished => ("success", "Planned"),
        Status::Discarded => ("muted", "Discarded"),
        Status::Errored => ("danger", "Errored"),
        Status::Canceled => ("muted", "Canceled"),
    };
    Badge { tone, label }
}

pub fn run_badge(run: &Run) -> Badge {
    match run.status {
        _ if run.lacks_approvals() => Badge { tone: "attention", label: "Needs approval" },
        Status::Applied if run.warnings > 0 => Badge { tone: "attention", label: "Applied with warnings" },
        Status::Planned => Badge { label: "Needs review", ..status(&run.status) },
        Status::PlannedAndFinished if !run.has_changes => Badge { label: "No changes", ..status(&run.status) },
        _ => status(&run.status),
    }
}

pub fn phase_badge(status: &PhaseStatus) -> Badge {
    let (tone, label) = match status {
        PhaseStatus::Pending => ("waiting", "Pending"),
        PhaseStatus::Queued => ("waiting", "Queued"),
        PhaseStatus::Running => ("busy", "Running"),
        PhaseStatus::Finished => ("success", "Finished"),
        PhaseStatus::Errored => ("danger", "Errored"),
        PhaseStatus::Canceled => ("muted", "Canceled"),
        PhaseStatus::Unreachable => ("muted", "Did not run"),
    };
    Badge { tone, label }
}

pub fn verdict(verdict: &Verdict, level: &Level) -> Badge {
    let failure = if *level == Level::Mandatory { "danger" } else { "attention" };
    let (tone, label) = match verdict {
        Verdict::Pending => ("waiting", "Pending"),
        Verdict::Running => ("busy", "Running"),
        Verdict::Passed => ("success", "Passed"),
        Verdict::Failed => (failure, "Failed"),
        Verdict::Errored => (failure, "Errored"),
        Verdict::AwaitingOverride => ("attention", "Needs override"),
        Verdict::Canceled => ("muted", "Canceled"),
        Verdict::Unreachable => ("muted", "Did not run"),
    };
    Badge { tone, label }
}

pub fn outcome(outcome: &policy::Outcome) -> Badge {
    let status = match outcome.answer.status() {
        policy::Status::Passed => Verdict::Passed,
        policy::Status::Failed => Verdict::Failed,
        policy::Status::Errored => Verdict::Errored,
    };
    verdict(&status, &outcome.rule.level)
}

pub fn stages(stages: &[Stage]) -> String {
    sentence(&Vec::from_iter(stages.iter().map(|stage| stage.title().to_lowercase())))
}

/// An assessment has no number that means anything.
pub fn run_name(run: &Run) -> String {
    if run.is_assessment() { "Assessment".to_owned() } else { format!("Run #{}", run.number) }
}

pub fn run_title(run: &Run) -> &str {
    run.message.lines().next().unwrap_or(match run.origin {
        Origin::Api => "Started through the API",
        Origin::Browser => "Started in the browser",
        Origin::Push => "Started by a push",
        Origin::PullRequest => "Started by a pull request",
        Origin::Upload => "Started by an upload",
        Origin::Trigger => "Started by a run trigger",
        Origin::Schedule => "Started by a schedule",
        Origin::Expiry => "Destroy at expiry",
        Origin::Preview => "Preview",
        Origin::Promotion => "Promotion",
        Origin::Assessment => "Assessment",
        Origin::Cloud | Origin::Remote => "Started on the command line",
    })
}

/// What sets the run apart from an ordinary plan and apply.
pub fn run_traits(run: &Run) -> Vec<&'static str> {
    let options = &run.options;
    let traits = [
        (run.origin == Origin::PullRequest, "Pull request"),
        (run.plan_only && run.origin != Origin::PullRequest, "Plan only"),
        (run.save_plan, "Saved plan"),
        (options.edit.is_some(), "State only"),
        (options.destroy, "Destroy"),
        (options.refresh_only, "Refresh only"),
        (options.skip_refresh, "No refresh"),
        (!options.targets.is_empty(), "Targeted"),
        (run.auto_apply, "Auto-apply"),
    ];
    traits.into_iter().filter_map(|(applies, name)| applies.then_some(name)).collect()
}

/// Its sign in a diff, and its name.
pub fn action(action: &Action) -> (&'static str, &'static str) {
    match action {
        Action::Delete => ("−", "Destroy"),
        Action::Replace => ("±", "Replace"),
        Action::Update => ("~", "Update"),
        Action::Create => ("+", "Create"),
        Action::Import => ("↓", "Import"),
        Action::Move => ("→", "Move"),
        Action::Forget => ("○", "Forget"),
        Action::Read => ("≡", "Read"),
    }
}

pub fn severity(diagnostic: &terrace_model::log::Diagnostic) -> &'static str {
    if diagnostic.is_error() { "danger" } else { "attention" }
}

pub fn elapsed(from: &DateTime<Utc>, to: &DateTime<Utc>) -> String {
    match (*to - *from).num_milliseconds().max(0) {
        ms @ ..1000 => format!("{ms} ms"),
        ms @ ..60_000 => format!("{:.1} s", ms as f64 / 1000.0),
        ms => format!("{} min {} s", ms / 60_000, ms / 1000 % 60),
    }
}

/// What a state version changed.
pub fn state_changes(counts: &Counts) -> String {
    let parts =
        [(counts.import, "added"), (counts.change, "changed"), (counts.moved, "moved"), (counts.forget, "removed")];
    let parts = Vec::from_iter(parts.iter().filter(|part| part.0 > 0).map(|(count, verb)| format!("{count} {verb}")));
    if parts.is_empty() { "No resource changed".to_owned() } else { parts.join(", ") }
}

pub fn version_name(version: &StateVersion) -> String {
    version.number.map_or(format!("Serial {}", version.serial), |number| format!("Version {number}"))
}

pub fn reach(standing: &Standing) -> &'static str {
    match standing.reach {
        Reach::Global => "Applies to every workspace",
        Reach::Project => "Applies to the project",
        Reach::Workspace => "Applies to this workspace",
    }
}

pub fn source(source: &Source) -> &str {
    match source {
        Source::Set(standing) => &standing.name,
        Source::Run => "the run",
        Source::Workspace => "this workspace",
    }
}

/// As a person types them.
pub fn tags<'a>(bindings: impl Iterator<Item = &'a Binding>) -> String {
    bindings.map(|binding| binding.tag().to_string()).collect::<Vec<_>>().join(", ")
}

pub fn names(workspaces: &[Workspace]) -> String {
    workspaces.iter().map(|workspace| workspace.name.as_str()).collect::<Vec<_>>().join(", ")
}

pub fn token_name(token: &Token) -> String {
    token.description.clone().filter(|text| !text.is_empty()).unwrap_or_else(|| token.id.to_string())
}

pub fn rule(rule: &Rule) -> String {
    match (rule.needs(false), rule.needs(true)) {
        (usual, most) if usual == most => approval::in_words(usual),
        (0, most) => format!("{} to destroy or replace", approval::in_words(most)),
        (usual, most) => format!("{}, or {most} to destroy or replace", approval::in_words(usual)),
    }
}

pub fn pull_badge(state: &PullState) -> Badge {
    let (tone, label) = match state {
        PullState::Open => ("waiting", "Open"),
        PullState::Merged => ("success", "Merged"),
        PullState::Closed => ("muted", "Closed"),
    };
    Badge { tone, label }
}

pub fn size(bytes: &i64) -> String {
    bytesize::ByteSize(*bytes as u64).display().si().to_string()
}

pub fn value(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), str::to_owned)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    pub q: String,
}

#[derive(Default, Deserialize)]
pub struct Paging {
    page: Option<u64>,
}

impl Paging {
    pub fn of(&self, size: u64) -> PageRequest {
        PageRequest::new(self.page, Some(size))
    }
}

/// The links under a list.
pub struct Pager {
    pub number: u64,
    pub pages: u64,
    pub is_counted: bool,
    pub previous: Option<String>,
    pub next: Option<String>,
}

impl Pager {
    /// The links keep the filters that are set.
    pub fn new<T>(page: &Page<T>, filters: &[(&str, &str)]) -> Self {
        let link = |number: u64| {
            let number = number.to_string();
            let set = filters.iter().copied().filter(|(_, value)| !value.is_empty());
            format!(
                "?{}",
                serde_urlencoded::to_string(set.chain([("page", number.as_str())]).collect::<Vec<_>>())
                    .unwrap_or_default()
            )
        };
        Self {
            number: page.request.number,
            pages: page.pages(),
            is_counted: true,
            previous: page.previous().map(link),
            next: page.next().map(link),
        }
    }
}

/// Unlike the `capitalize` filter, this leaves the case of the addresses in it.
pub fn sentence(phrases: &[String]) -> String {
    let mut text = phrases.join(", ");
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}
