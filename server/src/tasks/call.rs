//! Asks a task's service about a run, in HCP Terraform's format, and gives up on one that does not answer.

use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde_json::{Value, json};
use terrace_model::gates::{Stage, Verdict};

use super::{Task, callback};
use crate::access::Actor;
use crate::access::actions::ReadRun;
use crate::gates::check::{Column, Entity};
use crate::gates::{self, Check};
use crate::jsonapi::BASE_PATH;
use crate::platform::db::now;
use crate::{App, Error, Result, repositories, runs};

const SIGNATURE: &str = "x-tfc-task-signature";
const MOST_ATTEMPTS: i32 = 5;
/// Longer than a request can take. If its server is lost, another calls after this.
const LEASE: Duration = Duration::from_secs(30);

/// Services know this token for a test, and answer without calling back.
pub(super) async fn probe(app: &App, task: &Task) -> Result<()> {
    let base = app.base_url_or(&task.base_url);
    let body = json!({
        "payload_version": 1,
        "stage": "test",
        "access_token": "test-token",
        "capabilities": {"outcomes": true},
        "is_speculative": false,
        "organization_name": "test-org",
        "run_id": "run-test",
        "run_app_url": base,
        "run_created_at": now(),
        "run_created_by": "test",
        "run_message": "Test run message",
        "task_result_id": "taskrs-test",
        "task_result_callback_url": format!("{base}{BASE_PATH}/task-results/taskrs-test/callback"),
        "task_result_enforcement_level": "test",
        "workspace_id": "ws-test",
        "workspace_name": "test-workspace",
        "workspace_app_url": base,
    });
    let reply = task.receiver(app)?.post(app, SIGNATURE, &body).await;
    let refusal = || Error::invalid("url", format!("The service at the url {} to a test request.", reply.in_words()));
    reply.is_success.then_some(()).ok_or_else(refusal)
}

pub async fn take(app: &App) -> Result<Option<Check>> {
    let due = || Entity::find().filter(Column::TaskId.is_not_null()).filter(Column::DueAt.lte(now()));
    while let Some(first) = due().order_by_asc(Column::DueAt).one(app.db.reader()).await? {
        let tx = app.db.begin().await?;
        if let Some(check) = tx.lock_all(due().filter(Column::Id.eq(first.id))).await?.pop() {
            let check = Check { due_at: Some(now() + LEASE), attempts: check.attempts + 1, ..check };
            tx.save(&check).await?;
            return tx.commit().await.map(|()| Some(check));
        }
    }
    Ok(None)
}

pub async fn call(app: &App, check: Check) -> Result<()> {
    let task =
        super::Entity::find().filter(super::Column::Id.is_in(check.task_id)).filter(super::Column::IsEnabled.eq(true));
    let reply = match task.one(app.db.reader()).await? {
        Some(task) => Some(task.receiver(app)?.post(app, SIGNATURE, &request(app, &task, &check).await?).await),
        None => None,
    };
    let note = |check: &mut Check| match &reply {
        None => (check.status, check.message) = (Verdict::Passed, "Skipped: the task is off, or deleted.".to_owned()),
        // It may have called back already.
        Some(reply) if reply.is_success || check.due_at.is_none() => check.due_at = None,
        Some(_) if check.attempts < MOST_ATTEMPTS => {
            check.due_at = Some(now() + Duration::from_secs(1 << check.attempts))
        }
        Some(reply) => {
            let message = format!("The service {} on the last of {MOST_ATTEMPTS} tries.", reply.in_words());
            (check.status, check.message) = (Verdict::Errored, message);
        }
    };
    gates::answer(app, check.run_id, &[check.id], note).await.map(drop)
}

async fn request(app: &App, task: &Task, check: &Check) -> Result<Value> {
    let permit = Actor::System.permit::<ReadRun>(app, check.run_id).await?;
    let runs::Listed { run, configuration, .. } = runs::read(app, &permit).await?;
    let (base, organization, workspace) =
        (app.base_url_or(&task.base_url), &permit.organization().name, permit.workspace());
    let remote = repositories::by_ids(app, &permit, workspace.repository_id).await?.into_values().next();
    let (commit, own) = (configuration.and_then(|one| one.git), format!("{base}{BASE_PATH}/task-results/{}", check.id));
    let mut body = json!({
        "payload_version": 1,
        "stage": check.stage,
        "access_token": callback::token(app, check.id),
        "capabilities": {"outcomes": true},
        "configuration_version_id": run.configuration_id,
        "configuration_version_download_url": format!("{own}/configuration"),
        "is_speculative": run.plan_only,
        "organization_name": organization,
        "run_id": run.id,
        "run_app_url": format!("{base}/app/runs/{}", run.id),
        "run_created_at": run.created_at,
        "run_created_by": run.starter_name.unwrap_or_default(),
        "run_message": run.message,
        "task_result_id": check.id,
        "task_result_callback_url": format!("{own}/callback"),
        "task_result_enforcement_level": check.level,
        "vcs_branch": commit.as_ref().map(|commit| &commit.branch),
        "vcs_commit_url": commit.as_ref().and_then(|commit| commit.url.as_ref()),
        "vcs_pull_request_url": commit.as_ref().and_then(|commit| commit.proposal.as_ref()).map(|pull| &pull.url),
        "vcs_repo_url": remote.map(|remote| remote.page().unwrap_or(remote.identifier)),
        "workspace_id": workspace.id,
        "workspace_name": workspace.name,
        "workspace_app_url": format!("{base}/app/{organization}/workspaces/{}", workspace.name),
        "workspace_working_directory": workspace.working_directory,
    });
    if check.stage != Stage::PrePlan {
        body["plan_json_api_url"] = format!("{own}/plan-json").into();
    }
    Ok(body)
}

pub async fn expire(app: &App) -> Result<()> {
    for check in Entity::find().filter(Column::Deadline.lte(now())).limit(500).all(app.db.reader()).await? {
        let give_up = |check: &mut Check| {
            if check.deadline.is_some_and(|at| at <= now()) {
                check.status = Verdict::Errored;
                check.message = "The task gave no result in time (--max-task-time).".to_owned();
            }
        };
        let ending = gates::answer(app, check.run_id, &[check.id], give_up).await;
        crate::background::report_one("ending", check.id, ending.map(drop));
    }
    Ok(())
}
