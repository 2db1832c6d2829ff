//! What a person can do to a run: confirm, discard, cancel and force-cancel.

use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::lifecycle::{self, Event, Status};
use terrace_model::names;

use super::queue::Queue;
use super::{Run, timeline};
use crate::access::Permit;
use crate::access::actions::{CancelRun, ConfirmRun, DiscardRun, ForceCancelRun};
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

    /// A cancel gets time to work first, because only a cancel lets the engine save.
    pub fn force_cancel_at(&self, app: &App) -> Option<DateTime<Utc>> {
        let requested = self.cancel_requested_at.filter(|_| self.status.is_executing())?;
        Some(requested + app.settings.force_cancel_after)
    }

    pub fn is_force_cancelable(&self, app: &App) -> bool {
        self.force_cancel_at(app).is_some_and(|at| at <= now())
    }
}

pub async fn confirm(app: &App, permit: Permit<ConfirmRun>, comment: &str) -> Result<()> {
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let mut run = queue.run(permit.target()).await?;
    queue.workspace.restored = false;
    let confirmed = queue.transition(&mut run, Event::Confirm, permit.actor(), note(comment)?).await;
    confirmed.map_err(|error| match (error, run.reason) {
        (Error::Conflict(refusal), Some(reason)) => Error::Conflict(format!("{refusal} {reason}")),
        (other, _) => other,
    })?;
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
    let (mut run, comment) = (queue.run(permit.target()).await?, note(comment)?);
    if !run.status.is_executing() {
        run.reason = Some(format!("{} canceled the run.", permit.actor().name()));
        queue.transition(&mut run, Event::Stop, permit.actor(), comment).await?;
    } else if run.cancel_requested_at.is_none() {
        run.cancel_requested_at = Some(now());
        queue.tx.save(&run).await?;
        let request = comment.map_or("Asked to cancel.".to_owned(), |comment| format!("Asked to cancel: {comment}"));
        timeline::record(&queue.tx, run.id, None, permit.actor(), Some(request)).await?;
        audit::record(&queue.tx, &permit, json!({})).await?;
    }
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

fn note(comment: &str) -> Result<Option<String>> {
    Ok(Some(names::paragraph("comment", comment, 2000)?).filter(|comment| !comment.is_empty()))
}
