use std::collections::BTreeMap;

use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use sea_orm::EntityTrait;
use terrace_model::gates::{Level, Stage, TaskOutcome, Verdict};
use terrace_model::id::{CheckId, RunId, StageId};

use super::{Checked, Gate, check, policy_api, stage};
use crate::access::actions::{OverridePolicies, ReadCheck, ReadRun, ReadStage};
use crate::access::{Actor, Bearer, Powers};
use crate::jsonapi::*;
use crate::platform::client::Cli;
use crate::platform::db::Require;
use crate::runs::api::Decision;
use crate::runs::terminal::{self, Sign};
use crate::runs::{self, Run};
use crate::{App, Error, Result};

const INCLUDES: &[&str] = &["task_results", "policy_evaluations"];

pub(super) type Timestamps = BTreeMap<String, DateTime<Utc>>;

pub fn routes(api: &mut Routes) {
    api.get("/runs/{id}/task-stages", list, "Lists the stages at which a run has policies or run tasks");
    api.get("/task-stages/{id}", read, "Reads a stage").including(INCLUDES);
    api.post("/task-stages/{id}/actions/override", overrule, "Overrides failed policies. The comment is required");
    api.get("/task-results/{id}", result, "Reads what a run task said");
}

shape! {
    pub TaskStage is "task-stages" from (stage: &super::RunStage, powers: Powers) {
        stage: Stage = stage.stage,
        status: Verdict = stage.status,
        status_timestamps: Timestamps = timestamps(stage.status, stage.started_at, stage.updated_at),
        overridden_by: Option<String> = stage.overridden.as_ref().map(|done| done.by.clone()),
        override_reason: Option<String> = stage.overridden.as_ref().map(|done| done.reason.clone()),
        created_at: DateTime<Utc> = stage.created_at,
        updated_at: DateTime<Utc> = stage.updated_at,
        actions: OverrideActions = OverrideActions::of(stage.status),
        permissions: StagePermissions = StagePermissions::of(powers.may::<OverridePolicies>()),
    }

    pub OverrideActions from (status: Verdict) {
        is_overridable: bool = status == Verdict::AwaitingOverride,
    }

    pub StagePermissions from (may_override: bool) {
        can_override: bool = may_override,
        can_override_policy: bool = may_override,
        can_override_tasks: bool = false,
    }

    pub TaskResult is "task-results" from (check: &super::Check, outcomes: &Vec<TaskOutcome>) {
        status: Verdict = check.status,
        message: String = check.message,
        url: Option<String> = check.url,
        outcomes: Vec<TaskOutcome> = outcomes,
        stage: Stage = check.stage,
        task_id: Option<String> = check.task_id.map(|id| id.to_string()),
        task_name: String = check.name,
        workspace_task_id: Option<String> = check.attachment_id.map(|id| id.to_string()),
        workspace_task_enforcement_level: Level = check.level,
        status_timestamps: Timestamps = timestamps(check.status, check.started_at, check.updated_at),
        created_at: DateTime<Utc> = check.created_at,
        updated_at: DateTime<Utc> = check.updated_at,
    }
}

pub(super) fn timestamps(status: Verdict, started: Option<DateTime<Utc>>, updated: DateTime<Utc>) -> Timestamps {
    let end = (!status.is_open()).then(|| (format!("{status}-at").replace('_', "-"), updated));
    started.map(|at| ("running-at".to_owned(), at)).into_iter().chain(end).collect()
}

/// A CLI gets the stage after the plan as a policy check, which shows each violation and adds no delay.
fn is_shown(stage: Stage, is_cli: bool) -> bool {
    !is_cli || stage != Stage::PostPlan
}

pub fn stage_ids(run: &Run, is_cli: bool) -> impl Iterator<Item = StageId> {
    run.stages.iter().filter(move |&&at| is_shown(at, is_cli)).map(|&at| stage::id(run.id, at))
}

pub async fn stages_of(app: &App, run: &Run, powers: Powers, is_cli: bool) -> Result<Vec<Resource<TaskStage>>> {
    let gates = super::of_run(app, run).await?.0;
    Ok(gates.iter().filter(|gate| is_shown(gate.stage.stage, is_cli)).map(|gate| present(gate, powers)).collect())
}

fn tasks(gate: &Gate) -> impl Iterator<Item = &Checked> {
    gate.checks.iter().filter(|one| one.check.task_id.is_some())
}

fn present(gate: &Gate, powers: Powers) -> Resource<TaskStage> {
    let evaluation = policy_api::sets(gate).next().map(|_| gate.stage.id.evaluation());
    Resource::new(gate.stage.id, TaskStage::of(&gate.stage, powers))
        .with("run", "runs", gate.stage.run_id)
        .with_many("task-results", "task-results", tasks(gate).map(|one| one.check.id))
        .with_many("policy-evaluations", "policy-evaluations", evaluation.into_iter())
        .addressable()
}

pub fn present_result(Checked { check, findings }: &Checked) -> Resource<TaskResult> {
    Resource::new(check.id, TaskResult::of(check, &findings.outcomes)).addressable()
}

/// With its run, and what the actor may do there.
pub(super) async fn find(app: &App, actor: &Actor, id: StageId) -> Result<(Gate, Run, Powers)> {
    let permit = actor.permit::<ReadStage>(app, id).await?;
    let row = stage::Entity::find_by_id(id).require(app.db.reader()).await?;
    let run = runs::by_ids(app, [row.run_id]).await?.pop().ok_or(Error::NotFound)?;
    Ok((super::of_run(app, &run).await?.at(row.stage)?, run, permit.powers()))
}

pub(super) async fn override_at(app: &App, actor: &Actor, id: StageId, body: Body<Decision>) -> Result<(Gate, Powers)> {
    let (gate, run, _) = find(app, actor, id).await?;
    let (permit, reason) = (actor.permit(app, run.id).await?, body.read(app).await?.attributes.comment);
    if gate.stage.stage != Stage::PostPlan {
        return Err(Error::conflict("Only policies can be overridden, and they are in the stage after the plan."));
    }
    super::override_policies(app, permit, &reason.unwrap_or_default()).await?;
    find(app, actor, id).await.map(|(gate, _, powers)| (gate, powers))
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>, page: Paging) -> Result<List<TaskStage>> {
    let permit = actor.permit::<ReadRun>(&app, *id).await?;
    let run = runs::by_ids(&app, [*id]).await?.pop().ok_or(Error::NotFound)?;
    Ok(List::page(page.0.of(stages_of(&app, &run, permit.powers(), false).await?)))
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StageId>,
    query: Query,
    request: HttpRequest,
) -> Result<Document<TaskStage>> {
    let (gate, run, powers) = find(&app, &actor, *id).await?;
    if Cli::of(&request).is_some() {
        let sign = if gate.stage.stage == Stage::PreApply { Sign::AsksForApply } else { Sign::Alive };
        terminal::heard(&app, &actor, &run, sign).await?;
    }
    let (includes, mut included) = (query.includes(INCLUDES)?, Included::default());
    included.add(tasks(&gate).filter(|_| includes.has("task_results")).map(present_result));
    included.add(policy_api::evaluation(&gate).filter(|_| includes.has("policy_evaluations")));
    Ok(Document(present(&gate, powers), included))
}

async fn overrule(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StageId>,
    body: Body<Decision>,
) -> Result<Document<TaskStage>> {
    let (gate, powers) = override_at(&app, &actor, *id, body).await?;
    Ok(present(&gate, powers).document())
}

pub(super) async fn find_check(app: &App, actor: &Actor, id: CheckId) -> Result<Checked> {
    actor.permit::<ReadCheck>(app, id).await?;
    Checked::open(app, check::Entity::find_by_id(id).require(app.db.reader()).await?)
}

async fn result(app: Data<App>, Bearer(actor): Bearer, id: Path<CheckId>) -> Result<Document<TaskResult>> {
    let found = find_check(&app, &actor, *id).await?;
    found.check.task_id.map(|_| present_result(&found).document()).ok_or(Error::NotFound)
}
