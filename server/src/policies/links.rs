//! What a policy set has, and where it holds.

use std::collections::BTreeSet;

use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde::Serialize;
use terrace_model::id::{PolicyId, PolicySetId, ProjectId, WorkspaceId};

use self::entity::{Column, Entity, Model};
use super::Policy;
use super::sets::{self, PolicySet};
use crate::access::Permit;
use crate::access::actions::{ListRuns, ReadPolicySet};
use crate::jsonapi::id_in;
use crate::platform::db::{Tx, require_all};
use crate::workspaces::{self, Workspace};
use crate::{App, Result, projects};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{PolicyId, PolicySetId, ProjectId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "policy_set_links")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub set_id: PolicySetId,
        pub policy_id: Option<PolicyId>,
        pub workspace_id: Option<WorkspaceId>,
        pub project_id: Option<ProjectId>,
        pub is_excluded: bool,
    }

    crate::plain_entity!();
}

#[derive(Clone, Copy, strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Link {
    Policies,
    Workspaces,
    Projects,
    WorkspaceExclusions,
    ProjectExclusions,
}

#[derive(Clone, Copy, PartialEq)]
pub enum How {
    Add,
    Remove,
    Replace,
}

pub struct Edit {
    pub link: Link,
    pub how: How,
    pub ids: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Links {
    pub policies: Vec<PolicyId>,
    pub workspaces: Vec<WorkspaceId>,
    pub projects: Vec<ProjectId>,
    /// An exclusion outweighs everything else.
    pub excluded_workspaces: Vec<WorkspaceId>,
    pub excluded_projects: Vec<ProjectId>,
}

pub async fn read(app: &App, permit: &Permit<ReadPolicySet>) -> Result<Links> {
    of(app.db.reader(), permit.target()).await
}

pub(super) async fn of(db: &impl ConnectionTrait, set: PolicySetId) -> Result<Links> {
    let mut links = Links::default();
    for row in Entity::find().filter(Column::SetId.eq(set)).order_by_asc(Column::Id).all(db).await? {
        links.policies.extend(row.policy_id);
        if row.is_excluded { &mut links.excluded_workspaces } else { &mut links.workspaces }.extend(row.workspace_id);
        if row.is_excluded { &mut links.excluded_projects } else { &mut links.projects }.extend(row.project_id);
    }
    Ok(links)
}

/// Each policy's id, once for every set that has it.
pub(super) async fn of_policies(app: &App, all: &[Policy]) -> Result<Vec<PolicyId>> {
    let rows = Entity::find().filter(Column::PolicyId.is_in(all.iter().map(|policy| policy.id)));
    Ok(rows.select_only().column(Column::PolicyId).into_tuple().all(app.db.reader()).await?)
}

/// The caller holds the set's row.
pub(super) async fn edit(tx: &Tx, set: &PolicySet, Edit { link, how, ids }: Edit) -> Result<()> {
    let (field, organization) = (link.into(), set.organization_id);
    let is_excluded = matches!(link, Link::WorkspaceExclusions | Link::ProjectExclusions);
    let blank = Model { id: 0, set_id: set.id, policy_id: None, workspace_id: None, project_id: None, is_excluded };
    let ids = BTreeSet::from_iter(ids);
    let (column, rows): (_, Vec<_>) = match link {
        Link::Policies => {
            let ids = parsed(field, &ids)?;
            require_all(tx, field, super::within(organization), super::Column::Id, &ids).await?;
            (Column::PolicyId, ids.into_iter().map(|id| Model { policy_id: Some(id), ..blank }).collect())
        }
        Link::Workspaces | Link::WorkspaceExclusions => {
            let ids = parsed(field, &ids)?;
            workspaces::require_in(tx, organization, field, &ids).await?;
            (Column::WorkspaceId, ids.into_iter().map(|id| Model { workspace_id: Some(id), ..blank }).collect())
        }
        Link::Projects | Link::ProjectExclusions => {
            let ids = parsed(field, &ids)?;
            projects::require_in(tx, organization, field, &ids).await?;
            (Column::ProjectId, ids.into_iter().map(|id| Model { project_id: Some(id), ..blank }).collect())
        }
    };
    let own = Entity::delete_many().filter(Column::SetId.eq(set.id)).filter(Column::IsExcluded.eq(is_excluded));
    own.filter(if how == How::Replace { column.is_not_null() } else { column.is_in(ids) }).exec(tx.db()).await?;
    for row in rows.iter().filter(|_| how != How::Remove) {
        tx.append(row).await?;
    }
    Ok(())
}

fn parsed<K: terrace_model::id::Kind>(
    field: &'static str,
    ids: &BTreeSet<String>,
) -> Result<Vec<terrace_model::id::Id<K>>> {
    ids.iter().map(|id| id_in(field, id)).collect()
}

/// The names of the sets that hold in a workspace.
pub async fn names_over(app: &App, permit: &Permit<ListRuns>) -> Result<Vec<String>> {
    Ok(sets_over(app.db.reader(), permit.workspace()).await?.into_iter().map(|set| set.name).collect())
}

pub(crate) async fn sets_over(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Vec<PolicySet>> {
    use sets::entity::Column::{Id, IsGlobal};
    let naming = |is_excluded: bool| {
        let place =
            Condition::any().add(Column::WorkspaceId.eq(workspace.id)).add(Column::ProjectId.eq(workspace.project_id));
        let rows = Entity::find().filter(place).filter(Column::IsExcluded.eq(is_excluded));
        rows.select_only().column(Column::SetId).into_query()
    };
    let attached = Condition::any().add(IsGlobal.eq(true)).add(Id.in_subquery(naming(false)));
    Ok(sets::within(workspace.organization_id)
        .filter(attached)
        .filter(Id.not_in_subquery(naming(true)))
        .all(db)
        .await?)
}
