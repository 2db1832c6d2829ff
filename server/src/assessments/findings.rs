//! What follows from an assessment's end: the workspace's health, the news in it, and the end of older assessments.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::health::Findings;
use terrace_model::lifecycle::Status;
use terrace_model::plan::Summary;
use terrace_model::wire::Artifact;

use super::{Entity, Health};
use crate::notifications::events;
use crate::platform::db::Tx;
use crate::platform::{Json, blobs};
use crate::runs::entity::{Column, Entity as Runs};
use crate::runs::queue::Queue;
use crate::runs::{self, Run};
use crate::{App, Result, jobs};

/// Safe to repeat.
pub async fn accept(app: &App, run: &Run) -> Result<()> {
    let earlier = Entity::find_by_id(run.workspace_id).one(app.db.reader()).await?;
    // One that no worker began was called off, and says nothing of the workspace.
    if run.status == Status::Canceled
        || run.setup.is_none()
        || earlier.as_ref().is_some_and(|health| health.assessed_at >= run.updated_at)
    {
        return Ok(());
    }
    let summary = runs::document::<Summary>(app, run.id, Artifact::Summary)
        .await?
        .filter(|_| run.status == Status::PlannedAndFinished);
    let assessed =
        summary.as_ref().ok_or_else(|| run.reason.clone().unwrap_or_else(|| "Its plan could not be read.".to_owned()));
    let findings =
        earlier.as_ref().map_or(&Findings::default(), |health| &health.findings).after(assessed, run.updated_at);
    let latest = Health {
        workspace_id: run.workspace_id,
        organization_id: run.organization_id,
        run_id: run.id,
        plan_run_id: summary.map(|_| run.id).or(earlier.as_ref().and_then(|health| health.plan_run_id)),
        is_well: findings.is_well(),
        findings: Json(findings),
        assessed_at: run.updated_at,
    };
    let news = events::of_assessment(app, run.workspace_id, earlier.as_ref(), &latest).await?;

    let mut queue = Queue::open(app, run.workspace_id).await?;
    let has_moved = run.setup.as_ref().is_some_and(|setup| setup.state != queue.workspace.state_id);
    // What an apply did meanwhile would pass for drift.
    if has_moved || super::is_in_flux(&queue.tx, &queue.workspace).await? {
        super::start(&mut queue).await.map(drop)?;
    } else {
        queue.tx.put(std::slice::from_ref(&latest)).await?;
        news.post(app, &queue.tx).await?;
        forget_before(&queue.tx, run, &latest).await?;
    }
    queue.close_as_is().await?.0.commit().await
}

/// Numbers fall as time goes on.
async fn forget_before(tx: &Tx, run: &Run, latest: &Health) -> Result<()> {
    let older = super::of_workspace(run.workspace_id).filter(Column::Number.gt(run.number));
    for old in older.filter(Column::Id.is_not_in(latest.plan_run_id)).all(tx.db()).await? {
        if old.status.is_final() && jobs::of_run(old.id).one(tx.db()).await?.is_none() {
            blobs::release_owned(tx, old.id).await?;
            Runs::delete_by_id(old.id).exec(tx.db()).await?;
        }
    }
    Ok(())
}
