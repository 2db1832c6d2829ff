//! The queue in summary: what waits, and what each organization has running.

use std::collections::HashMap;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use terrace_model::dispatch::{Lane, Load};
use terrace_model::id::OrganizationId;
use terrace_model::wire::JobKind;

use crate::Result;
use crate::jobs::{self, Column, Entity};
use crate::platform::db::is;

pub type Limits = HashMap<OrganizationId, u64>;

/// A repository has one checkout at a time.
fn offered() -> Select<Entity> {
    let has_its_turn = "jobs.repository_id IS NULL \
        OR NOT EXISTS (SELECT 1 FROM jobs older WHERE older.repository_id = jobs.repository_id AND older.id < jobs.id)";
    Entity::find().filter(Column::LeaseId.is_null()).filter(Expr::cust(has_its_turn))
}

/// With the limits of those of their organizations that have one.
pub async fn waiting(db: &impl ConnectionTrait, kinds: &[JobKind]) -> Result<(Vec<Lane>, Limits)> {
    use Column::*;
    let traits = [OrganizationId, PoolId, Kind, Priority, NeedsSandbox, PinnedWorkerId];
    let limit =
        Expr::cust("(SELECT concurrency_limit FROM organizations WHERE organizations.id = jobs.organization_id)");
    let counted = offered().filter(Kind.is_in(kinds.iter().copied())).select_only().columns(traits);
    let counted = traits.into_iter().fold(counted.exprs([Id.min(), Id.count(), limit]), QuerySelect::group_by);
    let (mut lanes, mut limits) = (Vec::new(), Limits::new());
    for row in counted.into_tuple::<(_, _, _, _, _, _, _, i64, Option<i32>)>().all(db).await? {
        let (organization, pool, kind, priority, needs_sandbox, pinned_to, oldest, length, limit) = row;
        lanes.push(Lane {
            organization,
            pool,
            kind,
            priority,
            needs_sandbox,
            pinned_to,
            oldest,
            length: length as u64,
        });
        limits.extend(limit.map(|limit| (organization, limit as u64)));
    }
    Ok((lanes, limits))
}

pub async fn load(db: &impl ConnectionTrait, limits: Limits) -> Result<Load> {
    let counted =
        jobs::running().select_only().columns([Column::OrganizationId, Column::Kind]).expr(Column::Id.count());
    let mut load = Load { limits, ..Load::default() };
    for (organization, kind, count) in
        counted.group_by(Column::OrganizationId).group_by(Column::Kind).into_tuple::<(_, _, i64)>().all(db).await?
    {
        load.add(organization, kind, count as u64);
    }
    Ok(load)
}

/// The oldest job of each pool and kind.
pub fn heads(lanes: &[Lane]) -> impl Iterator<Item = i64> {
    let mut oldest = HashMap::new();
    for lane in lanes {
        let id = oldest.entry((lane.pool, lane.kind)).or_insert(lane.oldest);
        *id = lane.oldest.min(*id);
    }
    oldest.into_values()
}

/// Oldest first.
pub(super) fn jobs_in(lane: &Lane) -> Select<Entity> {
    offered()
        .filter(Column::Kind.eq(lane.kind))
        .filter(Column::OrganizationId.eq(lane.organization))
        .filter(Column::Priority.eq(lane.priority))
        .filter(Column::NeedsSandbox.eq(lane.needs_sandbox))
        .filter(is(Column::PoolId, lane.pool))
        .filter(is(Column::PinnedWorkerId, lane.pinned_to))
        .order_by_asc(Column::Id)
}
