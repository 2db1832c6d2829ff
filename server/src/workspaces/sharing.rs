//! Whose runs may read a workspace's outputs with `terraform_remote_state`.

use std::collections::BTreeSet;

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::id::WorkspaceId;

use super::{Column, Entity, Sharing, Workspace};
use crate::access::actions::ListConsumers;
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Tx, is_unindexed, lower, require_all};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Result, audit};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::WorkspaceId;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "state_consumers")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub workspace_id: WorkspaceId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub consumer_id: WorkspaceId,
    }

    crate::plain_entity!();
}

/// A change to the consumers that are named.
pub enum Edit {
    Add(Vec<WorkspaceId>),
    Remove(Vec<WorkspaceId>),
    Replace(Vec<WorkspaceId>),
}

/// The one statement of the rule, for both the list and its enforcement.
fn consumers(workspace: &Workspace, sharing: Sharing) -> Select<Entity> {
    let others = Entity::find().filter(Column::Id.ne(workspace.id));
    let others = match sharing {
        Sharing::Organization => others.filter(Column::OrganizationId.eq(workspace.organization_id)),
        Sharing::Project => others.filter(Column::ProjectId.eq(workspace.project_id)),
        Sharing::Named => {
            let named = entity::Entity::find().filter(entity::Column::WorkspaceId.eq(workspace.id));
            let others = others.filter(is_unindexed(Column::OrganizationId, workspace.organization_id));
            others.filter(Column::Id.in_subquery(named.select_only().column(entity::Column::ConsumerId).into_query()))
        }
    };
    others.order_by_asc(lower(Column::Name))
}

/// The same rule from the other side: matches the workspaces that name the reader.
pub(crate) fn naming(reader: &Workspace) -> Condition {
    let named = entity::Entity::find().filter(entity::Column::ConsumerId.eq(reader.id));
    let named = named.select_only().column(entity::Column::WorkspaceId).into_query();
    Condition::all().add(Column::Sharing.eq(Sharing::Named)).add(Column::Id.in_subquery(named))
}

/// Matches those that share with it by their project or their organization.
pub(crate) fn open_to(reader: &Workspace) -> Condition {
    let nearby =
        Condition::all().add(Column::Sharing.eq(Sharing::Project)).add(Column::ProjectId.eq(reader.project_id));
    Condition::any().add(Column::Sharing.eq(Sharing::Organization)).add(nearby)
}

pub(crate) async fn is_shared(app: &App, workspace: &Workspace, with: WorkspaceId) -> Result<bool> {
    Ok(consumers(workspace, workspace.sharing).filter(Column::Id.eq(with)).one(app.db.reader()).await?.is_some())
}

/// Those that may read now.
pub async fn list(app: &App, permit: &Permit<ListConsumers>, page: PageRequest) -> Result<Page<Workspace>> {
    page.fetch(
        app.db.reader(),
        consumers(permit.workspace(), permit.workspace().sharing).filter(permit.clearance().workspaces()),
    )
    .await
}

/// Those that are named, whether or not the names now decide.
pub async fn named(app: &App, permit: &Permit<ListConsumers>) -> Result<Vec<Workspace>> {
    Ok(consumers(permit.workspace(), Sharing::Named)
        .filter(permit.clearance().workspaces())
        .all(app.db.reader())
        .await?)
}

/// The caller holds the workspace's row. Consumers that the actor may not see stay as they are.
pub(super) async fn edit<A: InOrganization>(
    tx: &Tx,
    permit: &Permit<A>,
    workspace: &Workspace,
    edit: Option<Edit>,
) -> Result<()> {
    let Some(edit) = edit else { return Ok(()) };
    let (Edit::Add(ids) | Edit::Remove(ids) | Edit::Replace(ids)) = &edit;
    require_all(tx, "data", super::seen(permit), Column::Id, ids).await?;
    let own = entity::Entity::find().filter(entity::Column::WorkspaceId.eq(workspace.id));
    let rows = own.filter(permit.clearance().in_workspace_seen(entity::Column::ConsumerId)).all(tx.db()).await?;
    let (before, given): (BTreeSet<_>, _) =
        (rows.iter().map(|row| row.consumer_id).collect(), ids.iter().copied().collect());
    let after = match edit {
        Edit::Add(_) => &before | &given,
        Edit::Remove(_) => &before - &given,
        Edit::Replace(_) => given,
    };
    let (added, removed) = (&after - &before, &before - &after);
    for &consumer_id in &added {
        tx.insert(&entity::Model { workspace_id: workspace.id, consumer_id }).await?;
    }
    for &consumer in &removed {
        entity::Entity::delete_by_id((workspace.id, consumer)).exec(tx.db()).await?;
    }
    if after == before {
        return Ok(());
    }
    let details = json!({"added": added, "removed": removed});
    audit::record_event(tx, permit.actor(), Some(workspace.organization_id), "workspace.share", workspace.id, details)
        .await
}
