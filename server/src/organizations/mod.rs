//! Organizations, each with an owners team and a default project.

pub(crate) mod api;
mod delete;
pub(crate) mod entity;
pub(crate) mod member;
pub(crate) mod team;

pub use delete::delete;
pub use entity::Model as Organization;
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde::Deserialize;
use serde_json::{Value, json};
use terrace_model::engine::{Engine, ExecutionMode};
use terrace_model::id::{OrganizationId, ProjectId, TeamId, UserId};
use terrace_model::names;

use self::entity::{Column, Entity};
use crate::access::actions::{CreateOrganization, ReadAccount, UpdateOrganization};
use crate::access::{self, Actor, Permit};
use crate::platform::db::{Tx, containing, lower, now};
use crate::platform::paging::{Page, PageRequest};
use crate::projects::Project;
use crate::{App, Error, Result, audit, runs};

/// These follow `/app/` in the address of a page.
const RESERVED_NAMES: &[&str] = &["organizations", "runs", "settings"];

/// `None` keeps a setting as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "OrganizationChanges", description = "")]
pub struct Changes {
    pub name: Option<String>,
    pub email: Option<String>,
    pub default_execution_mode: Option<ExecutionMode>,
    pub default_engine: Option<Engine>,
}

impl Changes {
    fn apply(self, old: Organization) -> Result<Organization> {
        let organization = Organization {
            name: names::slug("name", self.name.as_ref().unwrap_or(&old.name))?,
            email: names::email(self.email.as_ref().unwrap_or(&old.email))?,
            execution_mode: self.default_execution_mode.unwrap_or(old.execution_mode),
            engine: self.default_engine.unwrap_or(old.engine),
            ..old
        };
        match RESERVED_NAMES.contains(&organization.name.to_lowercase().as_str()) {
            true => Err(Error::invalid("name", taken(&organization))),
            false => Ok(organization),
        }
    }
}

/// The permit's user becomes the first owner.
pub async fn create(app: &App, permit: Permit<CreateOrganization>, changes: Changes) -> Result<Organization> {
    let tx = app.db.begin().await?;
    let organization = insert(&tx, permit.actor(), changes).await?;
    add_owner(&tx, permit.actor(), &organization, permit.target()).await?;
    tx.commit().await?;
    Ok(organization)
}

pub(crate) async fn insert(tx: &Tx, actor: &Actor, changes: Changes) -> Result<Organization> {
    let (id, default_project_id, owners_team_id) =
        (OrganizationId::generate(), ProjectId::generate(), TeamId::generate());
    let (name, email, execution_mode, engine) = Default::default();
    let blank =
        Organization { id, name, email, default_project_id, owners_team_id, execution_mode, engine, created_at: now() };
    let organization = changes.apply(blank)?;
    tx.insert(&organization).await.map_err(|error| error.if_taken("name", taken(&organization)))?;
    tx.insert(&Project { id: default_project_id, name: "Default Project".to_owned(), ..Project::blank(id) }).await?;
    tx.insert(&team::Model { id: owners_team_id, organization_id: id, name: "owners".to_owned() }).await?;
    audit::record_event(tx, actor, Some(id), "organization.create", id, settings(&organization)).await?;
    Ok(organization)
}

pub async fn update(app: &App, permit: Permit<UpdateOrganization>, changes: Changes) -> Result<Organization> {
    let tx = app.db.begin().await?;
    let before = lock(&tx, permit.target()).await?;
    let organization = changes.apply(before.clone())?;
    if organization.name != before.name {
        runs::refuse_rename(&tx, runs::entity::Column::OrganizationId.eq(before.id)).await?;
    }
    tx.save(&organization).await.map_err(|error| error.if_taken("name", taken(&organization)))?;
    audit::record(&tx, &permit, json!({"before": settings(&before), "after": settings(&organization)})).await?;
    tx.commit().await?;
    Ok(organization)
}

pub(crate) async fn lock(tx: &Tx, id: OrganizationId) -> Result<Organization> {
    tx.lock(Entity::find_by_id(id)).await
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

/// Those whose name or email contains `search`.
pub async fn list(
    app: &App,
    permit: &Permit<ReadAccount>,
    search: &str,
    page: PageRequest,
) -> Result<Page<Organization>> {
    let own = Entity::find().filter(Column::OwnersTeamId.in_subquery(access::memberships(permit.target())));
    let found =
        own.filter(Condition::any().add(containing(Column::Name, search)).add(containing(Column::Email, search)));
    page.fetch(app.db.reader(), found.order_by_asc(lower(Column::Name))).await
}

fn taken(organization: &Organization) -> String {
    format!("The name {} is already taken.", organization.name)
}

fn settings(organization: &Organization) -> Value {
    let Organization { name, email, execution_mode, engine, .. } = organization;
    json!({"name": name, "email": email, "execution_mode": execution_mode, "engine": engine})
}
