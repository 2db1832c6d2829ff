//! Which record has which blob. Several rows may share an object, which lives as long as any of them.

use std::fmt::Display;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect};
use terrace_model::id::ObjectId;

use self::entity::{Column, Entity, Model};
use super::Blob;
use crate::platform::db::Tx;
use crate::platform::outbox::{self, Event};
use crate::{App, Error, Result};

mod entity {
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
    }

    crate::plain_entity!();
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
        Ok(row.map(|row| Blob {
            object: row.object_id,
            sealed_key: row.sealed_key,
            size: row.size as u64,
            sha256: row.sha256,
        }))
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
        })
        .await
    }

    pub async fn clear(&self, tx: &Tx) -> Result<()> {
        let bin = format!("cleared-{}", ObjectId::generate());
        let moved = Entity::update_many()
            .col_expr(Column::Owner, Expr::value(&bin))
            .col_expr(Column::Keeper, Expr::value(&bin))
            .filter(Column::Owner.eq(&self.owner))
            .filter(Column::Role.eq(&self.role));
        if moved.exec(tx.db()).await?.rows_affected > 0 {
            outbox::push(tx, Event::BlobsReleased { keeper: bin }).await?;
        }
        Ok(())
    }
}

/// Arranges for the keeper's blobs to be deleted after the commit.
pub async fn release(tx: &Tx, keeper: impl Display) -> Result<()> {
    let keeper = keeper.to_string();
    if Entity::find().filter(Column::Keeper.eq(&keeper)).one(tx.db()).await?.is_some() {
        outbox::push(tx, Event::BlobsReleased { keeper }).await?;
    }
    Ok(())
}

/// Deletes a released keeper's objects and then their rows, so that a crash between the two leaks nothing.
pub async fn delete_released(app: &App, keeper: &str) -> Result<()> {
    loop {
        let rows = Entity::find().filter(Column::Keeper.eq(keeper)).limit(200).all(app.db.reader()).await?;
        if rows.is_empty() {
            return Ok(());
        }
        let objects: Vec<_> = rows.iter().map(|row| row.object_id).collect();
        let of_objects = Column::ObjectId.is_in(objects.clone());
        let others = Entity::find().filter(of_objects.clone()).filter(Column::Keeper.ne(keeper));
        let shared = others.all(app.db.reader()).await?;
        for object in objects.into_iter().filter(|&object| shared.iter().all(|row| row.object_id != object)) {
            app.blobs.delete(object).await?;
        }
        let tx = app.db.begin().await?;
        Entity::delete_many().filter(of_objects).filter(Column::Keeper.eq(keeper)).exec(tx.db()).await?;
        tx.commit().await?;
    }
}
