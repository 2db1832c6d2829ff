//! Which workers are connected. Signs of life are gathered in memory, and written down together.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chrono::{DateTime, Utc};
pub use entity::Model as Worker;
use sea_orm::sea_query::{Expr, LockBehavior, LockType};
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use terrace_model::id::{PoolId, WorkerId};
use terrace_model::names;
use terrace_model::wire::Claim;

use self::entity::{Column, Entity};
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, is, now};
use crate::{App, Result, jobs, pools};

pub const NOTED_EVERY: Duration = Duration::from_secs(5);
/// A worker always holds a claim or renews a lease, and neither is silent for more than 20 s.
const ONLINE_FOR: Duration = Duration::from_secs(45);
/// Shorter than [`ONLINE_FOR`], so that a worker whose row may have been deleted is written down again.
const REMEMBERED_FOR: Duration = Duration::from_secs(30);
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

pub mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{PoolId, WorkerId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "workers")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: WorkerId,
        /// With one, it is an agent.
        pub pool_id: Option<PoolId>,
        pub name: String,
        pub version: String,
        pub address: Option<String>,
        pub sandboxed: bool,
        pub run_slots: i32,
        pub checkout_slots: i32,
        pub seen_at: DateTimeUtc,
        pub exited_at: Option<DateTimeUtc>,
    }

    crate::plain_entity!();
}

pub struct Presence {
    /// Those that have a row, by the life of the worker that it describes.
    known: moka::sync::Cache<(WorkerId, u32), ()>,
    /// Since when, and from whom.
    heard: Mutex<(DateTime<Utc>, HashSet<WorkerId>)>,
}

impl Default for Presence {
    fn default() -> Self {
        let known = moka::sync::Cache::builder().max_capacity(100_000).time_to_idle(REMEMBERED_FOR).build();
        Self { known, heard: Mutex::new((now(), HashSet::new())) }
    }
}

impl Presence {
    pub(super) fn hear(&self, workers: impl IntoIterator<Item = WorkerId>) {
        self.heard().1.extend(workers);
    }

    fn heard(&self) -> MutexGuard<'_, (DateTime<Utc>, HashSet<WorkerId>)> {
        self.heard.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Worker {
    pub fn has_exited(&self) -> bool {
        self.exited_at.is_some_and(|at| at >= self.seen_at)
    }

    pub fn is_online(&self) -> bool {
        !self.has_exited() && self.seen_at > now() - ONLINE_FOR
    }
}

pub fn in_pool(pool: Option<PoolId>) -> Select<Entity> {
    Entity::find().filter(is(Column::PoolId, pool))
}

pub fn is_online() -> Condition {
    let came_back = Expr::cust("exited_at < seen_at");
    let stays = Condition::any().add(Column::ExitedAt.is_null()).add(came_back);
    Condition::all().add(Column::SeenAt.gt(now() - ONLINE_FOR)).add(stays)
}

pub async fn count_online(db: &impl ConnectionTrait) -> Result<Vec<(Option<PoolId>, i64)>> {
    let online = Entity::find().filter(is_online()).select_only().column(Column::PoolId);
    Ok(online.expr(Column::Id.count()).group_by(Column::PoolId).into_tuple().all(db).await?)
}

pub(super) async fn note(app: &App, claim: &Claim, pool_id: Option<PoolId>, from: Option<IpAddr>) -> Result<()> {
    app.presence.hear([claim.worker]);
    if app.presence.known.get(&(claim.worker, claim.life)).is_some() {
        return Ok(());
    }
    let worker = Worker {
        id: claim.worker,
        pool_id,
        name: names::line("name", &claim.name, 255)?,
        version: names::line("version", &claim.version, 100)?,
        address: from.map(|address| address.to_string()),
        sandboxed: claim.sandboxed,
        run_slots: claim.run_slots.into(),
        checkout_slots: claim.checkout_slots.into(),
        seen_at: now(),
        exited_at: None,
    };
    let tx = app.db.begin().await?;
    tx.put(&[worker]).await?;
    announce(&tx, pool_id).await?;
    tx.commit().await.map(|()| app.presence.known.insert((claim.worker, claim.life), ()))
}

pub(super) async fn note_exit(app: &App, worker: WorkerId, pool: Option<PoolId>) -> Result<()> {
    let (tx, exiting) = (app.db.begin().await?, Entity::update_many().col_expr(Column::ExitedAt, Expr::value(now())));
    exiting.filter(Column::Id.eq(worker)).filter(is(Column::PoolId, pool)).exec(tx.db()).await?;
    announce(&tx, pool).await?;
    tx.commit().await
}

async fn announce(tx: &Tx, pool: Option<PoolId>) -> Result<()> {
    let Some(id) = pool else { return Ok(()) };
    if let Some(pool) = pools::entity::Entity::find_by_id(id).one(tx.db()).await? {
        tx.notify(Topic::Organization(pool.organization_id));
    }
    Ok(())
}

/// Each is dated to the start of the period, so that a sign from before a worker's exit never seems to follow it.
pub async fn write_down(app: &App) -> Result<()> {
    let (since, heard) = std::mem::replace(&mut *app.presence.heard(), (now(), HashSet::new()));
    for some in Vec::from_iter(heard).chunks(5000) {
        let behind = Entity::find().select_only().column(Column::Id).filter(Column::SeenAt.lt(since));
        // Another server may be writing the same rows in another order.
        let free = behind
            .filter(Column::Id.is_in(some.iter().copied()))
            .lock_with_behavior(LockType::NoKeyUpdate, LockBehavior::SkipLocked);
        let (tx, noting) = (app.db.begin().await?, Entity::update_many().col_expr(Column::SeenAt, Expr::value(since)));
        noting.filter(Column::Id.in_subquery(free.into_query())).exec(tx.db()).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// With a pod for each job, every job leaves a row.
pub async fn forget_long_gone(app: &App) -> Result<()> {
    let holders = jobs::Entity::find().select_only().column(jobs::Column::WorkerId);
    let holders = holders.filter(jobs::Column::WorkerId.is_not_null()).into_query();
    let (tx, gone) = (app.db.begin().await?, Entity::delete_many().filter(Column::SeenAt.lt(now() - KEPT_FOR)));
    gone.filter(Column::Id.not_in_subquery(holders)).exec(tx.db()).await?;
    tx.commit().await
}
