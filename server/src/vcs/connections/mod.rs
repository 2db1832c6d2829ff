//! An organization's connections to GitHub, GitLab, Bitbucket and Gitea.

pub(crate) mod api;
mod changes;
pub(crate) mod entity;
mod github_app;
pub(super) mod grant;
pub mod health;
pub mod oauth;

pub use changes::Changes;
pub use entity::{Method, Model as Connection};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::id::{ConnectionId, OrganizationId};

use self::entity::{Column, Entity};
use super::client::Client;
use super::{errands, survey};
use crate::access::Permit;
use crate::access::actions::{Browse, CreateConnection, DeleteConnection, ReadConnection, UpdateConnection};
use crate::platform::db::{Require, Tx};
use crate::{App, Error, Result, audit, jobs, pools, repositories, workspaces};

/// A token or an app is tried first, and nothing is stored if it does not work.
pub async fn create(
    app: &App,
    permit: Permit<CreateConnection>,
    base_url: String,
    changes: Changes,
) -> Result<Connection> {
    let mut connection = changes.applied_to(app, changes.blank(app, permit.target(), base_url)?)?;
    health::probe(app, &mut connection).await?;
    let tx = app.db.begin().await?;
    check_pool(&tx, &connection).await?;
    tx.insert(&connection).await?;
    audit::record(&tx, &permit, details(&connection)).await?;
    tx.commit().await?;
    Ok(connection)
}

pub async fn update(app: &App, permit: Permit<UpdateConnection>, changes: Changes) -> Result<Connection> {
    let mut tried = changes.applied_to(app, find(app.db.reader(), permit.target()).await?)?;
    if changes.has_credential() {
        health::probe(app, &mut tried).await?;
    }
    let tx = app.db.begin().await?;
    // Its token may have been refreshed meanwhile.
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let mut connection = changes.applied_to(app, before.clone())?;
    if changes.has_credential() {
        (connection.account, connection.installation) = (tried.account, tried.installation);
        (connection.problem, connection.paused_until) = (None, None);
    }
    if connection.pool_id != before.pool_id {
        check_pool(&tx, &connection).await?;
        let own = jobs::Column::RepositoryId.in_subquery(repositories::ids_through(connection.id));
        jobs::redirect(&tx, own, connection.pool_id).await?;
    }
    tx.save(&connection).await?;
    let mut change = audit::change(details(&before), details(&connection));
    change["credential_replaced"] = changes.has_credential().into();
    audit::record(&tx, &permit, change).await?;
    tx.commit().await?;
    errands::retry_all(app, connection.id).await?;
    Ok(connection)
}

pub async fn delete(app: &App, permit: Permit<DeleteConnection>) -> Result<()> {
    let (client, own) = (Client::of(app, permit.target()).await?, repositories::through(permit.target()));
    refuse_if_used(app.db.reader(), permit.target()).await?;
    let mut left_behind = Vec::new();
    for repository in own.clone().all(app.db.reader()).await? {
        if survey::remove_hook(&client, &repository).await.is_err() {
            left_behind.push(repository.name);
        }
    }
    let tx = app.db.begin().await?;
    let unused = tx.lock_all(own).await?;
    refuse_if_used(tx.db(), permit.target()).await?;
    repositories::remove(&tx, unused.iter().map(|repository| repository.id).collect()).await?;
    Entity::delete_by_id(permit.target()).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"before": details(&client.connection), "webhooks_left": left_behind})).await?;
    tx.commit().await
}

/// Its agents get the connection's token, and supply the configuration of any workspace that follows it.
async fn check_pool(tx: &Tx, connection: &Connection) -> Result<()> {
    let Some(id) = connection.pool_id else { return Ok(()) };
    let pool = pools::lock_named(tx, connection.organization_id, "agent-pool", id).await?;
    let refusal = || format!("The agent pool {} is not open to every workspace, as a connection is.", pool.name);
    pools::scope::is_open_to_all(tx, &pool).await?.then_some(()).ok_or_else(|| Error::invalid("agent-pool", refusal()))
}

/// The people who sign in with these accounts of the connection's service.
pub(crate) async fn linked_users(
    db: &impl ConnectionTrait,
    id: ConnectionId,
    accounts: impl IntoIterator<Item = &String>,
) -> Result<Vec<terrace_model::id::UserId>> {
    use crate::sso::identities::entity::{Column, Entity};
    let home = find(db, id).await?.http_url;
    let linked =
        Entity::find().filter(Column::Issuer.is_in([format!("{home}/"), home])).filter(Column::Subject.is_in(accounts));
    Ok(linked.all(db).await?.into_iter().map(|identity| identity.user_id).collect())
}

async fn refuse_if_used(db: &impl ConnectionTrait, id: ConnectionId) -> Result<()> {
    use workspaces::entity::{Column, Entity};
    if let Some(set) = crate::policies::follow::sets_through(id).one(db).await? {
        return Err(Error::conflict(format!("The policy set {} uses this connection. Disconnect it first.", set.name)));
    }
    if let Some(module) = crate::registry::follow::modules_through(id).one(db).await? {
        return Err(Error::conflict(format!("The module {} uses this connection. Disconnect it first.", module.name)));
    }
    let users = Entity::find().filter(Column::RepositoryId.in_subquery(repositories::ids_through(id)));
    match sea_orm::PaginatorTrait::count(users, db).await? {
        0 => Ok(()),
        1 => Err(Error::conflict("A workspace uses this connection. Disconnect it first.")),
        count => Err(Error::conflict(format!("{count} workspaces use this connection. Disconnect them first."))),
    }
}

pub async fn read(app: &App, permit: &Permit<ReadConnection>) -> Result<Connection> {
    find(app.db.reader(), permit.target()).await
}

pub async fn list(app: &App, permit: &Permit<Browse>) -> Result<Vec<Connection>> {
    Ok(within(permit.target()).all(app.db.reader()).await?)
}

pub(crate) fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::CreatedAt)
}

pub(crate) async fn find(db: &impl ConnectionTrait, id: ConnectionId) -> Result<Connection> {
    Entity::find_by_id(id).require(db).await
}

fn details(connection: &Connection) -> Value {
    let Connection { id, name, service, http_url, api_url, method, key, account, pool_id, .. } = connection;
    json!({"connection": id, "name": name, "service": service, "http_url": http_url, "api_url": api_url, "method": method, "key": key, "account": account, "pool": pool_id})
}
