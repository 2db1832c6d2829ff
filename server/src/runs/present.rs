//! A run, its plan and its apply as the API shows them.

use std::collections::BTreeMap;

use actix_web::HttpRequest;
use chrono::{DateTime, Utc};
use terrace_model::engine::Engine;
use terrace_model::lifecycle::{Phase, PhaseStatus, Status};
use terrace_model::plan::Counts;

use super::timeline::{self, Moment};
use super::{Origin, Wait};
use crate::access::actions::{CancelRun, CommentOnRun, ConfirmRun, DiscardRun, ForceCancelRun, ForceExecuteRun};
use crate::access::{InOrganization, Permit, Powers};
use crate::jsonapi::*;
use crate::platform::client::Cli;
use crate::platform::links::Links;
use crate::{App, Result, accounts, configurations, gates, workspaces};

/// A CLI fetches a log's URL once and never renews it, so it must outlast any queue.
const QUEUE_TIME: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

pub const INCLUDES: &[&str] = &[
    "plan",
    "apply",
    "workspace",
    "created_by",
    "configuration_version",
    "configuration_version.ingress_attributes",
    "cost_estimate",
    "task_stages",
];

type Timestamps = BTreeMap<String, DateTime<Utc>>;

/// A run with what only some lists know of it.
pub struct Placed {
    pub run: super::Run,
    pub wait: Option<Wait>,
    pub position: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Reader {
    powers: Powers,
    is_cli: bool,
    asks_for_plan: bool,
}

impl From<super::Run> for Placed {
    fn from(run: super::Run) -> Self {
        Self { run, wait: None, position: None }
    }
}

impl From<super::Listed> for Placed {
    fn from(listed: super::Listed) -> Self {
        Self { run: listed.run, wait: listed.wait, position: None }
    }
}

shape! {
    pub Run is "runs" from (app: &App, reader: Reader, run: &super::Run, placed: &Placed, timeline: &[&Moment]) {
        /// A CLI is told `apply_queued` while approvals are missing, because only then does it print the apply's log.
        status: Status = match run.status {
            Status::Confirmed if reader.is_cli && run.review.announced.is_some() => Status::ApplyQueued,
            // A CLI draws no diff for a run that has errored.
            _ if reader.is_cli && reader.asks_for_plan && run.was_stopped_after_plan() => Status::PostPlanRunning,
            other => other,
        },
        /// Null until there is a plan that could be applied.
        approvals_required: Option<u32> = run.hashes.as_ref().map(|_| run.review.required()),
        approvals_missing: Option<u32> = run.hashes.as_ref().map(|_| run.review.missing),
        number: i64 = run.number,
        message: String = run.message,
        /// Why it ended as it did.
        reason: Option<String> = run.reason,
        waiting_for: Option<String> = placed.wait.as_ref().map(Wait::to_string),
        /// Only in the organization's queue.
        position_in_queue: Option<usize> = placed.position,
        status_timestamps: Timestamps = run_timestamps(timeline),
        source: String = run.origin.source(),
        trigger_reason: String = match run.origin {
            Origin::Push => "push",
            Origin::PullRequest => "pull_request",
            Origin::Trigger => "run_trigger",
            Origin::Schedule => "schedule",
            Origin::Expiry => "auto_destroy",
            Origin::Preview => "preview",
            Origin::Promotion => "promotion",
            Origin::Assessment => "assessment",
            _ => "manual",
        },
        has_changes: bool = run.has_changes,
        is_destroy: bool = run.options.destroy,
        refresh: bool = !run.options.skip_refresh,
        refresh_only: bool = run.options.refresh_only,
        target_addrs: Vec<String> = run.options.targets,
        replace_addrs: Vec<String> = run.options.replacements,
        allow_empty_apply: bool = run.options.allow_empty_apply,
        allow_config_generation: bool = run.options.generate_config,
        /// What the run does in place of a plan, if it only changes the state.
        state_edit: Option<terrace_model::state::Edit> = run.options.edit,
        /// Provisioner steps that failed, or seem to have, without failing the apply. Counted just after the run ends.
        provisioner_warnings: i32 = run.warnings,
        plan_only: bool = run.plan_only,
        save_plan: bool = run.save_plan,
        auto_apply: bool = run.auto_apply,
        engine: Option<Engine> = run.setup.as_ref().map(|setup| setup.engine),
        terraform_version: Option<String> =
            run.setup.as_ref().map(|setup| &setup.engine_version).or(run.options.engine_version.as_ref()).cloned(),
        sandboxed: Option<bool> = run.setup.as_ref().map(|setup| setup.sandboxed),
        plan_sha256: Option<String> = run.hashes.as_ref().map(|hashes| hashes.plan.clone()),
        created_at: DateTime<Utc> = run.created_at,
        canceled_at: Option<DateTime<Utc>> = run.cancel_requested_at,
        force_cancel_available_at: Option<DateTime<Utc>> = run.force_cancel_at(app),
        actions: RunActions = RunActions::of(app, run),
        permissions: RunPermissions = RunPermissions::of(reader.powers),
    }

    RunActions from (app: &App, run: &super::Run) {
        is_confirmable: bool = run.is_confirmable(),
        is_discardable: bool = run.is_discardable(),
        is_cancelable: bool = run.is_cancelable(),
        is_force_cancelable: bool = run.is_force_cancelable(app),
    }

    RunPermissions from (powers: Powers) {
        can_apply: bool = powers.may::<ConfirmRun>(),
        can_cancel: bool = powers.may::<CancelRun>(),
        can_comment: bool = powers.may::<CommentOnRun>(),
        can_discard: bool = powers.may::<DiscardRun>(),
        can_force_cancel: bool = powers.may::<ForceCancelRun>(),
        can_force_execute: bool = powers.may::<ForceExecuteRun>(),
        can_override_policy_check: bool = powers.may::<crate::access::actions::OverridePolicies>(),
    }

    pub Plan is "plans" from (run: &super::Run, progress: Progress) {
        #[serde(flatten)]
        progress: Progress = progress,
        has_changes: bool = run.has_changes,
        generated_configuration: bool = run.options.generate_config && run.planned.as_ref().is_some_and(|all| all.import > 0),
    }

    pub Apply is "applies" from (progress: Progress) {
        #[serde(flatten)]
        progress: Progress = progress,
    }

    pub Progress from (status: PhaseStatus, counts: Counts, timestamps: Timestamps, log_url: String) {
        status: PhaseStatus = status,
        status_timestamps: Timestamps = timestamps,
        resource_additions: u32 = counts.add,
        resource_changes: u32 = counts.change,
        resource_destructions: u32 = counts.destroy,
        resource_imports: u32 = counts.import,
        resource_moves: u32 = counts.moved,
        resource_forgets: u32 = counts.forget,
        log_read_url: String = log_url,
    }
}

fn run_timestamps(timeline: &[&Moment]) -> Timestamps {
    let name = |status: Status| if status == Status::Pending { "plan_queueable" } else { status.into() };
    timeline
        .iter()
        .filter_map(|moment| Some((format!("{}-at", name(moment.status?)).replace('_', "-"), moment.at)))
        .collect()
}

fn phase_timestamps(status: PhaseStatus, phase: Phase, timeline: &[&Moment]) -> Timestamps {
    let (queued, started) = match phase {
        Phase::Plan => (Status::PlanQueued, Status::Planning),
        Phase::Apply => (Status::ApplyQueued, Status::Applying),
    };
    let steps: Vec<_> = timeline.iter().filter_map(|moment| Some((moment.status?, moment.at))).collect();
    let last = |wanted| steps.iter().rposition(|&(status, _)| status == wanted);
    let end = last(started).filter(|_| status.is_over()).map(|at| at + 1);
    let named = [("queued", last(queued)), ("started", last(started)), (status.into(), end)];
    named.into_iter().filter_map(|(name, at)| Some((format!("{name}-at"), steps.get(at?)?.1))).collect()
}

fn progress(app: &App, links: &Links, run: &super::Run, phase: Phase, timeline: &[&Moment]) -> Progress {
    let (status, counts) = (run.progress().of(phase), if phase == Phase::Plan { &run.planned } else { &run.applied });
    let log_url = links.signed(
        &format!("log/{phase}/{}", links.reader()),
        run.id,
        QUEUE_TIME + app.settings.limits.time_for(phase),
    );
    Progress::of(
        status,
        counts.as_deref().copied().unwrap_or_default(),
        phase_timestamps(status, phase, timeline),
        log_url,
    )
}

pub fn plan(app: &App, links: &Links, run: &super::Run, timeline: &[&Moment]) -> Resource<Plan> {
    Resource::new(run.id.plan(), Plan::of(run, progress(app, links, run, Phase::Plan, timeline))).addressable()
}

pub fn apply(app: &App, links: &Links, run: &super::Run, timeline: &[&Moment]) -> Resource<Apply> {
    Resource::new(run.id.apply(), Apply::of(progress(app, links, run, Phase::Apply, timeline))).addressable()
}

fn linked(app: &App, reader: Reader, placed: &Placed, timeline: &[&Moment]) -> Resource<Run> {
    let (run, comments) = (&placed.run, timeline.iter().filter(|moment| moment.is_comment));
    Resource::new(run.id, Run::of(app, reader, run, placed, timeline))
        .with("workspace", "workspaces", run.workspace_id)
        .with("configuration-version", "configuration-versions", run.configuration_id)
        .with("plan", "plans", run.id.plan())
        .with("apply", "applies", run.id.apply())
        .maybe_with("created-by", "users", run.starter_id)
        .maybe_with("confirmed-by", "users", run.confirmer_id)
        .with_many("task-stages", "task-stages", gates::api::stage_ids(run, reader.is_cli))
        .with_many("policy-checks", "policy-checks", gates::policy_api::check_id(run).into_iter())
        .with_many("run-events", "run-events", timeline.iter().map(|moment| moment.public_id))
        .with_many("comments", "comments", comments.map(|moment| moment.public_id.comment()))
        .addressable()
}

/// The runs are ones that the permit led to.
pub async fn all<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    runs: Vec<Placed>,
    includes: &Includes,
) -> Result<Presented<Run>> {
    let (each, links) = (|| runs.iter().map(|placed| &placed.run), permit.actor().links(app, request));
    let moments = timeline::of_runs(app, each().map(|run| run.id)).await?;
    let places = workspaces::by_ids(app, permit, each().map(|run| run.workspace_id)).await?;
    let (territory, is_cli) = (permit.powers_in(app, &places).await?, Cli::of(request).is_some());
    let (mut resources, mut included) = (Vec::new(), Included::default());
    for placed in &runs {
        let timeline: Vec<_> = moments.iter().filter(|moment| moment.run_id == placed.run.id).collect();
        included.add(includes.has("plan").then(|| plan(app, &links, &placed.run, &timeline)));
        included.add(includes.has("apply").then(|| apply(app, &links, &placed.run, &timeline)));
        if includes.has("task_stages") {
            included.add(gates::api::stages_of(app, &placed.run, permit.powers(), is_cli).await?);
        }
        let place = places.iter().find(|place| place.id == placed.run.workspace_id);
        let powers = place.map(|place| territory.in_workspace(place)).unwrap_or_default();
        resources.push(linked(app, Reader { powers, is_cli, asks_for_plan: includes.has("plan") }, placed, &timeline));
    }
    if includes.has("created_by") {
        included.add(accounts::api::users(app, each().filter_map(|run| run.starter_id)).await?);
    }
    if includes.has("configuration_version") {
        let found = configurations::by_ids(app, each().map(|run| run.configuration_id)).await?;
        configurations::api::include(&found, &includes.within("configuration_version"), &mut included);
    }
    if includes.has("workspace") {
        let none = Includes::default();
        included.add_all(Box::pin(workspaces::present::all(app, permit, request, &places, &none)).await?);
    }
    Ok(Presented { resources, included })
}

pub async fn include<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    runs: Vec<super::Run>,
    includes: &Includes,
    included: &mut Included,
) -> Result<()> {
    included.add_all(all(app, permit, request, runs.into_iter().map(Placed::from).collect(), includes).await?);
    Ok(())
}
