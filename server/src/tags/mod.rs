//! Tags on workspaces and projects. A workspace inherits each of its project's whose key it does not have.

pub(crate) mod api;
mod edit;
pub(crate) mod entity;
mod organization;

pub(crate) use edit::edit;
pub use edit::{Edit, Holder, Reference};
pub use entity::Model as Binding;
use sea_orm::sea_query::{Expr, SelectStatement};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::id::{ProjectId, WorkspaceId};

use self::entity::{Column, Entity};
use crate::access::{InOrganization, Permit};
use crate::projects::{self, Project};
use crate::workspaces::{self, Workspace};
use crate::{App, Result};

/// The tags of some workspaces or projects, in the order in which they were added.
pub struct Tags(Vec<Binding>);

impl Tags {
    pub async fn of_workspaces<A: InOrganization>(
        app: &App,
        permit: &Permit<A>,
        workspaces: &[Workspace],
    ) -> Result<Self> {
        let own = Column::WorkspaceId.is_in(workspaces.iter().map(|workspace| workspace.id));
        let inherited = Column::ProjectId.is_in(workspaces.iter().map(|workspace| workspace.project_id));
        Self::load(app, permit, Condition::any().add(own).add(inherited)).await
    }

    pub async fn of_projects<A: InOrganization>(app: &App, permit: &Permit<A>, projects: &[Project]) -> Result<Self> {
        Self::load(
            app,
            permit,
            Condition::any().add(Column::ProjectId.is_in(projects.iter().map(|project| project.id))),
        )
        .await
    }

    async fn load<A: InOrganization>(app: &App, permit: &Permit<A>, holders: Condition) -> Result<Self> {
        let mut found = Entity::find().filter(holders).order_by_asc(Column::Id).all(app.db.reader()).await?;
        found.retain(|binding| binding.organization_id == permit.organization().id);
        Ok(Self(found))
    }

    pub fn on_workspace(&self, id: WorkspaceId) -> impl Iterator<Item = &Binding> + Clone {
        self.0.iter().filter(move |binding| binding.workspace_id == Some(id))
    }

    pub fn on_project(&self, id: ProjectId) -> impl Iterator<Item = &Binding> + Clone {
        self.0.iter().filter(move |binding| binding.project_id == Some(id))
    }

    /// Its own, then those that it inherits.
    pub fn effective(&self, workspace: &Workspace) -> impl Iterator<Item = &Binding> + Clone + use<'_> {
        let own = self.on_workspace(workspace.id);
        let taken = own.clone();
        own.chain(self.on_project(workspace.project_id).filter(move |one| taken.clone().all(|own| own.key != one.key)))
    }
}

/// A tag to search for. With no value, any value matches.
pub struct Wanted {
    pub key: String,
    pub value: String,
}

impl Wanted {
    /// Reads `env` or `env=prod`.
    pub fn typed(text: &str) -> Self {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        Self { key: key.trim().to_owned(), value: value.trim().to_owned() }
    }

    pub(crate) fn on_project(&self) -> Expr {
        projects::entity::Column::Id.in_subquery(self.holders(Column::ProjectId, &self.value))
    }

    pub(crate) fn on_workspace(&self) -> Condition {
        use workspaces::entity::Column::{Id, ProjectId};
        let inherited = Condition::all()
            .add(ProjectId.in_subquery(self.holders(Column::ProjectId, &self.value)))
            .add(Id.not_in_subquery(self.holders(Column::WorkspaceId, "")));
        Condition::any().add(Id.in_subquery(self.holders(Column::WorkspaceId, &self.value))).add(inherited)
    }

    fn holders(&self, holder: Column, value: &str) -> SelectStatement {
        let keyed =
            Entity::find().select_only().column(holder).filter(holder.is_not_null()).filter(Column::Key.eq(&self.key));
        keyed
            .apply_if(Some(value).filter(|value| !value.is_empty()), |keyed, value| {
                keyed.filter(Column::Value.eq(value))
            })
            .into_query()
    }
}
