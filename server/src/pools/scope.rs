//! Who may use a pool, and who does. Each change on either side checks that the second is within the first.

use std::collections::HashMap;

use sea_orm::sea_query::{Expr, SelectStatement};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde::Serialize;
use terrace_model::execution::Execution;
use terrace_model::id::{OrganizationId, PoolId, ProjectId, WorkspaceId};

use self::entity::{Column, Entity, Model};
use super::Pool;
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Require, Tx, named};
use crate::projects::entity as project;
use crate::vcs::connections;
use crate::workspaces::{Workspace, entity as workspace};
use crate::{App, Error, Result, organizations, projects, workspaces};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{PoolId, ProjectId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "agent_pool_scopes")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub pool_id: PoolId,
        pub workspace_id: Option<WorkspaceId>,
        pub project_id: Option<ProjectId>,
        pub is_excluded: bool,
    }

    crate::plain_entity!();
}

#[derive(Default, Serialize)]
pub struct Scope {
    pub workspaces: Vec<WorkspaceId>,
    pub projects: Vec<ProjectId>,
    /// These may not use it, whatever else allows them.
    pub excluded: Vec<WorkspaceId>,
}

/// Each list that is given replaces the stored one.
#[derive(Default)]
pub struct Changes {
    pub workspaces: Option<Vec<WorkspaceId>>,
    pub projects: Option<Vec<ProjectId>>,
    pub excluded: Option<Vec<WorkspaceId>>,
}

/// What has just chosen where its runs go.
pub(crate) enum Chooser {
    Organization,
    Project(ProjectId),
    Workspace(WorkspaceId),
}

impl Scope {
    fn add(&mut self, row: Model) {
        self.projects.extend(row.project_id);
        if row.is_excluded { &mut self.excluded } else { &mut self.workspaces }.extend(row.workspace_id);
    }
}

/// Narrowed to what the actor may see.
pub async fn of<A: InOrganization>(app: &App, permit: &Permit<A>, pools: &[Pool]) -> Result<HashMap<PoolId, Scope>> {
    let rows = Entity::find().filter(Column::PoolId.is_in(pools.iter().map(|pool| pool.id))).order_by_asc(Column::Id);
    let seen = [
        (Column::WorkspaceId, permit.clearance().in_workspace_seen(Column::WorkspaceId)),
        (Column::ProjectId, permit.clearance().in_project_seen(Column::ProjectId)),
    ];
    let seen = seen
        .into_iter()
        .fold(Condition::any(), |any, (column, seen)| any.add(Condition::all().add(seen).add(column.is_not_null())));
    let mut scopes = HashMap::<_, Scope>::new();
    for row in rows.filter(seen).all(app.db.reader()).await? {
        scopes.entry(row.pool_id).or_default().add(row);
    }
    Ok(scopes)
}

/// Those of its workspaces that the actor may see, by name.
pub async fn users<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    pool: PoolId,
    at_most: u64,
) -> Result<Vec<Workspace>> {
    let using = workspaces::seen(permit).filter(workspaces::running_on(pool));
    Ok(using.order_by_asc(workspace::Column::Name).limit(at_most).all(app.db.reader()).await?)
}

pub(super) async fn whole(tx: &Tx, pool: PoolId) -> Result<Scope> {
    let mut scope = Scope::default();
    let rows = Entity::find().filter(Column::PoolId.eq(pool)).order_by_asc(Column::Id).all(tx.db()).await?;
    rows.into_iter().for_each(|row| scope.add(row));
    Ok(scope)
}

pub(super) async fn change(tx: &Tx, pool: &Pool, changes: Changes) -> Result<()> {
    let blank = Model { id: 0, pool_id: pool.id, workspace_id: None, project_id: None, is_excluded: false };
    let own = || Entity::delete_many().filter(Column::PoolId.eq(pool.id));
    for (field, ids, is_excluded) in
        [("allowed-workspaces", changes.workspaces, false), ("excluded-workspaces", changes.excluded, true)]
    {
        let Some(ids) = ids else { continue };
        workspaces::require_in(tx, pool.organization_id, field, &ids).await?;
        own()
            .filter(Column::WorkspaceId.is_not_null())
            .filter(Column::IsExcluded.eq(is_excluded))
            .exec(tx.db())
            .await?;
        for id in std::collections::BTreeSet::from_iter(ids) {
            tx.append(&Model { workspace_id: Some(id), is_excluded, ..blank }).await?;
        }
    }
    if let Some(ids) = changes.projects {
        projects::require_in(tx, pool.organization_id, "allowed-projects", &ids).await?;
        own().filter(Column::ProjectId.is_not_null()).exec(tx.db()).await?;
        for id in std::collections::BTreeSet::from_iter(ids) {
            tx.append(&Model { project_id: Some(id), ..blank }).await?;
        }
    }
    Ok(())
}

/// For a change that has been saved in the transaction. It is refused if it puts anything on a pool that is not for it.
pub(crate) async fn check(tx: &Tx, organization: OrganizationId, chooser: Chooser, chosen: Execution) -> Result<()> {
    let Some(id) = chosen.pool() else { return Ok(()) };
    let field = match chooser {
        Chooser::Organization => "default-agent-pool",
        Chooser::Project(_) => "default-agent-pool-id",
        Chooser::Workspace(_) => "agent-pool-id",
    };
    let pool = super::lock_named(tx, organization, field, id).await?;
    let among = |column: Expr| workspaces_shut_out(&pool).filter(column).one(tx.db());
    let is_refused = match chooser {
        Chooser::Workspace(id) => among(workspace::Column::Id.eq(id)).await?.is_some(),
        Chooser::Project(id) => {
            projects_shut_out(&pool).filter(project::Column::Id.eq(id)).one(tx.db()).await?.is_some()
                || among(workspace::Column::ProjectId.eq(id)).await?.is_some()
        }
        Chooser::Organization => user_shut_out(tx, &pool).await?.is_some(),
    };
    let whom = match chooser {
        _ if !is_refused => return Ok(()),
        Chooser::Organization => "every workspace that would inherit it",
        Chooser::Project(_) => "this project, or one of its workspaces",
        Chooser::Workspace(_) => "this workspace",
    };
    Err(Error::invalid(field, format!("The agent pool {} is not open to {whom}. That is in its settings.", pool.name)))
}

pub(crate) async fn is_open_to_all(tx: &Tx, pool: &Pool) -> Result<bool> {
    Ok(pool.serves_all && whole(tx, pool.id).await?.excluded.is_empty())
}

/// Something that uses the pool and may not, in words.
pub(super) async fn user_shut_out(tx: &Tx, pool: &Pool) -> Result<Option<String>> {
    let wide_uses = [!pool.serves_all, !is_open_to_all(tx, pool).await?];
    first_user(tx, pool, wide_uses, projects_shut_out(pool), workspaces_shut_out(pool)).await
}

pub(super) async fn any_user(tx: &Tx, pool: &Pool) -> Result<Option<String>> {
    first_user(tx, pool, [true; 2], projects_on(pool), workspaces_on(pool)).await
}

async fn first_user(
    tx: &Tx,
    pool: &Pool,
    [counts_organization, counts_connections]: [bool; 2],
    projects: Select<project::Entity>,
    workspaces: Select<workspace::Entity>,
) -> Result<Option<String>> {
    let organization = organizations::entity::Entity::find_by_id(pool.organization_id).require(tx.db()).await?;
    if counts_organization && organization.execution.pool() == Some(pool.id) {
        return Ok(Some("The organization".to_owned()));
    }
    if counts_connections {
        let using = connections::within(pool.organization_id).filter(connections::entity::Column::PoolId.eq(pool.id));
        if let Some(connection) = using.one(tx.db()).await? {
            return Ok(Some(format!("The VCS connection {}", connection.name)));
        }
    }
    Ok(match projects.one(tx.db()).await? {
        Some(project) => Some(format!("The project {}", project.name)),
        None => workspaces.one(tx.db()).await?.map(|workspace| format!("The workspace {}", workspace.name)),
    })
}

fn projects_on(pool: &Pool) -> Select<project::Entity> {
    project::Entity::find()
        .filter(project::Column::OrganizationId.eq(pool.organization_id))
        .filter(project::Column::Execution.eq(Execution::Agent(pool.id)))
}

fn workspaces_on(pool: &Pool) -> Select<workspace::Entity> {
    let own = workspace::Entity::find().filter(workspace::Column::OrganizationId.eq(pool.organization_id));
    own.filter(workspaces::running_on(pool.id))
}

fn projects_shut_out(pool: &Pool) -> Select<project::Entity> {
    let unlisted = project::Column::Id.not_in_subquery(listed(pool.id, Column::ProjectId, false));
    projects_on(pool).filter(if pool.serves_all { Expr::cust("false") } else { unlisted })
}

fn workspaces_shut_out(pool: &Pool) -> Select<workspace::Entity> {
    let unlisted = Condition::all()
        .add(workspace::Column::Id.not_in_subquery(listed(pool.id, Column::WorkspaceId, false)))
        .add(workspace::Column::ProjectId.not_in_subquery(listed(pool.id, Column::ProjectId, false)));
    let excluded = workspace::Column::Id.in_subquery(listed(pool.id, Column::WorkspaceId, true));
    workspaces_on(pool).filter(Condition::any().add(excluded).add_option((!pool.serves_all).then_some(unlisted)))
}

fn listed(pool: PoolId, kind: Column, is_excluded: bool) -> SelectStatement {
    let rows = Entity::find().filter(Column::PoolId.eq(pool)).filter(Column::IsExcluded.eq(is_excluded));
    rows.filter(kind.is_not_null()).select_only().column(kind).into_query()
}

/// On the table of pools: those that the workspace and the project of these names may use.
pub(super) fn open_to<A: InOrganization>(
    permit: &Permit<A>,
    workspace: Option<&str>,
    project: Option<&str>,
) -> Condition {
    use super::entity::Column::{Id, ServesAll};
    let naming = |kind: Column, ids: SelectStatement, is_excluded: bool| {
        let rows = Entity::find().filter(kind.in_subquery(ids)).filter(Column::IsExcluded.eq(is_excluded));
        rows.select_only().column(Column::PoolId).into_query()
    };
    let for_workspace = |name| {
        let found = workspaces::seen(permit).filter(named(workspace::Column::Name, name)).select_only();
        let [own, parent] =
            [workspace::Column::Id, workspace::Column::ProjectId].map(|id| found.clone().column(id).into_query());
        let allowed = Condition::any()
            .add(ServesAll.eq(true))
            .add(Id.in_subquery(naming(Column::WorkspaceId, own.clone(), false)))
            .add(Id.in_subquery(naming(Column::ProjectId, parent, false)));
        Condition::all().add(allowed).add(Id.not_in_subquery(naming(Column::WorkspaceId, own, true)))
    };
    let for_project = |name| {
        let found = projects::seen(permit).filter(named(project::Column::Name, name));
        let own = found.select_only().column(project::Column::Id).into_query();
        Condition::any().add(ServesAll.eq(true)).add(Id.in_subquery(naming(Column::ProjectId, own, false)))
    };
    Condition::all().add_option(workspace.map(for_workspace)).add_option(project.map(for_project))
}
