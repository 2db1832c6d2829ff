//! What happened to a run, and who did it.

pub use entity::Model as Moment;
use sea_orm::{ActiveValue::Set, ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use terrace_model::id::RunId;
use terrace_model::lifecycle::Status;

use self::entity::{ActiveModel, Column, Entity};
use crate::access::actions::ReadRun;
use crate::access::{Actor, Permit};
use crate::platform::db::{Tx, now};
use crate::{App, Result};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::RunId;
    use terrace_model::lifecycle::Status;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "run_events")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub run_id: RunId,
        /// The status that the run entered, if it changed.
        pub status: Option<Status>,
        pub actor_name: Option<String>,
        pub note: Option<String>,
        pub at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub async fn read(app: &App, permit: &Permit<ReadRun>) -> Result<Vec<Moment>> {
    of_runs(app, [permit.target()]).await
}

pub(super) async fn of_runs(app: &App, runs: impl IntoIterator<Item = RunId>) -> Result<Vec<Moment>> {
    Ok(Entity::find().filter(Column::RunId.is_in(runs)).order_by_asc(Column::Id).all(app.db.reader()).await?)
}

pub(crate) async fn record(
    tx: &Tx,
    run: RunId,
    status: Option<Status>,
    actor: &Actor,
    note: Option<String>,
) -> Result<()> {
    let moment = ActiveModel {
        run_id: Set(run),
        status: Set(status),
        actor_name: Set(actor.person().map(|person| person.name.clone())),
        note: Set(note),
        at: Set(now()),
        ..Default::default()
    };
    Entity::insert(moment).exec_without_returning(tx.db()).await?;
    Ok(())
}
