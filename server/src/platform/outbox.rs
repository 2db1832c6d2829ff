//! What must follow from a change. An event commits with its change and is handled at least once.

use std::time::Duration;

use sea_orm::sea_query::{Expr, LockBehavior, LockType};
use sea_orm::{ActiveValue::Set, ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::{Deserialize, Serialize};
use terrace_model::id::RunId;
use terrace_model::lifecycle::Status;

use self::entity::{ActiveModel, Column, Entity};
use super::Json;
use super::bus::Topic;
use super::db::{Tx, now};
use crate::{App, Result};

/// How long a taken event is left to its handler before it is offered again.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    RunChanged {
        run: RunId,
        status: Status,
    },
    /// A job that outlived its run's end is over too.
    RunSettled {
        run: RunId,
    },
    /// A rollback's turn has come. The server plans it itself.
    RollbackDue {
        run: RunId,
    },
}

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "outbox")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub event: crate::platform::Json<super::Event>,
        pub attempts: i32,
        pub due_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub async fn push(tx: &Tx, event: Event) -> Result<()> {
    let row = ActiveModel { event: Set(Json(event)), attempts: Set(0), due_at: Set(now()), ..Default::default() };
    Entity::insert(row).exec_without_returning(tx.db()).await?;
    tx.notify(Topic::Outbox);
    Ok(())
}

/// Hands each due event to `handle`, and keeps those that fail for another try.
pub async fn deliver<F: Future<Output = Result<()>>>(app: &App, handle: impl Fn(Event) -> F) -> Result<()> {
    let due = || Entity::find().filter(Column::DueAt.lte(now())).order_by_asc(Column::Id).limit(100);
    while due().one(app.db.reader()).await?.is_some() {
        let tx = app.db.begin().await?;
        let rows = due().lock_with_behavior(LockType::Update, LockBehavior::SkipLocked).all(tx.db()).await?;
        Entity::update_many()
            .col_expr(Column::DueAt, Expr::value(now() + RETRY_AFTER))
            .col_expr(Column::Attempts, sea_orm::ExprTrait::add(Expr::col(Column::Attempts), 1))
            .filter(Column::Id.is_in(rows.iter().map(|row| row.id)))
            .exec(tx.db())
            .await?;
        tx.commit().await?;

        let mut handled = Vec::new();
        for row in rows {
            match handle(row.event.0.clone()).await {
                Ok(()) => handled.push(row.id),
                Err(error) => {
                    tracing::error!(attempts = row.attempts + 1, "{:?}: {:#}", row.event.0, error.into_cause())
                }
            }
        }
        let tx = app.db.begin().await?;
        Entity::delete_many().filter(Column::Id.is_in(handled)).exec(tx.db()).await?;
        tx.commit().await?;
    }
    Ok(())
}
