//! Renewing leases, and giving up on those that were not renewed.

use std::time::Duration;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::wire::Directive;
use tokio::time::Instant;

use super::{Held, Leased, report};
use crate::jobs::{Column, Entity, Job};
use crate::platform::bus::Topic;
use crate::platform::db::{Require, now};
use crate::platform::outbox;
use crate::{App, Error, Result, runs, workspaces};

const LONGEST_HOLD: Duration = Duration::from_secs(20);
/// How long the worker of a lost apply may still deliver its log and state.
const LATE_DELIVERY: Duration = Duration::from_secs(30 * 24 * 3600);

/// Extends the lease, then holds the request until there is a new directive or it is time to renew again.
pub(super) async fn renew(app: &App, Held { lease, job }: Held, seen: Directive) -> Result<Directive> {
    let length = app.settings.lease;
    // Counted from before the write, or a busy database would hold the answer past the worker's patience.
    let deadline = Instant::now() + (length / 4).min(LONGEST_HOLD);
    app.presence.hear(job.worker_id);
    if job.lease_expires_at.is_some_and(|expiry| expiry < now() + length * 7 / 8) {
        let tx = app.db.begin().await?;
        let extend = Entity::update_many().col_expr(Column::LeaseExpiresAt, Expr::value(now() + length));
        extend.filter(Column::LeaseId.eq(lease)).filter(Column::LeaseExpiresAt.is_not_null()).exec(tx.db()).await?;
        tx.commit().await?;
    }
    let Some(workspace) = job.workspace_id else {
        // A checkout is never told anything.
        app.closing.run_until_cancelled(tokio::time::sleep_until(deadline)).await;
        return Ok(Directive::Continue);
    };
    let mut changes = app.db.bus.subscribe(Topic::Workspace(workspace));
    loop {
        let directive = directive(app, &super::find(app, lease).await?).await?;
        let remaining = deadline.saturating_duration_since(Instant::now());
        if directive > seen || app.closing.run_until_cancelled(changes.wait(remaining)).await != Some(true) {
            return Ok(directive);
        }
    }
}

async fn directive(app: &App, job: &Job) -> Result<Directive> {
    let Some((workspace, run, _)) = job.run() else { return Ok(Directive::Continue) };
    if job.killed {
        return Ok(Directive::Kill);
    }
    let mut must_stop =
        runs::entity::Entity::find_by_id(run).require(app.db.reader()).await?.cancel_requested_at.is_some();
    if job.is_lost() {
        // Once the workspace is released, another apply may be running.
        must_stop |= !workspaces::entity::Entity::find_by_id(workspace).require(app.db.reader()).await?.is_held_by(run);
    }
    Ok(if must_stop { Directive::Interrupt } else { Directive::Continue })
}

/// No lease expires until the server has been healthy for a whole one, since no worker could renew meanwhile.
pub async fn expire(app: &App) -> Result<()> {
    let expired = Entity::find().filter(Column::LeaseExpiresAt.lt(now())).all(app.db.reader()).await?;
    for job in expired {
        if app.healthy_for() < app.settings.lease {
            break;
        }
        match give_up(app, &job).await {
            Ok(true) => {
                app.metrics.lease_lost(job.kind);
                let [run_id, worker] = [job.run_id.map(|id| id.to_string()), job.worker_id.map(|id| id.to_string())];
                tracing::warn!(run_id, worker, "the lease of a {} job expired", job.kind);
            }
            Ok(false) | Err(Error::LeaseLost) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Says whether it did: the lease may have been renewed, or another server may have been quicker.
async fn give_up(app: &App, job: &Job) -> Result<bool> {
    if let (None, Some(lease)) = (job.run(), job.lease_id) {
        return report::lose_checkout(app, job, lease).await.map(|()| true);
    }
    let mut leased = Leased::lock(app, job).await?;
    let has_expired = leased.job.lease_expires_at.is_some_and(|expiry| expiry < now());
    if has_expired {
        leased.lose().await?;
    }
    leased.queue.commit().await.map(|_| has_expired)
}

pub async fn forget_long_lost(app: &App) -> Result<()> {
    let old =
        Entity::find().filter(Column::LeaseExpiresAt.is_null()).filter(Column::StartedAt.lt(now() - LATE_DELIVERY));
    for job in old.all(app.db.reader()).await? {
        let Leased { queue, job, run, .. } = match Leased::lock(app, &job).await {
            Err(Error::LeaseLost) => continue,
            locked => locked?,
        };
        job.remove(&queue.tx).await?;
        outbox::push(&queue.tx, outbox::Event::RunSettled { run: run.id }).await?;
        queue.commit().await?;
    }
    Ok(())
}
