//! Variable sets: variables that several workspaces share.

pub(crate) mod api;
pub(crate) mod entity;
pub mod uses;

pub use entity::Model as VariableSet;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::id::{OrganizationId, ProjectId, VariableSetId, WorkspaceId};
use terrace_model::names;
use terrace_model::precedence::Standing;

use self::entity::{Column, Entity};
use super::Shown;
use crate::access::actions::*;
use crate::access::{Action, InOrganization, Permit};
use crate::platform::db::{Require, Tx, containing, now};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

/// `None` keeps a setting as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    pub is_global: Option<bool>,
    pub priority: Option<bool>,
    pub uses: Vec<uses::Edit>,
}

/// A set with where it is applied and what it holds.
pub struct Detailed {
    pub set: VariableSet,
    pub workspaces: Vec<WorkspaceId>,
    pub projects: Vec<ProjectId>,
    pub variables: Vec<Shown>,
}

impl Changes {
    fn applied_to(&self, old: VariableSet) -> Result<VariableSet> {
        let set = VariableSet {
            name: names::title(self.name.as_ref().unwrap_or(&old.name))?,
            description: names::paragraph("description", self.description.as_ref().unwrap_or(&old.description), 2000)?,
            is_global: self.is_global.unwrap_or(old.is_global),
            priority: self.priority.unwrap_or(old.priority),
            updated_at: now(),
            ..old
        };
        if set.is_global && set.project_id.is_some() {
            return Err(Error::invalid("global", "A set that a project owns cannot be global."));
        }
        Ok(set)
    }

    async fn edit_uses(&self, tx: &Tx, set: &VariableSet) -> Result<()> {
        for edit in &self.uses {
            uses::edit(tx, set, edit).await?;
        }
        Ok(())
    }
}

pub async fn create(
    app: &App,
    viewer: &Permit<Browse>,
    owner: Option<ProjectId>,
    changes: Changes,
) -> Result<VariableSet> {
    match owner {
        Some(project) => {
            insert(app, viewer.on_named::<CreateProjectVariableSet>(app, "parent", project).await?, owner, changes)
                .await
        }
        None => insert(app, viewer.also::<CreateVariableSet>()?, None, changes).await,
    }
}

async fn insert<A: InOrganization>(
    app: &App,
    permit: Permit<A>,
    owner: Option<ProjectId>,
    changes: Changes,
) -> Result<VariableSet> {
    let (id, organization_id, (name, description, is_global, priority)) =
        (VariableSetId::generate(), permit.organization().id, Default::default());
    let set = changes.applied_to(VariableSet {
        id,
        organization_id,
        project_id: owner,
        name,
        description,
        is_global,
        priority,
        updated_at: now(),
    })?;
    let tx = app.db.begin().await?;
    tx.insert(&set).await.map_err(|error| name_taken(error, &set))?;
    changes.edit_uses(&tx, &set).await?;
    audit::record(&tx, &permit, json!({"set": id, "after": settings(&set), "uses": changes.uses})).await?;
    tx.commit().await?;
    Ok(set)
}

pub async fn update(app: &App, permit: Permit<UpdateVariableSet>, changes: Changes) -> Result<VariableSet> {
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let set = changes.applied_to(before.clone())?;
    tx.save(&set).await.map_err(|error| name_taken(error, &set))?;
    changes.edit_uses(&tx, &set).await?;
    audit::record(&tx, &permit, json!({"before": settings(&before), "after": settings(&set), "uses": changes.uses}))
        .await?;
    tx.commit().await?;
    Ok(set)
}

pub async fn delete(app: &App, permit: Permit<DeleteVariableSet>) -> Result<()> {
    let tx = app.db.begin().await?;
    let set = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(set.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, settings(&set)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadVariableSet>) -> Result<VariableSet> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<Browse>, search: &str, page: PageRequest) -> Result<Page<VariableSet>> {
    let mut found = within(permit.target()).filter(containing(Column::Name, search));
    if !permit.may::<ReadVariableSet>() {
        let powers = permit.powers_in_projects(app).await?;
        found = found.filter(Column::ProjectId.is_in(powers.projects_with(ReadVariableSet::NEEDS)));
    }
    page.fetch(app.db.reader(), found).await
}

pub async fn list_for_project(
    app: &App,
    permit: &Permit<ListProjectVariableSets>,
    search: &str,
    page: PageRequest,
) -> Result<Page<VariableSet>> {
    let reaching = uses::reaching(permit.organization().id, permit.target(), None);
    page.fetch(app.db.reader(), reaching.filter(containing(Column::Name, search))).await
}

/// Each with how it comes to apply.
pub async fn of_workspace(app: &App, permit: &Permit<ListVariables>) -> Result<Vec<(VariableSet, Standing)>> {
    uses::applying(app.db.reader(), permit.workspace()).await
}

/// For sets that the permit led to.
pub async fn detail<A: InOrganization>(app: &App, permit: &Permit<A>, sets: &[VariableSet]) -> Result<Vec<Detailed>> {
    use super::entity::{Column, Entity};
    let ids = || sets.iter().filter(|set| set.organization_id == permit.organization().id).map(|set| set.id);
    let uses = uses::of_sets(app.db.reader(), permit.clearance(), ids()).await?;
    let rows =
        Entity::find().filter(Column::SetId.is_in(ids())).order_by_desc(Column::Category).order_by_asc(Column::Key);
    let variables =
        rows.all(app.db.reader()).await?.into_iter().map(|row| super::show(app, row)).collect::<Result<Vec<_>>>()?;
    let detail = |set: &VariableSet| Detailed {
        workspaces: uses.iter().filter(|one| one.set_id == set.id).filter_map(|one| one.workspace_id).collect(),
        projects: uses.iter().filter(|one| one.set_id == set.id).filter_map(|one| one.project_id).collect(),
        variables: variables.iter().filter(|variable| variable.set == Some(set.id)).cloned().collect(),
        set: set.clone(),
    };
    Ok(sets.iter().map(detail).collect())
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::Name)
}

fn name_taken(error: Error, set: &VariableSet) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", set.name))
}

fn settings(set: &VariableSet) -> Value {
    json!({"name": set.name, "description": set.description, "project": set.project_id, "global": set.is_global, "priority": set.priority})
}
