//! What happened to a run, and who did it.

pub use entity::Model as Moment;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::id::{RunEventId, RunId};
use terrace_model::lifecycle::Status;
use terrace_model::names;

use self::entity::{Column, Entity};
use crate::access::actions::{CommentOnRun, ReadRun, ReadRunEvent};
use crate::access::{Actor, Permit};
use crate::platform::db::{Require, Tx, now};
use crate::{App, Error, Result, audit, workspaces};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{RunEventId, RunId, UserId};
    use terrace_model::lifecycle::Status;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "run_events")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub run_id: RunId,
        pub public_id: RunEventId,
        /// The status that the run entered, if it changed.
        pub status: Option<Status>,
        pub actor_id: Option<UserId>,
        pub actor_name: Option<String>,
        pub note: Option<String>,
        /// The note is a person's own words.
        pub is_comment: bool,
        /// The resource that a comment is about.
        pub address: Option<String>,
        pub at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub async fn read(app: &App, permit: &Permit<ReadRun>) -> Result<Vec<Moment>> {
    of_runs(app, [permit.target()]).await
}

pub async fn read_one(app: &App, permit: &Permit<ReadRunEvent>) -> Result<Moment> {
    Entity::find().filter(Column::PublicId.eq(permit.target())).require(app.db.reader()).await
}

pub async fn comment(app: &App, permit: Permit<CommentOnRun>, text: &str, address: Option<&str>) -> Result<Moment> {
    let text = Some(names::paragraph("body", text, 10_000)?).filter(|text| !text.is_empty());
    let text = text.ok_or_else(|| Error::invalid("body", "The comment's body is empty."))?;
    let address = address.map(|address| names::trim(address).to_owned()).filter(|address| !address.is_empty());
    if let Some(address) = &address {
        let summary = super::review::summary(app, &permit.also()?).await?.unwrap_or_default();
        if !summary.changes().any(|(_, change)| change.address == *address) {
            return Err(Error::invalid("resource-address", format!("The plan has no change to \"{address:.200}\".")));
        }
    }
    let moment = Moment { is_comment: true, address, ..moment(permit.target(), None, permit.actor(), Some(text)) };
    let tx = app.db.begin().await?;
    tx.append(&moment).await?;
    audit::record(&tx, &permit, json!({"comment": moment.public_id.comment()})).await?;
    workspaces::announce(&tx, permit.workspace());
    tx.commit().await?;
    Ok(moment)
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
    tx.append(&moment(run, status, actor, note)).await
}

pub(super) fn moment(run_id: RunId, status: Option<Status>, actor: &Actor, note: Option<String>) -> Moment {
    Moment {
        id: 0,
        run_id,
        public_id: RunEventId::generate(),
        status,
        actor_id: actor.user_id(),
        actor_name: actor.person().map(|person| person.name.clone()),
        // What a person adds to a decision.
        is_comment: status.is_some() && actor.person().is_some() && note.is_some(),
        note,
        address: None,
        at: now(),
    }
}
