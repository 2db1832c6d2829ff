//! Tokens of every kind. Only their digests are stored.

use chrono::{DateTime, Utc};
pub use entity::Model as Token;
pub(crate) use entity::{Column, Entity};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::id::{TokenId, UserId};
use terrace_model::secret::Secret;
use terrace_model::{names, text_enum};

use super::User;
use crate::access::Permit;
use crate::access::actions::{CreateToken, CreateWorkerToken, ReadAccount, ReadToken, RevokeToken};
use crate::platform::db::{Require, Tx, now};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

text_enum! {
    pub enum TokenKind { Api, Browser, FirstRun, LoginCode, Worker }
}

mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{TokenId, UserId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "tokens")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: TokenId,
        pub kind: super::TokenKind,
        pub digest: String,
        pub user_id: Option<UserId>,
        pub creator_id: Option<UserId>,
        pub description: String,
        pub created_at: DateTimeUtc,
        pub expires_at: Option<DateTimeUtc>,
    }

    crate::plain_entity!();
}

/// For a token that was given no expiry: two years, as in HCP Terraform.
pub(super) fn usual_expiry() -> DateTime<Utc> {
    now() + chrono::Months::new(24)
}

impl Token {
    pub(super) fn generate(kind: TokenKind, user_id: Option<UserId>) -> (Self, Secret) {
        let secret = Secret::token(match kind {
            TokenKind::Api => "tru_",
            TokenKind::Worker => "trw_",
            TokenKind::Browser | TokenKind::FirstRun | TokenKind::LoginCode => "",
        });
        let (id, digest) = (TokenId::generate(), secret.digest());
        let (description, created_at) = (String::new(), now());
        (Self { id, kind, digest, user_id, creator_id: user_id, description, created_at, expires_at: None }, secret)
    }

    pub(super) fn for_api(
        user: UserId,
        description: &str,
        expires_at: Option<DateTime<Utc>>,
    ) -> Result<(Self, Secret)> {
        if expires_at.is_some_and(|expiry| expiry <= now()) {
            return Err(Error::invalid("expired-at", "The expiry must be in the future."));
        }
        let (token, secret) = Self::generate(TokenKind::Api, Some(user));
        Ok((Self { description: names::line("description", description, 200)?, expires_at, ..token }, secret))
    }
}

pub async fn create(
    app: &App,
    permit: Permit<CreateToken>,
    description: &str,
    expires_at: Option<DateTime<Utc>>,
) -> Result<(Token, Secret)> {
    let (token, secret) = Token::for_api(permit.target(), description, expires_at)?;
    let tx = app.db.begin().await?;
    tx.insert(&token).await?;
    audit::record(&tx, &permit, json!({"token": token.id, "description": token.description})).await?;
    tx.commit().await?;
    Ok((token, secret))
}

pub async fn create_for_workers(app: &App, permit: Permit<CreateWorkerToken>) -> Result<Secret> {
    let (token, secret) = Token::generate(TokenKind::Worker, None);
    let tx = app.db.begin().await?;
    tx.insert(&Token { id: permit.target(), ..token }).await?;
    audit::record(&tx, &permit, json!({})).await?;
    tx.commit().await?;
    Ok(secret)
}

pub async fn list(app: &App, permit: &Permit<ReadAccount>, page: PageRequest) -> Result<Page<Token>> {
    let own = Entity::find().filter(Column::UserId.eq(permit.target())).filter(Column::Kind.eq(TokenKind::Api));
    page.fetch(app.db.reader(), own.order_by_desc(Column::CreatedAt)).await
}

pub async fn read(app: &App, permit: &Permit<ReadToken>) -> Result<Token> {
    Entity::find_by_id(permit.target()).filter(Column::Kind.eq(TokenKind::Api)).require(app.db.reader()).await
}

pub async fn revoke(app: &App, permit: Permit<RevokeToken>) -> Result<()> {
    let tx = app.db.begin().await?;
    Entity::delete_by_id(permit.target()).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({})).await?;
    tx.commit().await
}

pub(crate) fn valid(kind: TokenKind, secret: &Secret) -> Select<Entity> {
    let unexpired = Condition::any().add(Column::ExpiresAt.is_null()).add(Column::ExpiresAt.gt(now()));
    Entity::find().filter(Column::Digest.eq(secret.digest())).filter(Column::Kind.eq(kind)).filter(unexpired)
}

pub(crate) async fn holder(app: &App, kind: TokenKind, secret: &Secret) -> Result<Option<User>> {
    let id = valid(kind, secret).select_only().column(Column::UserId).into_query();
    Ok(super::Entity::find().filter(super::Column::Id.in_subquery(id)).one(app.db.reader()).await?)
}

pub(super) async fn delete_expired(tx: &Tx, kind: TokenKind, user: UserId) -> Result<()> {
    let own = Entity::delete_many().filter(Column::UserId.eq(user)).filter(Column::Kind.eq(kind));
    own.filter(Column::ExpiresAt.lte(now())).exec(tx.db()).await?;
    Ok(())
}
