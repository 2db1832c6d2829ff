//! What people can change about their own account.

use schemars::JsonSchema;
use sea_orm::EntityTrait;
use serde::Deserialize;
use serde_json::json;
use terrace_model::names;
use terrace_model::secret::Secret;

use super::token::{self, TokenKind};
use super::{Entity, User, emails, password, policy};
use crate::access::Permit;
use crate::access::actions::{ReadAccount, UpdateAccount};
use crate::platform::db::{Require, Tx};
use crate::{App, Error, Result, audit, members};

pub struct Profile {
    pub has_password: bool,
    pub is_email_verified: bool,
}

/// `None` keeps a field as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "AccountChanges", description = "")]
pub struct Changes {
    pub username: Option<String>,
    pub email: Option<String>,
}

pub async fn read(app: &App, permit: &Permit<ReadAccount>) -> Result<Profile> {
    let user = Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    let is_email_verified = emails::is_verified(app.db.reader(), &user).await?;
    Ok(Profile { has_password: !user.password_hash.is_empty(), is_email_verified })
}

pub async fn update(app: &App, permit: Permit<UpdateAccount>, changes: Changes) -> Result<User> {
    let tx = app.db.begin().await?;
    let before = super::lock(&tx, permit.target()).await?;
    let user = User {
        name: names::slug("username", changes.username.as_ref().unwrap_or(&before.name))?,
        email: names::email(changes.email.as_ref().unwrap_or(&before.email))?,
        ..before.clone()
    };
    tx.save(&user).await.map_err(|error| super::taken(error, &user))?;
    if user.email != before.email {
        token::delete_all(&tx, &[TokenKind::EmailProof, TokenKind::PasswordReset], user.id).await?;
        if emails::is_verified(tx.db(), &user).await? {
            members::follow_email(&tx, &user).await?;
        } else if app.sends_mail() {
            emails::send_proof(app, &tx, &user).await?;
        }
    }
    let shown = |user: &User| json!({"name": user.name, "email": user.email});
    audit::record(&tx, &permit, audit::change(shown(&before), shown(&user))).await?;
    tx.commit().await?;
    Ok(user)
}

/// Every browser is signed out.
pub async fn change_password(app: &App, permit: Permit<UpdateAccount>, current: Secret, new: Secret) -> Result<()> {
    policy::read(app).await?.require_passwords()?;
    let user = Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    app.throttles.sign_in(user.name.to_lowercase()).await?;
    let is_in_browser = permit.actor().person().is_some_and(|person| person.token.is_none());
    let is_first = user.password_hash.is_empty() && is_in_browser;
    if !is_first && !password::verify(current, Some(user.password_hash)).await? {
        return Err(Error::invalid("current-password", "The current-password is wrong."));
    }
    let (hash, tx) = (password::hash(new).await?, app.db.begin().await?);
    set_password(&tx, super::lock(&tx, user.id).await?, hash).await?;
    audit::record_event(&tx, permit.actor(), None, "account.change_password", user.id, json!({})).await?;
    tx.commit().await
}

pub(super) async fn set_password(tx: &Tx, user: User, password_hash: String) -> Result<()> {
    token::delete_all(tx, &[TokenKind::Browser, TokenKind::PasswordReset], user.id).await?;
    tx.save(&User { password_hash, ..user }).await
}
