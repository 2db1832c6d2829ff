//! Deleting an organization, with all that is in it.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;

use crate::access::Permit;
use crate::access::actions::DeleteOrganization;
use crate::{App, Error, Result, audit, repositories, variables, vcs, workspaces};

/// One call must not be able to orphan everything, so each workspace has to be safe to delete.
pub async fn delete(app: &App, permit: Permit<DeleteOrganization>) -> Result<()> {
    use workspaces::entity::{Column, Entity};
    let (tx, id) = (app.db.begin().await?, permit.target());
    super::lock(&tx, id).await?;
    // Their webhooks would stay behind.
    if let Some(connection) = vcs::connections::within(id).one(tx.db()).await? {
        return Err(Error::conflict(format!("Delete the VCS connection {} first.", connection.name)));
    }
    let mut names = Vec::new();
    for workspace in tx.lock_all(Entity::find().filter(Column::OrganizationId.eq(id)).order_by_asc(Column::Id)).await? {
        if workspace.is_locked() || workspace.resource_count > 0 {
            let name = workspace.name;
            return Err(Error::conflict(format!(
                "The workspace {name} is locked or manages resources. Delete it first."
            )));
        }
        workspaces::remove(&tx, &workspace).await?;
        names.push(workspace.name);
    }
    crate::registry::release_all(&tx, id).await?;
    let remotes = repositories::entity::Entity::find().filter(repositories::entity::Column::OrganizationId.eq(id));
    repositories::remove(&tx, tx.lock_all(remotes).await?.iter().map(|remote| remote.id).collect()).await?;
    let sets = variables::sets::entity::Column::OrganizationId.eq(id);
    variables::sets::entity::Entity::delete_many().filter(sets).exec(tx.db()).await?;
    super::Entity::delete_by_id(id).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"name": permit.organization().name, "workspaces": names})).await?;
    tx.commit().await
}
