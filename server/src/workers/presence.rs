//! Which workers are connected.

use std::time::Duration;

pub use entity::Model as Worker;
use sea_orm::sea_query::OnConflict;
use sea_orm::{ColumnTrait, EntityTrait, IntoActiveModel, QueryFilter};
use terrace_model::names;
use terrace_model::wire::Claim;

use self::entity::{Column, Entity};
use crate::platform::db::now;
use crate::{App, Result};

/// Even a busy worker asks for checkouts every 20 s.
const ONLINE_FOR: Duration = Duration::from_secs(60);
const NOTED_EVERY: Duration = Duration::from_secs(15);

pub mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::WorkerId;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "workers")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: WorkerId,
        pub name: String,
        pub sandboxed: bool,
        pub seen_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub async fn online(app: &App) -> Result<Vec<Worker>> {
    Ok(Entity::find().filter(Column::SeenAt.gt(now() - ONLINE_FOR)).all(app.db.reader()).await?)
}

pub(super) async fn note(app: &App, claim: &Claim) -> Result<()> {
    let seen = Entity::find_by_id(claim.worker).filter(Column::SeenAt.gt(now() - NOTED_EVERY));
    if seen.filter(Column::Sandboxed.eq(claim.sandboxed)).one(app.db.reader()).await?.is_some() {
        return Ok(());
    }
    let name = names::line("name", &claim.name, 255)?;
    let worker = Worker { id: claim.worker, name, sandboxed: claim.sandboxed, seen_at: now() };
    let mut upsert = OnConflict::column(Column::Id);
    upsert.update_columns([Column::Name, Column::Sandboxed, Column::SeenAt]);
    let tx = app.db.begin().await?;
    Entity::insert(worker.into_active_model()).on_conflict(upsert).exec_without_returning(tx.db()).await?;
    tx.commit().await
}

impl Worker {
    pub fn is_online(&self) -> bool {
        self.seen_at > now() - ONLINE_FOR
    }
}
