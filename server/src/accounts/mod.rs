//! People: their accounts, sign-ins and tokens.

pub(crate) mod api;
pub mod emails;
pub(crate) mod entity;
pub mod first_run;
pub mod login;
pub mod organization_token;
mod password;
pub mod policy;
pub mod profile;
pub mod recovery;
pub(crate) mod service;
pub mod sign_in;
pub mod token;
pub(crate) mod tokens_api;

pub use entity::{AccountKind, Model as User};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, Select};
use serde_json::json;
use terrace_model::id::UserId;
use terrace_model::names;
use terrace_model::secret::Secret;

use self::entity::{Column, Entity};
use crate::access::actions::CreateUser;
use crate::access::{Action, Actor, Permit};
use crate::platform::db::{Require, Tx, named};
use crate::{App, Error, Result, audit, organizations};

pub struct NewUser {
    pub name: String,
    pub email: String,
    pub password: Secret,
    pub site_admin: bool,
}

/// Whoever may create an account vouches for its email.
pub async fn create(app: &App, permit: Permit<CreateUser>, new: NewUser) -> Result<User> {
    let user = prepare(permit.target(), new).await?;
    let tx = app.db.begin().await?;
    insert(&tx, permit.actor(), &user, true).await?;
    tx.commit().await?;
    Ok(user)
}

/// For the command line, which names people and has no ids.
pub async fn id_of(app: &App, name: &str) -> Result<UserId> {
    let user = people().filter(named(Column::Name, name.trim())).one(app.db.reader()).await?;
    user.map(|user| user.id).ok_or_else(|| Error::invalid("name", format!("There is no user named {name:?}.")))
}

pub(crate) fn people() -> Select<Entity> {
    Entity::find().filter(Column::ServiceOf.is_null())
}

/// `login` is a username or an email address.
async fn by_login(app: &App, login: &str) -> Result<Option<User>> {
    let either = Condition::any().add(named(Column::Name, login)).add(named(Column::Email, login));
    Ok(people().filter(either).one(app.db.reader()).await?)
}

pub(crate) async fn lock(tx: &Tx, id: UserId) -> Result<User> {
    tx.lock(people().filter(Column::Id.eq(id))).await
}

/// The actor that a signed URL stands in for.
pub(crate) async fn actor(app: &App, user: Option<UserId>) -> Result<Actor> {
    actor_in(app.db.reader(), user).await
}

pub(crate) async fn actor_in(db: &impl sea_orm::ConnectionTrait, user: Option<UserId>) -> Result<Actor> {
    match user {
        Some(id) => Ok(Actor::User(Entity::find_by_id(id).require(db).await?.into())),
        None => Ok(Actor::System),
    }
}

/// Hashing is slow, so it happens before the transaction.
pub(crate) async fn prepare(id: UserId, new: NewUser) -> Result<User> {
    let user = User::person(id, names::slug("username", &new.name)?, names::email(&new.email)?);
    Ok(User { password_hash: password::hash(new.password).await?, site_admin: new.site_admin, ..user })
}

pub(crate) async fn insert(tx: &Tx, creator: &Actor, user: &User, is_email_verified: bool) -> Result<()> {
    tx.insert(user).await.map_err(|error| taken(error, user))?;
    let details = json!({"name": user.name, "email": user.email, "site_admin": user.site_admin});
    audit::record_event(tx, creator, None, CreateUser::NAME, user.id, details).await?;
    if is_email_verified {
        emails::learn(tx, user.id, &user.email).await?;
    }
    if user.site_admin {
        organizations::adopt_ownerless(tx, user).await?;
    }
    Ok(())
}

fn taken(error: Error, user: &User) -> Error {
    error.if_taken("username", format!("The username {} or the email {} is already in use.", user.name, user.email))
}
