//! Organizations, each with an owners team and a default project.

pub(crate) mod api;
mod delete;
pub(crate) mod entity;

pub use delete::delete;
pub use entity::Model as Organization;
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde::Deserialize;
use serde_json::{Value, json};
use terrace_model::engine::Engine;
use terrace_model::execution::ExecutionMode;
use terrace_model::id::{OrganizationId, PoolId, ProjectId, TeamId};
use terrace_model::names;

use self::entity::{Column, Entity};
use crate::access::actions::{AdministerSite, CreateOrganization, ReadAccount, UpdateOrganization};
use crate::access::{Actor, Permit};
use crate::platform::db::{Tx, containing, lower, now};
use crate::platform::paging::{Page, PageRequest};
use crate::pools::scope::{self, Chooser};
use crate::projects::Project;
use crate::teams::{Team, roster};
use crate::{App, Error, Result, accounts, audit, members, runs, workspaces};

/// These follow `/app/` in the address of a page.
const RESERVED_NAMES: &[&str] = &["admin", "organizations", "pulls", "runs", "settings"];

/// `None` keeps a setting as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "OrganizationChanges", description = "")]
pub struct Changes {
    pub name: Option<String>,
    pub email: Option<String>,
    pub default_execution_mode: Option<ExecutionMode>,
    /// A relationship in the API.
    #[serde(skip)]
    pub default_pool: Option<PoolId>,
    pub default_engine: Option<Engine>,
    pub user_tokens_enabled: Option<bool>,
    pub allow_force_delete_workspaces: Option<bool>,
}

impl Changes {
    fn apply(self, old: Organization) -> Result<Organization> {
        let execution = old.execution.changed(self.default_execution_mode, self.default_pool);
        let execution = execution.map_err(|mismatch| mismatch.about("default-agent-pool", "Default agent pool"))?;
        let organization = Organization {
            name: names::slug("name", self.name.as_ref().unwrap_or(&old.name))?,
            email: names::email(self.email.as_ref().unwrap_or(&old.email))?,
            execution: execution.unwrap_or(old.execution),
            engine: self.default_engine.unwrap_or(old.engine),
            allows_user_tokens: self.user_tokens_enabled.unwrap_or(old.allows_user_tokens),
            allows_force_delete: self.allow_force_delete_workspaces.unwrap_or(old.allows_force_delete),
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
    if !may_create(app, &permit).await? {
        return Err(Error::Denied("Only site admins create organizations here.".to_owned()));
    }
    let tx = app.db.begin().await?;
    let organization = insert(&tx, permit.actor(), changes).await?;
    add_owner(&tx, permit.actor(), &organization, &accounts::lock(&tx, permit.target()).await?).await?;
    tx.commit().await?;
    Ok(organization)
}

pub async fn may_create(app: &App, permit: &Permit<CreateOrganization>) -> Result<bool> {
    Ok(permit.may::<AdministerSite>() || accounts::policy::read(app).await?.anyone_creates_organizations)
}

pub(crate) async fn insert(tx: &Tx, actor: &Actor, changes: Changes) -> Result<Organization> {
    let (id, default_project_id, owners_team_id) =
        (OrganizationId::generate(), ProjectId::generate(), TeamId::generate());
    let (name, email, execution, engine) = Default::default();
    let blank = Organization {
        id,
        name,
        email,
        default_project_id,
        owners_team_id,
        execution,
        engine,
        concurrency_limit: None,
        allows_user_tokens: true,
        allows_force_delete: false,
        has_had_policies: false,
        created_at: now(),
    };
    let organization = changes.apply(blank)?;
    tx.insert(&organization).await.map_err(|error| error.if_taken("name", taken(&organization)))?;
    scope::check(tx, id, Chooser::Organization, organization.execution).await?;
    tx.insert(&Project { id: default_project_id, name: "Default Project".to_owned(), ..Project::blank(id) }).await?;
    tx.insert(&Team::owners(&organization)).await?;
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
    if organization.execution != before.execution {
        workspaces::redirect_heirs(app, &tx, workspaces::entity::Column::OrganizationId.eq(before.id)).await?;
        scope::check(&tx, before.id, Chooser::Organization, organization.execution).await?;
    }
    audit::record(&tx, &permit, audit::change(settings(&before), settings(&organization))).await?;
    tx.notify(crate::platform::bus::Topic::Access);
    tx.commit().await?;
    Ok(organization)
}

pub(crate) async fn lock(tx: &Tx, id: OrganizationId) -> Result<Organization> {
    tx.lock(Entity::find_by_id(id)).await
}

pub(crate) async fn add_owner(
    tx: &Tx,
    actor: &Actor,
    organization: &Organization,
    user: &accounts::User,
) -> Result<()> {
    let membership = members::ensure(tx, actor, organization.id, user).await?;
    roster::join(tx, actor, &membership, organization.owners_team_id, None).await
}

/// The demo's organization is made before any user exists, and goes to the first site admin.
pub(crate) async fn adopt_ownerless(tx: &Tx, admin: &accounts::User) -> Result<()> {
    let staffed = members::Entity::find().select_only().column(members::Column::OrganizationId).into_query();
    for organization in Entity::find().filter(Column::Id.not_in_subquery(staffed)).all(tx.db()).await? {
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
    let joined = members::Entity::find().filter(members::Column::UserId.eq(permit.target()));
    let own = Column::Id.in_subquery(joined.select_only().column(members::Column::OrganizationId).into_query());
    let mut found = matching(search).filter(own);
    if permit.actor().person().is_some_and(|person| person.token.is_some()) {
        found = found.filter(Column::AllowsUserTokens.eq(true));
    }
    page.fetch(app.db.reader(), found).await
}

pub(crate) fn matching(search: &str) -> sea_orm::Select<Entity> {
    let either = Condition::any().add(containing(Column::Name, search)).add(containing(Column::Email, search));
    Entity::find().filter(either).order_by_asc(lower(Column::Name))
}

fn taken(organization: &Organization) -> String {
    format!("The name {} is already taken.", organization.name)
}

fn settings(organization: &Organization) -> Value {
    let Organization { name, email, execution, engine, allows_user_tokens, allows_force_delete, .. } = organization;
    json!({"name": name, "email": email, "execution": execution, "engine": engine, "user_tokens": allows_user_tokens, "force_delete": allows_force_delete})
}
