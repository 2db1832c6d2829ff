//! What a person can do to a run: confirm, discard, cancel, force-cancel, or let it go first.

use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::lifecycle::{self, Event, Status};
use terrace_model::names;

use super::queue::{self, Queue};
use super::{Column, Run, saved, timeline};
use crate::access::actions::{CancelRun, ConfirmRun, DiscardRun, ForceCancelRun, ForceExecuteRun};
use crate::access::{Action, Actor, Permit};
use crate::platform::db::now;
use crate::{App, Error, Result, audit, jobs};

impl Run {
    pub fn is_confirmable(&self) -> bool {
        self.progress().allows(Event::Confirm)
    }

    pub fn is_discardable(&self) -> bool {
        self.progress().allows(Event::Discard)
    }

    pub fn is_cancelable(&self) -> bool {
        self.progress().allows(Event::Stop) && self.cancel_requested_at.is_none()
    }

    pub fn is_force_executable(&self) -> bool {
        self.status == Status::Pending
    }

    /// A cancel gets time to work first, because only a cancel lets the engine save.
    pub fn force_cancel_at(&self, app: &App) -> Option<DateTime<Utc>> {
        Some(self.cancel_requested_at? + app.settings.force_cancel_after)
    }

    pub fn is_force_cancelable(&self, app: &App) -> bool {
        self.status.is_executing() && self.force_cancel_at(app).is_some_and(|at| at <= now())
    }
}

pub async fn confirm(app: &App, permit: Permit<ConfirmRun>, comment: &str) -> Result<()> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let mut run = queue.run(permit.target()).await?;
    if run.status == Status::PlannedAndSaved {
        saved::recheck(&queue, &run).await?;
    }
    queue.workspace.restored = false;
    let confirmed = queue.transition(&mut run, Event::Confirm, permit.actor(), note(comment)?).await;
    confirmed.map_err(|error| match (error, &run.reason) {
        (Error::Conflict(refusal), Some(reason)) => Error::Conflict(format!("{refusal} {reason}")),
        (other, _) => other,
    })?;
    queue.count_approvals(&mut run).await?;
    queue.commit().await.map(drop)
}

pub async fn discard(app: &App, permit: Permit<DiscardRun>, comment: &str) -> Result<()> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let mut run = queue.run(permit.target()).await?;
    queue.transition(&mut run, Event::Discard, permit.actor(), note(comment)?).await?;
    queue.commit().await.map(drop)
}

/// Ends a waiting run at once. A running one ends when its engine has stopped and saved.
pub async fn cancel(app: &App, permit: Permit<CancelRun>, comment: &str) -> Result<()> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let run = queue.run(permit.target()).await?;
    stop(&mut queue, run, permit.actor(), note(comment)?).await?;
    queue.commit().await.map(drop)
}

async fn stop(queue: &mut Queue<'_>, mut run: Run, actor: &Actor, comment: Option<String>) -> Result<()> {
    let is_repeat = run.cancel_requested_at.replace(now()).is_some();
    if !run.status.is_executing() {
        run.reason = Some(format!("{} canceled the run.", actor.name()));
        queue.transition(&mut run, Event::Stop, actor, comment).await?;
    } else if !is_repeat {
        queue.tx.save(&run).await?;
        let request = comment.map_or("Asked to cancel.".to_owned(), |comment| format!("Asked to cancel: {comment}"));
        timeline::record(&queue.tx, run.id, None, actor, Some(request)).await?;
        audit::record_event(&queue.tx, actor, Some(run.organization_id), CancelRun::NAME, run.id, json!({})).await?;
    }
    Ok(())
}

/// Ends the runs that are ahead of this one. It never interrupts an apply, and takes no person's lock.
pub async fn force_execute(app: &App, permit: Permit<ForceExecuteRun>) -> Result<()> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let run = queue.run(permit.target()).await?;
    if !run.is_force_executable() {
        return Err(Error::conflict("Only a pending run can be moved to the front."));
    }
    let mut ahead = queue::in_line(run.workspace_id).filter(Column::Number.lt(run.number)).all(queue.tx.db()).await?;
    if let Some(id) = queue.workspace.active_run_id {
        ahead.push(queue.run(id).await?);
    }
    for mut earlier in ahead {
        if earlier.status == Status::Applying || queue.workspace.is_held_by(earlier.id) {
            return Err(Error::conflict(format!(
                "Run #{} has begun to apply, and is not ended this way.",
                earlier.number
            )));
        } else if earlier.is_discardable() {
            earlier.reason = Some(format!("{} moved run #{} ahead of this one.", permit.actor().name(), run.number));
            queue.transition(&mut earlier, Event::Discard, permit.actor(), None).await?;
        } else {
            stop(&mut queue, earlier, permit.actor(), None).await?;
        }
    }
    audit::record(&queue.tx, &permit, json!({})).await?;
    queue.commit().await.map(drop)
}

/// Kills the engine, whether or not it has saved.
pub async fn force_cancel(app: &App, permit: Permit<ForceCancelRun>, comment: &str) -> Result<()> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let mut run = queue.run(permit.target()).await?;
    lifecycle::next(run.progress(), Event::Stop)?;
    if !run.is_force_cancelable(app) {
        let wait = app.settings.force_cancel_after.as_secs();
        return Err(Error::conflict(format!("Cancel the run first. It can be forced {wait} s after that.")));
    }
    let killing = jobs::Entity::update_many().col_expr(jobs::Column::Killed, Expr::value(true));
    killing.filter(jobs::Column::RunId.eq(run.id)).exec(queue.tx.db()).await?;
    if run.status == Status::Applying {
        queue.hold(&mut run);
    }
    run.reason = Some(format!("{} force-canceled the run, which kills its engine.", permit.actor().name()));
    queue.transition(&mut run, Event::Stop, permit.actor(), note(comment)?).await?;
    audit::record(&queue.tx, &permit, json!({})).await?;
    queue.commit().await.map(drop)
}

pub(super) fn note(comment: &str) -> Result<Option<String>> {
    Ok(Some(names::paragraph("comment", comment, 2000)?).filter(|comment| !comment.is_empty()))
}
