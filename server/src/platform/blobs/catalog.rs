//! Which record has which blob. Several rows may share an object, which lives as long as any of them.

use std::fmt::Display;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, UpdateMany};
use terrace_model::id::ObjectId;

use self::entity::{Column, Entity, Model};
use super::Blob;
use crate::platform::db::{Tx, now};
use crate::platform::installation;
use crate::{App, Error, Result};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::ObjectId;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "blobs")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub owner: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub role: String,
        /// The workspace or lease whose end releases this row.
        pub keeper: String,
        pub object_id: ObjectId,
        pub sealed_key: Vec<u8>,
        pub size: i64,
        pub sha256: String,
        pub released: bool,
        pub created_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

impl From<Model> for Blob {
    fn from(row: Model) -> Self {
        Self { object: row.object_id, sealed_key: row.sealed_key, size: row.size as u64, sha256: row.sha256 }
    }
}

/// A place for one blob: the plan file of a run, say.
#[derive(Debug, Clone)]
pub struct Slot {
    owner: String,
    role: String,
}

impl Slot {
    pub fn new(owner: impl Display, role: impl Display) -> Self {
        Self { owner: owner.to_string(), role: role.to_string() }
    }

    pub async fn find(&self, db: &impl ConnectionTrait) -> Result<Option<Blob>> {
        let row = Entity::find_by_id((self.owner.clone(), self.role.clone())).one(db).await?;
        Ok(row.filter(|row| !row.released).map(Blob::from))
    }

    pub async fn require(&self, db: &impl ConnectionTrait) -> Result<Blob> {
        self.find(db).await?.ok_or(Error::NotFound)
    }

    /// Puts the blob here, in place of any other.
    pub async fn attach(&self, tx: &Tx, blob: &Blob, keeper: impl Display) -> Result<()> {
        self.clear(tx).await?;
        tx.insert(&Model {
            owner: self.owner.clone(),
            role: self.role.clone(),
            keeper: keeper.to_string(),
            object_id: blob.object,
            sealed_key: blob.sealed_key.clone(),
            size: blob.size as i64,
            sha256: blob.sha256.clone(),
            released: false,
            created_at: now(),
        })
        .await
    }

    pub async fn clear(&self, tx: &Tx) -> Result<()> {
        // The new owner frees this slot's primary key for another blob.
        let release = releasing().col_expr(Column::Owner, Expr::value(ObjectId::generate()));
        release.filter(Column::Owner.eq(&self.owner)).filter(Column::Role.eq(&self.role)).exec(tx.db()).await?;
        Ok(())
    }
}

fn releasing() -> UpdateMany<Entity> {
    Entity::update_many().col_expr(Column::Released, Expr::value(true))
}

/// Clears several slots of one owner, and writes nothing if they are empty.
pub async fn clear_all(app: &App, owner: impl Display, roles: &[impl Display]) -> Result<()> {
    let own = Entity::find().filter(Column::Owner.eq(owner.to_string()));
    let filled = own.filter(Column::Role.is_in(roles.iter().map(ToString::to_string))).order_by_asc(Column::Role);
    let filled = filled.all(app.db.reader()).await?;
    if filled.is_empty() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    for row in filled {
        Slot::new(row.owner, row.role).clear(&tx).await?;
    }
    tx.commit().await
}

/// Arranges for the keeper's blobs to be deleted after the commit.
pub async fn release(tx: &Tx, keeper: impl Display) -> Result<()> {
    releasing().filter(Column::Keeper.eq(keeper.to_string())).exec(tx.db()).await?;
    Ok(())
}

/// The same, for the blobs of one record.
pub async fn release_owned(tx: &Tx, owner: impl Display) -> Result<()> {
    releasing().filter(Column::Owner.eq(owner.to_string())).exec(tx.db()).await?;
    Ok(())
}

/// Deletes released objects and then their rows, so that a crash between the two leaks nothing.
pub async fn delete_released(app: &App) -> Result<()> {
    loop {
        let rows = Entity::find().filter(Column::Released.eq(true)).limit(200).all(app.db.reader()).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let of_objects = Column::ObjectId.is_in(rows.iter().map(|row| row.object_id));
        let kept = Entity::find().filter(of_objects).filter(Column::Released.eq(false)).all(app.db.reader()).await?;
        // Asked last: a backup that starts after this question already sees these rows as released.
        if installation::is_keeping_objects(app.db.reader()).await? {
            return Ok(());
        }
        for row in rows.iter().filter(|row| kept.iter().all(|kept| kept.object_id != row.object_id)) {
            app.blobs.delete(row.object_id).await?;
        }
        let tx = app.db.begin().await?;
        for row in rows {
            Entity::delete_by_id((row.owner, row.role)).exec(tx.db()).await?;
        }
        tx.commit().await?;
    }
}
