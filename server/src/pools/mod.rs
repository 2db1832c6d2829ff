//! Agent pools: an organization's own workers, which take the jobs of the workspaces that choose them, and no others.

pub mod agents;
pub(crate) mod agents_api;
pub(crate) mod api;
pub(crate) mod entity;
pub mod scope;
pub mod tokens;

pub use entity::Model as Pool;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::execution::Execution;
use terrace_model::id::{OrganizationId, PoolId};
use terrace_model::names;

use self::entity::{Column, Entity};
use crate::access::actions::{Browse, CreatePool, DeletePool, ReadPool, ReadWorkspace, UpdatePool};
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Require, Tx, containing, lower, now};
use crate::platform::outbox;
use crate::platform::paging::{Page, PageRequest};
use crate::workers::presence;
use crate::{App, Error, Result, audit, jobs, repositories, workspaces};

/// `None` keeps a setting as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub serves_all: Option<bool>,
    pub scope: scope::Changes,
}

#[derive(Default)]
pub struct Filter {
    pub search: String,
    /// The name of a workspace that may use it.
    pub workspace: Option<String>,
    pub project: Option<String>,
    pub order: Order,
}

#[derive(Default, Clone, Copy, strum::EnumString)]
pub enum Order {
    #[default]
    #[strum(serialize = "name")]
    Name,
    #[strum(serialize = "-name")]
    NameDescending,
    #[strum(serialize = "created-at")]
    Oldest,
    #[strum(serialize = "-created-at")]
    Newest,
}

impl Changes {
    fn applied_to(&self, old: Pool) -> Result<Pool> {
        let name = names::title(self.name.as_ref().unwrap_or(&old.name))?;
        Ok(Pool { name, serves_all: self.serves_all.unwrap_or(old.serves_all), ..old })
    }
}

pub async fn create(app: &App, permit: Permit<CreatePool>, changes: Changes) -> Result<Pool> {
    let (id, organization_id) = (PoolId::generate(), permit.target());
    let pool =
        changes.applied_to(Pool { id, organization_id, name: String::new(), serves_all: true, created_at: now() })?;
    let tx = app.db.begin().await?;
    tx.insert(&pool).await.map_err(|error| name_taken(error, &pool))?;
    scope::change(&tx, &pool, changes.scope).await?;
    audit::record(&tx, &permit, json!({"pool": id, "after": settings(&tx, &pool).await?})).await?;
    tx.commit().await.map(|()| pool)
}

/// Refuses to shut out a workspace that uses the pool, whose runs would have nowhere to go.
pub async fn update(app: &App, permit: Permit<UpdatePool>, changes: Changes) -> Result<Pool> {
    let tx = app.db.begin().await?;
    let old = tx.lock(Entity::find_by_id(permit.target())).await?;
    let (before, pool) = (settings(&tx, &old).await?, changes.applied_to(old)?);
    tx.save(&pool).await.map_err(|error| name_taken(error, &pool))?;
    scope::change(&tx, &pool, changes.scope).await?;
    if let Some(user) = scope::user_shut_out(&tx, &pool).await? {
        return Err(Error::invalid(
            "",
            format!("{user} uses this pool, so it must stay allowed. Move it off the pool first."),
        ));
    }
    audit::record(&tx, &permit, audit::change(before, settings(&tx, &pool).await?)).await?;
    tx.commit().await.map(|()| pool)
}

/// Its tokens end with it.
pub async fn delete(app: &App, permit: Permit<DeletePool>) -> Result<()> {
    let tx = app.db.begin().await?;
    let pool = tx.lock(Entity::find_by_id(permit.target())).await?;
    if let Some(user) = scope::any_user(&tx, &pool).await? {
        return Err(Error::conflict(format!("{user} uses this pool. Move it off the pool first.")));
    }
    let remotes = repositories::entity::Entity::find().filter(repositories::entity::Column::PoolId.eq(pool.id));
    repositories::remove(&tx, tx.lock_all(remotes).await?.iter().map(|remote| remote.id).collect()).await?;
    drop_lost_jobs(&tx, &pool).await?;
    audit::record(&tx, &permit, settings(&tx, &pool).await?).await?;
    presence::entity::Entity::delete_many().filter(presence::entity::Column::PoolId.eq(pool.id)).exec(tx.db()).await?;
    Entity::delete_by_id(pool.id).exec(tx.db()).await?;
    tx.commit().await
}

/// A lost apply's row waits for an agent that could no longer deliver. Any other job keeps the pool.
async fn drop_lost_jobs(tx: &Tx, pool: &Pool) -> Result<()> {
    for job in tx.lock_all(jobs::Entity::find().filter(jobs::Column::PoolId.eq(pool.id))).await? {
        let Some((workspace, run, _)) = job.run() else {
            return Err(Error::conflict("A checkout is still running on this pool. Try again in a moment."));
        };
        if !job.is_lost() || workspaces::entity::Entity::find_by_id(workspace).require(tx.db()).await?.is_held_by(run) {
            return Err(Error::conflict(format!(
                "The run {run} still needs this pool. End it, or release its workspace."
            )));
        }
        job.remove(tx).await?;
        outbox::push(tx, outbox::Event::RunSettled { run }).await?;
    }
    Ok(())
}

pub async fn read(app: &App, permit: &Permit<ReadPool>) -> Result<Pool> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<Browse>, filter: &Filter, page: PageRequest) -> Result<Page<Pool>> {
    let select = within(permit.target()).filter(containing(Column::Name, &filter.search));
    let select = select.filter(scope::open_to(permit, filter.workspace.as_deref(), filter.project.as_deref()));
    let select = match filter.order {
        Order::Name => select.order_by_asc(lower(Column::Name)),
        Order::NameDescending => select.order_by_desc(lower(Column::Name)),
        Order::Oldest => select.order_by_asc(Column::CreatedAt),
        Order::Newest => select.order_by_desc(Column::CreatedAt),
    };
    page.fetch(app.db.reader(), select).await
}

/// Every pool, for a menu.
pub async fn all<A: InOrganization>(app: &App, permit: &Permit<A>) -> Result<Vec<Pool>> {
    Ok(within(permit.organization().id).order_by_asc(lower(Column::Name)).all(app.db.reader()).await?)
}

/// The pool in the execution of a workspace that the permit led to.
pub async fn of_workspace(app: &App, _: &Permit<ReadWorkspace>, execution: Execution) -> Result<Option<Pool>> {
    find(app.db.reader(), execution.pool()).await
}

pub(crate) async fn find(db: &impl ConnectionTrait, id: Option<PoolId>) -> Result<Option<Pool>> {
    let Some(id) = id else { return Ok(None) };
    Ok(Entity::find_by_id(id).one(db).await?)
}

/// Keeps the pool from being narrowed or deleted while something starts to use it.
pub(crate) async fn lock_named(tx: &Tx, organization: OrganizationId, field: &'static str, id: PoolId) -> Result<Pool> {
    tx.lock_all(within(organization).filter(Column::Id.eq(id))).await?.pop().ok_or_else(|| Error::unknown(field, id))
}

pub(crate) fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization))
}

fn name_taken(error: Error, pool: &Pool) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", pool.name))
}

async fn settings(tx: &Tx, pool: &Pool) -> Result<Value> {
    Ok(json!({"name": pool.name, "serves_all": pool.serves_all, "scope": scope::whole(tx, pool.id).await?}))
}
