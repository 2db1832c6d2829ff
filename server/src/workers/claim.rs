//! Hands a waiting job to a worker.

use std::time::Duration;

use sea_orm::sea_query::{Expr, LockBehavior, LockType};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use terrace_model::id::LeaseId;
use terrace_model::wire::{Claim, JobKind};
use tokio::time::Instant;

use super::presence;
use crate::jobs::{self, Column, Entity, Job};
use crate::platform::bus::Topic;
use crate::platform::db::now;
use crate::{App, Result};

const HOLD: Duration = Duration::from_secs(20);
/// Finds jobs that the bus did not announce.
const LOOK_EVERY: Duration = Duration::from_secs(2);

/// Waits a while for a job. A repeated claim finds the job that the first one got.
pub async fn claim(app: &App, lease: LeaseId, claim: &Claim) -> Result<Option<JobKind>> {
    presence::note(app, claim).await?;
    let (mut arrivals, deadline) = (app.db.bus.subscribe(Topic::Jobs), Instant::now() + HOLD);
    if let Some(job) = jobs::leased(lease).one(app.db.reader()).await? {
        return Ok(Some(job.kind));
    }
    while Instant::now() < deadline && !app.closing.is_cancelled() {
        if offered(claim).one(app.db.reader()).await?.is_some() {
            let tx = app.db.begin().await?;
            let first = offered(claim).lock_with_behavior(LockType::NoKeyUpdate, LockBehavior::SkipLocked);
            if let Some(job) = first.one(tx.db()).await? {
                let (kind, lease_expires_at) = (job.kind, Some(now() + app.settings.lease));
                tx.save(&Job { lease_id: Some(lease), worker_id: Some(claim.worker), lease_expires_at, ..job }).await?;
                tx.commit().await?;
                return Ok(Some(kind));
            }
        }
        app.closing.run_until_cancelled(arrivals.wait(LOOK_EVERY)).await;
    }
    Ok(None)
}

/// By priority, then for the organization with the fewest jobs running, then oldest first.
fn offered(claim: &Claim) -> Select<Entity> {
    let first_for_its_repository =
        "NOT EXISTS (SELECT 1 FROM jobs older WHERE older.repository_id = jobs.repository_id AND older.id < jobs.id)";
    let running_for_its_organization = "(SELECT count(*) FROM jobs busy WHERE busy.organization_id = jobs.organization_id \
        AND busy.lease_id IS NOT NULL AND busy.lease_expires_at IS NOT NULL)";
    Entity::find()
        .filter(Column::LeaseId.is_null())
        .filter(Column::Kind.is_in(claim.kinds.iter().copied()))
        .filter(Column::NeedsSandbox.is_in([false, claim.sandboxed]))
        .filter(Condition::any().add(Column::PinnedWorkerId.is_null()).add(Column::PinnedWorkerId.eq(claim.worker)))
        .filter(Expr::cust(first_for_its_repository))
        .order_by_asc(Column::Priority)
        .order_by_asc(Expr::cust(running_for_its_organization))
        .order_by_asc(Column::Id)
}
