//! Looks at each repository once in every poll interval, and forgets those that no workspace follows.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};

use crate::platform::db::now;
use crate::repositories::entity::{Column, Entity};
use crate::{App, Result, jobs, workspaces};

pub async fn request_due(app: &App) -> Result<()> {
    let due = || Entity::find().filter(Column::PolledAt.lte(now() - app.settings.git_poll));
    for repository in due().order_by_asc(Column::PolledAt).limit(500).all(app.db.reader()).await? {
        let tx = app.db.begin().await?;
        // Another server may have got here first.
        if tx.lock_all(due().filter(Column::Id.eq(repository.id))).await?.is_empty() {
            continue;
        }
        let followers =
            workspaces::entity::Entity::find().filter(workspaces::entity::Column::RepositoryId.eq(repository.id));
        let checkouts = jobs::Entity::find().filter(jobs::Column::RepositoryId.eq(repository.id));
        if followers.one(tx.db()).await?.is_some() {
            jobs::request_checkout(&tx, repository.id).await?;
        } else if checkouts.one(tx.db()).await?.is_none() {
            Entity::delete_by_id(repository.id).exec(tx.db()).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}
