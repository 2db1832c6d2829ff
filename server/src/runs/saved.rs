//! Saved plans. They wait outside the queue for any length of time, so what they assumed must be checked again.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use terrace_model::id::WorkspaceId;
use terrace_model::lifecycle::{Event, Status};

use super::queue::Queue;
use super::{Column, Entity, Run};
use crate::platform::db::{Require, now};
use crate::{Error, Result, configurations, workspaces};

const DOUBTFUL: &str = "The plan is stale: an apply since then may have left resources out of the state.";

/// Oldest first.
pub(super) fn plans(workspace: WorkspaceId, statuses: &[Status]) -> Select<Entity> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(workspace)).filter(Column::SavePlan.eq(true));
    own.filter(Column::Status.is_in(statuses.iter().copied())).order_by_asc(Column::Number)
}

/// A lost apply may have made things without moving the state, so a hold ends them too.
pub(super) async fn expire(queue: &mut Queue<'_>, has_state_moved: bool) -> Result<()> {
    if !has_state_moved && !queue.workspace.held {
        return Ok(());
    }
    let begun = plans(
        queue.workspace.id,
        &[
            Status::Planning,
            Status::PostPlanRunning,
            Status::PostPlanAwaitingDecision,
            Status::PlannedAndSaved,
            Status::Confirmed,
        ],
    );
    for mut run in begun.all(queue.tx.db()).await? {
        if !queue.workspace.held {
            queue.expire_if_stale(&mut run).await?;
        } else if run.status == Status::Planning {
            run.cancel_requested_at.get_or_insert_with(now);
            queue.tx.save(&Run { reason: Some(DOUBTFUL.to_owned()), ..run }).await?;
        } else {
            queue.end(&mut run, Event::GoStale, DOUBTFUL).await?;
        }
    }
    Ok(())
}

/// Refuses a plan that the workspace's present settings would not let anyone make.
pub(super) async fn recheck(queue: &Queue<'_>, run: &Run) -> Result<()> {
    workspaces::refuse_if_local(queue.tx.db(), &queue.workspace).await?;
    let configuration = configurations::entity::Entity::find_by_id(run.configuration_id).require(queue.tx.db()).await?;
    if run.options.destroy && !queue.workspace.allow_destroy {
        Err(Error::conflict("This workspace no longer allows destroy plans. That is in its settings."))
    } else if queue.workspace.repository_id.is_some() && configuration.git.is_none() {
        Err(Error::conflict("The workspace now follows a repository, and this plan is of uploaded files."))
    } else {
        Ok(())
    }
}
