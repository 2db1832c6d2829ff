//! An organization's tags: the keys that its workspaces use.

use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde_json::json;
use terrace_model::id::{TagId, WorkspaceId};

use super::{Column, Edit, Entity, Holder, Reference};
use crate::access::Permit;
use crate::access::actions::{Browse, DeleteTags, SpreadTag};
use crate::platform::db::{containing, require_all};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Result, audit, workspaces};

/// Each with the number of workspaces that have it.
pub async fn list(
    app: &App,
    permit: &Permit<Browse>,
    search: &str,
    not_on: Option<WorkspaceId>,
    request: PageRequest,
) -> Result<Page<(TagId, String, i64)>> {
    let seen = Entity::find().filter(permit.clearance().in_workspace_seen(Column::WorkspaceId));
    let on = |id| seen.select_only().column(Column::TagId).filter(Column::WorkspaceId.eq(id)).into_query();
    let used = Entity::find()
        .filter(Column::OrganizationId.eq(permit.target()))
        .filter(Column::WorkspaceId.is_not_null())
        .filter(permit.clearance().in_workspace_seen(Column::WorkspaceId))
        .filter(containing(Column::Key, search))
        .apply_if(not_on, |select, id| select.filter(Column::TagId.not_in_subquery(on(id))))
        .select_only()
        .columns([Column::TagId, Column::Key])
        .column_as(Column::Id.count(), "uses")
        .group_by(Column::TagId)
        .group_by(Column::Key);
    let pages = used.order_by_asc(Column::Key).into_tuple().paginate(app.db.reader(), request.size);
    Ok(Page { items: pages.fetch_page(request.number - 1).await?, total: pages.num_items().await?, request })
}

/// Takes them off every workspace.
pub async fn delete(app: &App, permit: Permit<DeleteTags>, ids: Vec<TagId>) -> Result<()> {
    let (tx, own) = (app.db.begin().await?, Column::OrganizationId.eq(permit.target()));
    require_all(&tx, "data", Entity::find().filter(own.clone()).distinct(), Column::TagId, &ids).await?;
    let on_workspaces = Entity::delete_many().filter(own).filter(Column::WorkspaceId.is_not_null());
    let removed = on_workspaces.filter(Column::TagId.is_in(ids)).exec_with_returning(tx.db()).await?;
    let removed: Vec<_> =
        removed.iter().map(|binding| json!({"workspace": binding.workspace_id, "tag": binding.tag()})).collect();
    audit::record(&tx, &permit, json!({"removed": removed})).await?;
    tx.commit().await
}

pub async fn spread(app: &App, permit: Permit<SpreadTag>, mut ids: Vec<WorkspaceId>) -> Result<()> {
    let tx = app.db.begin().await?;
    workspaces::require_in(&tx, permit.organization().id, "data", &ids).await?;
    // In one order, so that two of these cannot deadlock.
    ids.sort_by_key(WorkspaceId::to_string);
    for id in ids {
        workspaces::announce(&tx, &workspaces::lock(&tx, id).await?);
        super::edit(&tx, &permit, Holder::Workspace(id), vec![Edit::Add(vec![Reference::Id(permit.target())])]).await?;
    }
    tx.commit().await
}
