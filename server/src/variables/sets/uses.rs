//! The workspaces and projects to which each variable set is applied.

use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};
use terrace_model::id::{OrganizationId, ProjectId, VariableSetId, WorkspaceId};
use terrace_model::precedence::{Reach, Standing};

pub use self::entity::Model as Use;
use self::entity::{Column, Entity};
use super::VariableSet;
use crate::access::Clearance;
use crate::platform::db::{Tx, require_all};
use crate::workspaces::{self, Workspace};
use crate::{Error, Result, projects};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{ProjectId, VariableSetId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "variable_set_uses")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub set_id: VariableSetId,
        pub workspace_id: Option<WorkspaceId>,
        pub project_id: Option<ProjectId>,
    }

    crate::plain_entity!();
}

#[derive(serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Targets {
    Workspaces(Vec<WorkspaceId>),
    Projects(Vec<ProjectId>),
}

#[derive(serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Add(Targets),
    Remove(Targets),
    Replace(Targets),
}

impl Targets {
    fn column(&self) -> Column {
        match self {
            Self::Workspaces(_) => Column::WorkspaceId,
            Self::Projects(_) => Column::ProjectId,
        }
    }

    /// Each once, as a workspace or a project.
    fn pairs(&self) -> std::collections::BTreeSet<(Option<WorkspaceId>, Option<ProjectId>)> {
        match self {
            Self::Workspaces(ids) => ids.iter().map(|&id| (Some(id), None)).collect(),
            Self::Projects(ids) => ids.iter().map(|&id| (None, Some(id))).collect(),
        }
    }

    async fn check(&self, tx: &Tx, set: &VariableSet) -> Result<()> {
        let outside = || Error::invalid("", "A set that a project owns applies only within that project.");
        match (self, set.project_id) {
            (Self::Projects(ids), Some(owner)) if ids.iter().any(|&id| id != owner) => Err(outside()),
            (Self::Projects(ids), _) => projects::require_in(tx, set.organization_id, "projects", ids).await,
            (Self::Workspaces(ids), None) => workspaces::require_in(tx, set.organization_id, "workspaces", ids).await,
            (Self::Workspaces(ids), Some(owner)) => {
                use workspaces::entity::{Column, Entity};
                let members = Entity::find().filter(Column::ProjectId.eq(owner));
                require_all(tx, "workspaces", members, Column::Id, ids).await.map_err(|error| match error {
                    Error::Invalid(_) => outside(),
                    other => other,
                })
            }
        }
    }
}

/// The caller holds the set's row.
pub(super) async fn edit(tx: &Tx, set: &VariableSet, edit: &Edit) -> Result<()> {
    let (Edit::Add(targets) | Edit::Remove(targets) | Edit::Replace(targets)) = edit;
    if !matches!(edit, Edit::Remove(_)) {
        targets.check(tx, set).await?;
    }
    let mut given = targets.pairs();
    let own = Entity::find().filter(Column::SetId.eq(set.id)).filter(targets.column().is_not_null());
    for row in own.all(tx.db()).await? {
        let is_given = given.remove(&(row.workspace_id, row.project_id));
        if matches!((edit, is_given), (Edit::Remove(_), true) | (Edit::Replace(_), false)) {
            Entity::delete_by_id(row.id).exec(tx.db()).await?;
        }
    }
    for (workspace_id, project_id) in given.into_iter().filter(|_| !matches!(edit, Edit::Remove(_))) {
        tx.append(&Use { id: 0, set_id: set.id, workspace_id, project_id }).await?;
    }
    Ok(())
}

/// Only the uses in places that the actor may see.
pub(super) async fn of_sets(
    db: &impl ConnectionTrait,
    by: &Clearance,
    sets: impl Iterator<Item = VariableSetId>,
) -> Result<Vec<Use>> {
    let seen = |column: Column, place| Condition::all().add(column.is_not_null()).add(place);
    let seen = Condition::any()
        .add(seen(Column::WorkspaceId, by.in_workspace_seen(Column::WorkspaceId)))
        .add(seen(Column::ProjectId, by.in_project_seen(Column::ProjectId)));
    Ok(Entity::find().filter(Column::SetId.is_in(sets)).filter(seen).order_by_asc(Column::Id).all(db).await?)
}

fn used_by(place: Expr) -> Expr {
    super::Column::Id.in_subquery(Entity::find().select_only().column(Column::SetId).filter(place).into_query())
}

/// The sets that apply throughout a project, and to one of its workspaces if that is given.
pub(super) fn reaching(
    organization: OrganizationId,
    project: ProjectId,
    workspace: Option<WorkspaceId>,
) -> Select<super::Entity> {
    let owner = Condition::any().add(super::Column::ProjectId.is_null()).add(super::Column::ProjectId.eq(project));
    let ways = Condition::any()
        .add(super::Column::IsGlobal.eq(true))
        .add(used_by(Column::ProjectId.eq(project)))
        .add_option(workspace.map(|id| used_by(Column::WorkspaceId.eq(id))));
    super::within(organization).filter(owner).filter(ways)
}

pub(crate) async fn applying(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Vec<(VariableSet, Standing)>> {
    let sets = reaching(workspace.organization_id, workspace.project_id, Some(workspace.id)).all(db).await?;
    if sets.is_empty() {
        return Ok(Vec::new());
    }
    let direct = Entity::find().filter(Column::WorkspaceId.eq(workspace.id)).all(db).await?;
    let stand = |set: VariableSet| {
        let reach = match (set.is_global, direct.iter().any(|one| one.set_id == set.id)) {
            (true, _) => Reach::Global,
            (false, true) => Reach::Workspace,
            (false, false) => Reach::Project,
        };
        let standing = Standing {
            name: set.name.clone(),
            priority: set.priority,
            owned_by_project: set.project_id.is_some(),
            reach,
        };
        (set, standing)
    };
    Ok(sets.into_iter().map(stand).collect())
}
