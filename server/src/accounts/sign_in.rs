//! Browser sign-ins. The cookie holds a random token, and the server can end it.

use std::time::Duration;

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::secret::Secret;

use super::token::{self, Token, TokenKind};
use super::{Column, Entity, User, password};
use crate::access::{Actor, Person};
use crate::platform::db::{Tx, named, now};
use crate::{App, Error, Result, audit};

pub const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// `login` is a username or an email address.
pub async fn with_password(app: &App, login: &str, password: Secret) -> Result<Secret> {
    let login = terrace_model::names::line("username", login, 254)?;
    let either = Condition::any().add(named(Column::Name, &login)).add(named(Column::Email, &login));
    let user = Entity::find().filter(either).one(app.db.reader()).await?;
    app.throttles.sign_in(user.as_ref().map_or(&login, |user| &user.name).to_lowercase())?;
    let matches = password::verify(password, user.as_ref().map(|user| user.password_hash.clone())).await?;
    let Some(user) = user.filter(|_| matches) else {
        return Err(Error::invalid("password", "The username or the password is wrong."));
    };
    let tx = app.db.begin().await?;
    let cookie = begin(&tx, user).await?;
    tx.commit().await?;
    Ok(cookie)
}

pub(super) async fn begin(tx: &Tx, user: User) -> Result<Secret> {
    let id = user.id;
    token::delete_expired(tx, TokenKind::Browser, id).await?;
    let (token, cookie) = Token::generate(TokenKind::Browser, Some(id));
    tx.insert(&Token { expires_at: Some(now() + LIFETIME), ..token }).await?;
    audit::record_event(tx, &Actor::User(user.into()), None, "user.sign_in", id, json!({})).await?;
    Ok(cookie)
}

pub async fn person(app: &App, cookie: &Secret) -> Result<Person> {
    token::holder(app, TokenKind::Browser, cookie).await?.map(Person::from).ok_or(Error::Unauthorized)
}

pub async fn end(app: &App, cookie: &Secret) -> Result<()> {
    let person = person(app, cookie).await?;
    let (id, tx) = (person.id, app.db.begin().await?);
    token::Entity::delete_many().filter(token::Column::Digest.eq(cookie.digest())).exec(tx.db()).await?;
    audit::record_event(&tx, &Actor::User(person), None, "user.sign_out", id, json!({})).await?;
    tx.commit().await
}

/// What a form must carry to show that it came from one of our pages.
pub fn form_token(app: &App, cookie: &Secret) -> String {
    app.keys.sign(&format!("form/{}", cookie.digest()))
}

pub fn is_form_token(app: &App, cookie: &Secret, token: &str) -> bool {
    app.keys.verify(&format!("form/{}", cookie.digest()), token)
}
