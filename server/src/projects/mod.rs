//! Projects group workspaces, and pass their tags, variable sets and execution mode on to them.

pub(crate) mod api;
pub(crate) mod entity;

use std::collections::HashMap;

pub use entity::Model as Project;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::execution::Execution;
use terrace_model::id::{OrganizationId, ProjectId, kind};
use terrace_model::{approval, names};

use self::entity::{Column, Entity};
use crate::access::actions::{Browse, CreateProject, DeleteProject, ReadProject, SetProjectApprovals, UpdateProject};
use crate::access::{Action, InOrganization, Permit};
use crate::platform::Json;
use crate::platform::db::{Require, Tx, containing, lower, require_all};
use crate::platform::paging::{Page, PageRequest};
use crate::pools::scope::{self, Chooser};
use crate::tags::{self, Holder};
use crate::{App, Error, Result, approval_rules, audit, runs, variables, workspaces};

/// `None` keeps a setting as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    /// `Some(None)` follows the organization.
    pub execution: Option<Option<Execution>>,
    pub approvals: Option<approval::Changes>,
    pub idle_limit: Option<Option<terrace_model::expiry::Span>>,
    pub tags: Vec<tags::Edit>,
}

#[derive(Default)]
pub struct Filter {
    pub names: Vec<String>,
    pub search: String,
    pub tags: Vec<tags::Wanted>,
    pub order: Order,
}

#[derive(Default, Clone, Copy, strum::EnumString)]
pub enum Order {
    #[default]
    #[strum(serialize = "-created-at")]
    Newest,
    #[strum(serialize = "name")]
    Name,
    #[strum(serialize = "-name")]
    NameDescending,
}

impl Changes {
    async fn applied_to<A: InOrganization>(&mut self, tx: &Tx, permit: &Permit<A>, old: &Project) -> Result<Project> {
        let rule = self.approvals.take().unwrap_or_default();
        let project = Project {
            approvals: Json(approval_rules::changed(tx, permit, old.approvals.0.clone(), rule).await?),
            name: names::project(self.name.as_ref().unwrap_or(&old.name))?,
            description: names::paragraph("description", self.description.as_ref().unwrap_or(&old.description), 2000)?,
            execution: self.execution.unwrap_or(old.execution),
            idle_limit: self.idle_limit.unwrap_or(old.idle_limit),
            ..old.clone()
        };
        // These decide what can be applied without a review.
        let is_guarded = (&project.approvals, project.execution, project.idle_limit)
            != (&old.approvals, old.execution, old.idle_limit);
        if is_guarded && !permit.may::<SetProjectApprovals>() {
            return Err(Error::Denied(
                "Only an admin of its workspaces changes a project's approvals, execution mode or idle limit."
                    .to_owned(),
            ));
        }
        Ok(project)
    }
}

pub async fn create(app: &App, permit: Permit<CreateProject>, mut changes: Changes) -> Result<Project> {
    let tx = app.db.begin().await?;
    let project = changes.applied_to(&tx, &permit, &Project::blank(permit.target())).await?;
    tx.insert(&project).await.map_err(|error| name_taken(error, &project))?;
    scope::check(&tx, project.organization_id, Chooser::Project(project.id), project.execution.unwrap_or_default())
        .await?;
    audit::record(&tx, &permit, json!({"project": project.id, "after": settings(&project)})).await?;
    tags::edit(&tx, &permit, Holder::Project(project.id), changes.tags).await?;
    tx.commit().await?;
    Ok(project)
}

pub async fn update(app: &App, permit: Permit<UpdateProject>, changes: Changes) -> Result<Project> {
    change(app, permit, changes).await
}

pub async fn set_approvals(app: &App, permit: Permit<SetProjectApprovals>, rule: approval::Changes) -> Result<Project> {
    change(app, permit, Changes { approvals: Some(rule), ..Changes::default() }).await
}

async fn change<A: Action<Target = kind::Project>>(
    app: &App,
    permit: Permit<A>,
    mut changes: Changes,
) -> Result<Project> {
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let project = changes.applied_to(&tx, &permit, &before).await?;
    tx.save(&project).await.map_err(|error| name_taken(error, &project))?;
    if project.execution != before.execution {
        workspaces::redirect_heirs(app, &tx, workspaces::entity::Column::ProjectId.eq(project.id)).await?;
        let chosen = project.execution.unwrap_or(permit.organization().execution);
        scope::check(&tx, project.organization_id, Chooser::Project(project.id), chosen).await?;
    }
    if settings(&before) != settings(&project) {
        audit::record(&tx, &permit, json!({"before": settings(&before), "after": settings(&project)})).await?;
    }
    tags::edit(&tx, &permit, Holder::Project(project.id), changes.tags).await?;
    tx.commit().await?;
    if project.approvals != before.approvals {
        runs::approvals::rebind(app, project.organization_id, workspaces::entity::Column::ProjectId.eq(project.id))
            .await?;
    }
    Ok(project)
}

pub async fn delete(app: &App, permit: Permit<DeleteProject>) -> Result<()> {
    let (tx, id) = (app.db.begin().await?, permit.target());
    let project = tx.lock(Entity::find_by_id(id)).await?;
    let members = workspaces::entity::Entity::find().filter(workspaces::entity::Column::ProjectId.eq(id));
    let sets = variables::sets::entity::Entity::find().filter(variables::sets::entity::Column::ProjectId.eq(id));
    if id == permit.organization().default_project_id {
        return Err(Error::conflict("The default project cannot be deleted."));
    } else if let Some(workspace) = members.one(tx.db()).await? {
        return Err(Error::conflict(format!(
            "The project still has the workspace {}. Move or delete it.",
            workspace.name
        )));
    } else if let Some(set) = sets.one(tx.db()).await? {
        return Err(Error::conflict(format!("The project still owns the variable set {}. Delete it first.", set.name)));
    }
    Entity::delete_by_id(id).exec(tx.db()).await?;
    audit::record(&tx, &permit, settings(&project)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadProject>) -> Result<Project> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<Browse>, filter: &Filter, page: PageRequest) -> Result<Page<Project>> {
    let mut select = seen(permit).filter(containing(Column::Name, &filter.search));
    if !filter.names.is_empty() {
        let any = filter.names.iter().map(|name| crate::platform::db::named(Column::Name, name));
        select = select.filter(any.fold(sea_orm::Condition::any(), sea_orm::Condition::add));
    }
    let select = filter.tags.iter().fold(select, |select, tag| select.filter(tag.on_project()));
    let select = match filter.order {
        Order::Newest => select.order_by_desc(Column::CreatedAt).order_by_asc(Column::Id),
        Order::Name => select.order_by_asc(lower(Column::Name)),
        Order::NameDescending => select.order_by_desc(lower(Column::Name)),
    };
    page.fetch(app.db.reader(), select).await
}

/// Every project that the actor may see, by name, for a menu.
pub async fn all<A: InOrganization>(app: &App, permit: &Permit<A>) -> Result<Vec<Project>> {
    Ok(seen(permit).order_by_asc(lower(Column::Name)).all(app.db.reader()).await?)
}

/// Those in which the actor may create a workspace.
pub async fn open_to<A: InOrganization>(app: &App, permit: &Permit<A>) -> Result<Vec<Project>> {
    let (mut projects, powers) = (all(app, permit).await?, permit.powers_in_projects(app).await?);
    projects.retain(|project| powers.in_project(project.id).may::<crate::access::actions::CreateWorkspace>());
    Ok(projects)
}

/// The projects of things that the permit led to.
pub async fn by_ids<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    ids: impl IntoIterator<Item = ProjectId>,
) -> Result<HashMap<ProjectId, Project>> {
    let found = within(permit.organization().id).filter(Column::Id.is_in(ids)).all(app.db.reader()).await?;
    Ok(found.into_iter().map(|project| (project.id, project)).collect())
}

pub async fn seen_by_ids<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    ids: impl IntoIterator<Item = ProjectId>,
) -> Result<HashMap<ProjectId, Project>> {
    let found = seen(permit).filter(Column::Id.is_in(ids)).all(app.db.reader()).await?;
    Ok(found.into_iter().map(|project| (project.id, project)).collect())
}

pub async fn of_workspace<A: Action<Target = kind::Workspace>>(app: &App, permit: &Permit<A>) -> Result<Project> {
    Entity::find_by_id(permit.workspace().project_id).require(app.db.reader()).await
}

pub(crate) async fn require_in(
    tx: &Tx,
    organization: OrganizationId,
    field: &'static str,
    ids: &[ProjectId],
) -> Result<()> {
    require_all(tx, field, within(organization), Column::Id, ids).await
}

pub(crate) fn seen<A: InOrganization>(permit: &Permit<A>) -> Select<Entity> {
    within(permit.organization().id).filter(permit.clearance().in_project_seen(Column::Id))
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization))
}

fn name_taken(error: Error, project: &Project) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", project.name))
}

fn settings(project: &Project) -> Value {
    json!({
        "name": project.name,
        "description": project.description,
        "execution": project.execution,
        "approvals": project.approvals,
        "destroy_when_idle": project.idle_limit.map(|limit| limit.to_string()),
    })
}
