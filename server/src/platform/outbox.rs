//! What must follow from a change. An event commits with its change and is handled at least once.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use sea_orm::sea_query::{Expr, InsertStatement, LockBehavior, LockType};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::{Deserialize, Serialize};
use terrace_model::id::RunId;
use terrace_model::lifecycle::Status;
use tracing::Instrument;

use self::entity::{Column, Entity, Model};
use super::Json;
use super::bus::Topic;
use super::db::{Tx, appending, now};
use crate::{App, Result};

/// How long a taken event is left to its handler before it is offered again.
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// After the first failure. It doubles with each further one, up to [`RETRY_AFTER`].
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const RUNS_AT_ONCE: usize = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    /// Not sent for the statuses in which a run only waits for a worker or plans, from which nothing follows.
    RunChanged { run: RunId, status: Status },
    /// A job that outlived its run's end is over too.
    RunSettled { run: RunId },
    /// A rollback's turn has come. The server plans it itself.
    RollbackDue { run: RunId },
    /// A notification may want to hear of it.
    Notable { run: RunId, step: crate::notifications::events::Step },
}

impl Event {
    pub fn run(&self) -> RunId {
        let (Self::RunChanged { run, .. }
        | Self::RunSettled { run }
        | Self::RollbackDue { run }
        | Self::Notable { run, .. }) = *self;
        run
    }
}

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "outbox")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub event: crate::platform::Json<super::Event>,
        pub created_at: DateTimeUtc,
        pub attempts: i32,
        pub due_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub async fn push(tx: &Tx, event: Event) -> Result<()> {
    tx.append_all(pushing(tx, event), []).await
}

/// For writing it together with other rows.
pub fn pushing(tx: &Tx, event: Event) -> InsertStatement {
    tx.notify(Topic::Outbox);
    appending(&Model { id: 0, event: Json(event), created_at: now(), attempts: 0, due_at: now() })
}

/// Hands each due event to `handle`, in order within a run, and keeps those that fail for another try.
pub async fn deliver<F: Future<Output = Result<()>>>(app: &App, handle: impl Fn(Event) -> F) -> Result<()> {
    let due = || Entity::find().filter(Column::DueAt.lte(now())).order_by_asc(Column::Id).limit(100);
    while due().one(app.db.reader()).await?.is_some() {
        let tx = app.db.begin().await?;
        let rows = due().lock_with_behavior(LockType::Update, LockBehavior::SkipLocked).all(tx.db()).await?;
        // Another server has them.
        if rows.is_empty() {
            break;
        }
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(now() + RETRY_AFTER))
            .col_expr(Column::Attempts, sea_orm::ExprTrait::add(Expr::col(Column::Attempts), 1))
            .filter(Column::Id.is_in(rows.iter().map(|row| row.id)))
            .exec(tx.db())
            .await?;
        tx.commit().await?;

        let (taken, mut by_run) = (Vec::from_iter(rows.iter().map(|row| row.id)), HashMap::<_, Vec<_>>::new());
        rows.into_iter().for_each(|row| by_run.entry(row.event.run()).or_default().push(row));
        let attend = |(run, rows)| failures(rows, &handle).instrument(tracing::info_span!("event", run_id = %run));
        let failed: Vec<_> = stream::iter(by_run).map(attend).buffer_unordered(RUNS_AT_ONCE).concat().await;
        let tx = app.db.begin().await?;
        for row in &failed {
            let due_at = Expr::value(now() + (FIRST_PAUSE * (1 << row.attempts.min(8))).min(RETRY_AFTER));
            Entity::update_many().col_expr(Column::DueAt, due_at).filter(Column::Id.eq(row.id)).exec(tx.db()).await?;
        }
        let handled = taken.into_iter().filter(|&id| failed.iter().all(|row| row.id != id));
        Entity::delete_many().filter(Column::Id.is_in(handled)).exec(tx.db()).await?;
        tx.commit().await?;
    }
    Ok(())
}

async fn failures<F: Future<Output = Result<()>>>(rows: Vec<Model>, handle: &impl Fn(Event) -> F) -> Vec<Model> {
    let mut failed = Vec::new();
    for row in rows {
        if let Err(error) = handle(row.event.0.clone()).await {
            tracing::error!(attempts = row.attempts + 1, "{:?}: {:#}", row.event.0, error.into_cause());
            failed.push(row);
        }
    }
    failed
}
