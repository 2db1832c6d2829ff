//! Which workspaces' runs really read which workspace's outputs.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::id::WorkspaceId;
use terrace_model::lifecycle::Status;

use self::entity::{Column, Entity, Model};
use crate::access::actions::{Browse, ListRuns};
use crate::access::{Action, InWorkspace, Permit, Target};
use crate::platform::db::now;
use crate::runs::Run;
use crate::workspaces::{self, Workspace};
use crate::{App, Result};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::WorkspaceId;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "state_reads")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub workspace_id: WorkspaceId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub reader_id: WorkspaceId,
        pub read_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

/// If the actor is a run of another workspace.
pub(super) async fn note<A: Action<Target: Target<Scope = InWorkspace>>>(app: &App, permit: &Permit<A>) -> Result<()> {
    let workspace_id = permit.workspace().id;
    let Some(job) = permit.actor().job().filter(|job| job.workspace != workspace_id) else { return Ok(()) };
    let tx = app.db.begin().await?;
    tx.put(&[Model { workspace_id, reader_id: job.workspace, read_at: now() }]).await?;
    tx.commit().await
}

/// A run of the whole configuration reads all that its workspace still needs.
pub(crate) async fn forget_unused(app: &App, run: &Run) -> Result<()> {
    let unused =
        sea_orm::Condition::all().add(Column::ReaderId.eq(run.workspace_id)).add(Column::ReadAt.lt(run.created_at));
    let is_whole = run.options.is_whole() && matches!(run.status, Status::Applied | Status::PlannedAndFinished);
    if !is_whole || Entity::find().filter(unused.clone()).one(app.db.reader()).await?.is_none() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    Entity::delete_many().filter(unused).exec(tx.db()).await?;
    tx.commit().await
}

pub struct Readers {
    pub seen: Vec<Workspace>,
    /// How many more there are, which the actor may not see.
    pub hidden: usize,
}

/// Matches the workspaces that have read its outputs.
pub(crate) fn readers_of(workspace: WorkspaceId) -> Expr {
    let rows = Entity::find().filter(Column::WorkspaceId.eq(workspace));
    workspaces::entity::Column::Id.in_subquery(rows.select_only().column(Column::ReaderId).into_query())
}

pub async fn readers(app: &App, permit: &Permit<ListRuns>) -> Result<Readers> {
    let rows = Entity::find().filter(Column::WorkspaceId.eq(permit.target()));
    let count = sea_orm::PaginatorTrait::count(rows, app.db.reader()).await? as usize;
    let seen = workspaces::few_seen(permit)
        .filter(readers_of(permit.target()))
        .order_by_asc(workspaces::entity::Column::Name)
        .all(app.db.reader())
        .await?;
    Ok(Readers { hidden: count.saturating_sub(seen.len()), seen })
}

/// Those of which the actor may see both ends.
pub(crate) async fn seen(app: &App, permit: &Permit<Browse>) -> Result<Vec<Model>> {
    let seen = || workspaces::seen(permit).select_only().column(workspaces::entity::Column::Id).into_query();
    let rows =
        Entity::find().filter(Column::WorkspaceId.in_subquery(seen())).filter(Column::ReaderId.in_subquery(seen()));
    Ok(rows.all(app.db.reader()).await?)
}
