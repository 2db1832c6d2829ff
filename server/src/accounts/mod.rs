//! People: their accounts, sign-ins and tokens.

pub(crate) mod api;
pub(crate) mod entity;
pub mod first_run;
pub mod login;
pub mod organization_token;
mod password;
pub mod sign_in;
pub mod token;
pub(crate) mod tokens_api;

pub use entity::Model as User;
use sea_orm::{EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::id::UserId;
use terrace_model::names;
use terrace_model::secret::Secret;

use self::entity::{Column, Entity};
use crate::access::actions::CreateUser;
use crate::access::{Actor, Permit};
use crate::platform::db::{Require, Tx, named, now};
use crate::{App, Error, Result, audit, organizations};

pub struct NewUser {
    pub name: String,
    pub email: String,
    pub password: Secret,
    pub site_admin: bool,
}

pub async fn create(app: &App, permit: Permit<CreateUser>, new: NewUser) -> Result<User> {
    let user = prepare(permit.target(), new).await?;
    let tx = app.db.begin().await?;
    insert(&tx, &permit, &user).await?;
    tx.commit().await?;
    Ok(user)
}

/// For the command line, which names people and has no ids.
pub async fn id_of(app: &App, name: &str) -> Result<UserId> {
    let user = Entity::find().filter(named(Column::Name, name.trim())).one(app.db.reader()).await?;
    user.map(|user| user.id).ok_or_else(|| Error::invalid("name", format!("There is no user named {name:?}.")))
}

/// The actor that a signed URL stands in for.
pub(crate) async fn actor(app: &App, user: Option<UserId>) -> Result<Actor> {
    match user {
        Some(id) => Ok(Actor::User(Entity::find_by_id(id).require(app.db.reader()).await?.into())),
        None => Ok(Actor::System),
    }
}

/// Hashing is slow, so it happens before the transaction.
async fn prepare(id: UserId, new: NewUser) -> Result<User> {
    Ok(User {
        id,
        name: names::slug("username", &new.name)?,
        email: names::email(&new.email)?,
        password_hash: password::hash(new.password).await?,
        site_admin: new.site_admin,
        service_of: None,
        created_at: now(),
    })
}

async fn insert(tx: &Tx, permit: &Permit<CreateUser>, user: &User) -> Result<()> {
    let taken = format!("The username {} or the email {} is already in use.", user.name, user.email);
    tx.insert(user).await.map_err(|error| error.if_taken("username", taken))?;
    audit::record(tx, permit, json!({"name": user.name, "site_admin": user.site_admin})).await?;
    if user.site_admin {
        organizations::adopt_ownerless(tx, user.id).await?;
    }
    Ok(())
}
