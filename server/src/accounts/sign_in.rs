//! Browser sign-ins. The cookie holds a random token, and the server can end it.

use std::net::IpAddr;
use std::time::Duration;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::secret::Secret;

use super::token::{self, Token, TokenKind};
use super::{User, password, policy};
use crate::access::actions::UpdateAccount;
use crate::access::{Actor, Permit, Person};
use crate::platform::Subscription;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, now};
use crate::{App, Error, Result, audit};

pub const LIFETIME: Duration = Duration::from_secs(14 * 24 * 3600);

/// `login` is a username or an email address.
pub async fn with_password(app: &App, login: &str, password: Secret, from: Option<IpAddr>) -> Result<Secret> {
    policy::read(app).await?.require_passwords()?;
    app.throttles.stranger(from).await?;
    let login = terrace_model::names::line("username", login, 254)?;
    let user = super::by_login(app, &login).await?;
    app.throttles.sign_in(user.as_ref().map_or(&login, |user| &user.name).to_lowercase()).await?;
    let matches = password::verify(password, user.as_ref().map(|user| user.password_hash.clone())).await?;
    let wrong = Error::invalid("password", "The username or the password is wrong.");
    let Some(user) = user else { return Err(wrong) };
    let (id, tx) = (user.id, app.db.begin().await?);
    let outcome = match matches {
        true => Ok(begin(&tx, user, from, "password").await?),
        false => audit::record_event(&tx, &Actor::at(user, from), None, "user.sign_in_failed", id, json!({}))
            .await
            .map(|()| Err(wrong))?,
    };
    tx.commit().await?;
    outcome
}

pub(crate) async fn begin(tx: &Tx, user: User, from: Option<IpAddr>, with: &str) -> Result<Secret> {
    if user.suspended {
        return Err(Error::conflict("This account is suspended. Ask a site admin."));
    }
    let id = user.id;
    token::delete_expired(tx, TokenKind::Browser, id).await?;
    let (token, cookie) = Token::generate(TokenKind::Browser, Some(id));
    tx.insert(&Token { expires_at: Some(now() + LIFETIME), ..token }).await?;
    audit::record_event(tx, &Actor::at(user, from), None, "user.sign_in", id, json!({"with": with})).await?;
    Ok(cookie)
}

pub async fn person(app: &App, cookie: &Secret, from: Option<IpAddr>) -> Result<Person> {
    let (_, user) = token::with_holder(app, TokenKind::Browser, cookie).await?.ok_or(Error::Unauthorized)?;
    Ok(Person { address: from, ..user.into() })
}

pub async fn end(app: &App, permit: Permit<UpdateAccount>, cookie: &Secret) -> Result<()> {
    let tx = app.db.begin().await?;
    token::Entity::delete_many().filter(token::Column::Digest.eq(cookie.digest())).exec(tx.db()).await?;
    audit::record_event(&tx, permit.actor(), None, "user.sign_out", permit.target(), json!({})).await?;
    tx.notify(Topic::Access);
    tx.commit().await
}

/// Hears when anyone's sign-in or access may have ended.
pub fn watch(app: &App) -> Subscription {
    app.db.bus.subscribe(Topic::Access)
}

/// What a form must carry to show that it came from one of our pages.
pub fn form_token(app: &App, cookie: &Secret) -> String {
    app.keys.sign(&format!("form/{}", cookie.digest()))
}

pub fn is_form_token(app: &App, cookie: &Secret, token: &str) -> bool {
    app.keys.verify(&format!("form/{}", cookie.digest()), token)
}
