//! Organizations, each with an owners team and a default project.

pub(crate) mod api;
pub(crate) mod entity;
pub(crate) mod member;
pub(crate) mod project;
pub(crate) mod team;

pub use entity::Model as Organization;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde_json::json;
use terrace_model::id::{OrganizationId, ProjectId, TeamId, UserId};
use terrace_model::names;

use self::entity::{Column, Entity};
use crate::access::actions::{CreateOrganization, ListWorkspaces, ReadAccount};
use crate::access::{self, Actor, Permit};
use crate::platform::db::{Tx, lower, now};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

/// These follow `/app/` in the address of a page.
const RESERVED_NAMES: &[&str] = &["organizations", "settings"];

/// The permit's user becomes the first owner.
pub async fn create(app: &App, permit: Permit<CreateOrganization>, name: &str, email: &str) -> Result<Organization> {
    let tx = app.db.begin().await?;
    let organization = insert(&tx, permit.actor(), name, email).await?;
    add_owner(&tx, permit.actor(), &organization, permit.target()).await?;
    tx.commit().await?;
    Ok(organization)
}

pub(crate) async fn insert(tx: &Tx, actor: &Actor, name: &str, email: &str) -> Result<Organization> {
    let name = names::slug("name", name)?;
    let taken = format!("The name {name} is already taken.");
    if RESERVED_NAMES.contains(&name.to_lowercase().as_str()) {
        return Err(Error::invalid("name", taken));
    }
    let (id, project, owners) = (OrganizationId::generate(), ProjectId::generate(), TeamId::generate());
    let email = names::email(email)?;
    let organization =
        Organization { id, name, email, default_project_id: project, owners_team_id: owners, created_at: now() };
    tx.insert(&organization).await.map_err(|error| error.if_taken("name", taken))?;
    tx.insert(&project::Model { id: project, organization_id: id, name: "Default Project".to_owned() }).await?;
    tx.insert(&team::Model { id: owners, organization_id: id, name: "owners".to_owned() }).await?;
    audit::record_event(tx, actor, Some(id), "organization.create", id, json!({"name": organization.name})).await?;
    Ok(organization)
}

async fn add_owner(tx: &Tx, actor: &Actor, organization: &Organization, user_id: UserId) -> Result<()> {
    let team_id = organization.owners_team_id;
    tx.insert(&member::Model { user_id, team_id }).await?;
    audit::record_event(tx, actor, Some(organization.id), "team.add_member", team_id, json!({"user": user_id})).await
}

/// The demo's organization is made before any user exists, and goes to the first site admin.
pub(crate) async fn adopt_ownerless(tx: &Tx, admin: UserId) -> Result<()> {
    let staffed = member::Entity::find().select_only().column(member::Column::TeamId).into_query();
    for organization in Entity::find().filter(Column::OwnersTeamId.not_in_subquery(staffed)).all(tx.db()).await? {
        add_owner(tx, &Actor::System, &organization, admin).await?;
    }
    Ok(())
}

pub async fn list(app: &App, permit: &Permit<ReadAccount>, page: PageRequest) -> Result<Page<Organization>> {
    let own = Entity::find().filter(Column::OwnersTeamId.in_subquery(access::memberships(permit.target())));
    page.fetch(app.db.reader(), own.order_by_asc(lower(Column::Name))).await
}

async fn projects(
    app: &App,
    permit: &Permit<ListWorkspaces>,
    names: Vec<String>,
    page: PageRequest,
) -> Result<Page<project::Model>> {
    use project::{Column, Entity};
    let mut select = Entity::find().filter(Column::OrganizationId.eq(permit.target()));
    if !names.is_empty() {
        select = select.filter(Column::Name.is_in(names));
    }
    page.fetch(app.db.reader(), select.order_by_asc(Column::Name)).await
}
