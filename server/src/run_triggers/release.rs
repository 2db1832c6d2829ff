//! Starts the runs that triggers ask for. A workspace waits until no triggered run upstream of it is due or under way,
//! so the last workspace of a diamond runs once.

use std::collections::HashSet;

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QuerySelect};
use terrace_model::id::OrganizationId;
use terrace_model::lifecycle::Status;
use terrace_model::plan::Summary;
use terrace_model::wire::Artifact;

use super::{Column, Entity, RunTrigger};
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run};
use crate::{App, Result, organizations, workspaces};

/// Passes a run's end on. Safe to repeat.
pub async fn after(app: &App, run: &Run) -> Result<()> {
    let ends =
        Condition::any().add(Column::SourceId.eq(run.workspace_id)).add(Column::WorkspaceId.eq(run.workspace_id));
    let concerned = Entity::find().filter(ends);
    if concerned.clone().one(app.db.reader()).await?.is_none() {
        return Ok(());
    }
    let is_applied = run.status == Status::Applied;
    let summary = if is_applied { runs::document::<Summary>(app, run.id, Artifact::Summary).await? } else { None };
    // If the plan cannot be read, they may have.
    let has_new_outputs = summary.is_none_or(|summary| !summary.outputs.is_empty() || summary.unread.is_some());
    let tx = app.db.begin().await?;
    organizations::lock(&tx, run.organization_id).await?;
    for trigger in concerned.all(tx.db()).await? {
        let is_news = trigger.source_id == run.workspace_id
            && trigger.source_run_id != Some(run.id)
            && trigger.created_at <= run.updated_at;
        if is_applied && is_news && (has_new_outputs || !trigger.needs_new_outputs && run.options.edit.is_none()) {
            tx.save(&RunTrigger { is_due: true, source_run_id: Some(run.id), ..trigger }).await?;
        } else if trigger.started_run_id == Some(run.id) {
            tx.save(&RunTrigger { started_run_id: None, ..trigger }).await?;
        }
    }
    tx.commit().await?;
    release_all(app, run.organization_id).await
}

/// For those whose obstacle was deleted, or whose server was lost.
pub async fn sweep(app: &App) -> Result<()> {
    let waiting = Entity::find().filter(Column::IsDue.eq(true)).select_only().column(Column::OrganizationId).distinct();
    for organization in waiting.into_tuple().all(app.db.reader()).await? {
        crate::background::report_one(
            "releasing the run triggers of",
            organization,
            release_all(app, organization).await,
        );
    }
    Ok(())
}

async fn release_all(app: &App, organization: OrganizationId) -> Result<()> {
    while release_one(app, organization).await? {}
    Ok(())
}

async fn release_one(app: &App, organization: OrganizationId) -> Result<bool> {
    let tx = app.db.begin().await?;
    organizations::lock(&tx, organization).await?;
    let all = super::within(organization).all(tx.db()).await?;
    let busy: HashSet<_> =
        all.iter().filter(|one| one.is_due || one.started_run_id.is_some()).map(|one| one.workspace_id).collect();
    let chain = super::chain(&all);
    let is_free = |one: &&RunTrigger| one.is_due && chain.way_from(|at| busy.contains(&at), one.workspace_id).is_none();
    let Some(workspace) = all.iter().find(is_free).map(|one| one.workspace_id) else { return Ok(false) };
    let own = Vec::from_iter(all.into_iter().filter(|one| one.workspace_id == workspace));
    let mut queue = Queue::within(app, tx, workspace).await?;
    let started = start(&mut queue, &own).await?;
    for trigger in own.into_iter().filter(|one| one.is_due) {
        let started_run_id = started.as_ref().map(|run| run.id).ok().or(trigger.started_run_id);
        queue
            .tx
            .save(&RunTrigger { is_due: false, started_run_id, problem: started.as_ref().err().cloned(), ..trigger })
            .await?;
    }
    queue.commit().await.map(|_| true)
}

async fn start(queue: &mut Queue<'_>, triggers: &[RunTrigger]) -> Result<Result<Run, String>> {
    // One that has not begun to plan will see these applies too.
    for id in triggers.iter().filter_map(|one| one.started_run_id) {
        let earlier = queue.run(id).await?;
        if matches!(earlier.status, Status::Fetching | Status::Pending) {
            return Ok(Ok(earlier));
        }
    }
    let sources =
        workspaces::entity::Column::Id.is_in(triggers.iter().filter(|one| one.is_due).map(|one| one.source_id));
    let mut names = Vec::from_iter(
        workspaces::entity::Entity::find().filter(sources).all(queue.tx.db()).await?.into_iter().map(|one| one.name),
    );
    names.sort();
    let (message, auto_apply) =
        (format!("Triggered by {}", names.join(", ")), Some(queue.workspace.auto_applies_triggered));
    runs::start::unattended(queue, NewRun { message, auto_apply, ..Origin::Trigger.into() }).await
}
