//! The one-time link that creates the site admin. There is no default password.

use std::net::IpAddr;

use sea_orm::{ColumnTrait, ConnectionTrait, DeleteMany, EntityTrait, QueryFilter};
use terrace_model::id::UserId;
use terrace_model::secret::Secret;

use super::token::{self, Token, TokenKind};
use super::{Entity, NewUser, sign_in};
use crate::access::Actor;
use crate::{App, Error, Result};

pub async fn is_needed(app: &App) -> Result<bool> {
    Ok(Entity::find().one(app.db.reader()).await?.is_none())
}

/// A token for the link, if there is no user yet. It replaces any earlier one of the same server, and no other's.
pub async fn issue(app: &App, server: &str) -> Result<Option<Secret>> {
    if !is_needed(app).await? {
        return Ok(None);
    }
    let (token, secret) = Token::generate(TokenKind::FirstRun, None);
    let tx = app.db.begin().await?;
    links().filter(token::Column::Description.eq(server)).exec(tx.db()).await?;
    tx.insert(&Token { description: Some(server.to_owned()), ..token }).await?;
    tx.commit().await?;
    Ok(Some(secret))
}

pub async fn check(app: &App, token: &Secret) -> Result<()> {
    check_in(app.db.reader(), token).await
}

/// Creates the site admin, and returns their sign-in cookie.
pub async fn complete(app: &App, token: &Secret, admin: NewUser, from: Option<IpAddr>) -> Result<Secret> {
    check(app, token).await?;
    let user = super::prepare(UserId::generate(), admin).await?;
    let tx = app.db.begin().await?;
    check_in(tx.db(), token).await?;
    // Of two people with the link, only one deletes its row.
    if links().exec(tx.db()).await?.rows_affected == 0 {
        return Err(used_up());
    }
    super::insert(&tx, &Actor::System, &user, true).await?;
    let cookie = sign_in::begin(&tx, user, from, "first-run link").await?;
    tx.commit().await?;
    Ok(cookie)
}

async fn check_in(db: &impl ConnectionTrait, token: &Secret) -> Result<()> {
    let valid = token::valid(TokenKind::FirstRun, token).one(db).await?.is_some();
    if valid && Entity::find().one(db).await?.is_none() { Ok(()) } else { Err(used_up()) }
}

fn links() -> DeleteMany<token::Entity> {
    token::Entity::delete_many().filter(token::Column::Kind.eq(TokenKind::FirstRun))
}

fn used_up() -> Error {
    Error::conflict("This link has been used or replaced. Sign in, or take the newest link from the server's output.")
}
