//! The one row that describes this installation.

use sea_orm::entity::prelude::*;

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "installation")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i32,
    /// Opens only with the key that everything else is sealed with.
    pub sealed_probe: Vec<u8>,
    /// An object that only this database's blob store has.
    pub marker_id: terrace_model::id::ObjectId,
    /// A backup is copying objects, so none may be deleted.
    pub keep_objects_until: Option<DateTimeUtc>,
}

crate::plain_entity!();

pub async fn is_keeping_objects(db: &impl ConnectionTrait) -> crate::Result<bool> {
    Ok(Entity::find().filter(Column::KeepObjectsUntil.gt(super::db::now())).one(db).await?.is_some())
}
