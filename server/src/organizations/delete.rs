//! Deleting an organization, with all that is in it.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;

use crate::access::Permit;
use crate::access::actions::DeleteOrganization;
use crate::platform::blobs;
use crate::{App, Error, Result, audit, jobs, repositories, variables, workspaces};

/// One call must not be able to orphan everything, so each workspace has to be safe to delete.
pub async fn delete(app: &App, permit: Permit<DeleteOrganization>) -> Result<()> {
    use workspaces::entity::{Column, Entity};
    let (tx, id) = (app.db.begin().await?, permit.target());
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
    let remotes = repositories::entity::Column::OrganizationId.eq(id);
    tx.lock_all(repositories::entity::Entity::find().filter(remotes.clone())).await?;
    for checkout in tx.lock_all(jobs::Entity::find().filter(jobs::Column::OrganizationId.eq(id))).await? {
        checkout.remove(&tx).await?;
        if let Some(lease) = checkout.lease_id {
            blobs::release(&tx, lease).await?;
        }
    }
    repositories::entity::Entity::delete_many().filter(remotes).exec(tx.db()).await?;
    let sets = variables::sets::entity::Column::OrganizationId.eq(id);
    variables::sets::entity::Entity::delete_many().filter(sets).exec(tx.db()).await?;
    super::Entity::delete_by_id(id).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"name": permit.organization().name, "workspaces": names})).await?;
    tx.commit().await
}
