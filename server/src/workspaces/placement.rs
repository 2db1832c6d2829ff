//! Where a workspace's jobs go: its own choice, or else its project's, or else its organization's.

use sea_orm::sea_query::{Expr, LockType};
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::execution::Execution;
use terrace_model::id::{PoolId, WorkspaceId};

use super::{Column, Entity, Workspace};
use crate::platform::db::Tx;
use crate::pools::scope::{self, Chooser};
use crate::{App, Error, Result, configurations, jobs, pools, projects, repositories};

/// On the table of projects.
const OF_PROJECT: &str =
    "coalesce(projects.execution, (SELECT o.execution FROM organizations o WHERE o.id = projects.organization_id))";

pub async fn execution(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Execution> {
    let project = projects::entity::Entity::find_by_id(workspace.project_id).select_only().expr(Expr::cust(OF_PROJECT));
    match workspace.execution {
        Some(own) => Ok(own),
        None => project.into_tuple().one(db).await?.ok_or(Error::NotFound),
    }
}

/// On the table of workspaces.
pub fn execution_of_row() -> Expr {
    let inherited = format!("SELECT {OF_PROJECT} FROM projects WHERE projects.id = workspaces.project_id");
    Expr::cust(format!("coalesce(workspaces.execution, ({inherited}))"))
}

pub fn running_on(pool: PoolId) -> Expr {
    sea_orm::ExprTrait::eq(execution_of_row(), pool)
}

pub async fn refuse_if_local(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<()> {
    match execution(db, workspace).await?.is_local() {
        true => Err(Error::invalid("", "The workspace's execution-mode is local, so Terrace runs nothing for it.")),
        false => Ok(()),
    }
}

/// The organization's own pool, if the workspace has one.
pub(super) async fn pool(tx: &Tx, workspace: &Workspace) -> Result<Option<PoolId>> {
    let Some(id) = execution(tx.db(), workspace).await?.pool() else { return Ok(None) };
    Ok(Some(pools::lock_named(tx, workspace.organization_id, "agent-pool-id", id).await?.id))
}

/// Refuses a workspace, as it has just been saved, whose pool is not for it.
pub(super) async fn check(tx: &Tx, workspace: &Workspace) -> Result<()> {
    scope::check(tx, workspace.organization_id, Chooser::Workspace(workspace.id), execution(tx.db(), workspace).await?)
        .await
}

/// Sends what waits for a worker, and the checkouts of a plain remote, to where the workspace now runs.
/// So a run that waits for a pool with no agents is freed by choosing another.
pub(super) async fn redirect(app: &App, tx: &Tx, workspace: &mut Workspace) -> Result<()> {
    use configurations::entity as configuration;
    let pool = pool(tx, workspace).await?;
    let is_local = execution(tx.db(), workspace).await?.is_local();
    // Going local must not hand a private remote's credential to the shared workers.
    if let Some(former) = workspace.repository_id.filter(|_| !is_local) {
        let heir = repositories::reached_from(app, tx, former, pool).await?;
        workspace.repository_id = Some(heir);
        if repositories::find(tx.db(), heir).await?.connection_id.is_none() {
            let checkout = Expr::value(jobs::request_checkout(tx, heir).await?);
            configuration::Entity::update_many()
                .col_expr(configuration::Column::CheckoutJobId, checkout)
                .filter(configuration::Column::WorkspaceId.eq(workspace.id))
                .filter(configuration::Column::CheckoutJobId.is_not_null())
                .exec(tx.db())
                .await?;
        }
    }
    jobs::redirect(tx, jobs::Column::WorkspaceId.eq(workspace.id), pool).await
}

/// The same for the workspaces that match and have made no choice of their own.
pub async fn redirect_heirs(app: &App, tx: &Tx, which: Expr) -> Result<()> {
    let with_jobs = jobs::Entity::find().select_only().column(jobs::Column::WorkspaceId).into_query();
    let concerned = Condition::any().add(Column::RepositoryId.is_not_null()).add(Column::Id.in_subquery(with_jobs));
    let heirs = Entity::find().filter(which).filter(Column::Execution.is_null()).order_by_asc(Column::Id);
    // All are locked, so that none queues a job for the former pool meanwhile.
    let ids = heirs.clone().select_only().column(Column::Id).lock(LockType::NoKeyUpdate);
    ids.into_tuple::<WorkspaceId>().all(tx.db()).await?;
    for before in heirs.filter(concerned).all(tx.db()).await? {
        let mut workspace = before.clone();
        redirect(app, tx, &mut workspace).await?;
        if workspace != before {
            tx.save(&workspace).await?;
        }
        super::announce(tx, &workspace);
    }
    Ok(())
}
