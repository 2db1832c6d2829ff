//! Tokens of every kind. Only their digests are stored.

use chrono::{DateTime, Utc};
pub use entity::Model as Token;
pub(crate) use entity::{Column, Entity};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::json;
use terrace_model::id::{TokenId, UserId};
use terrace_model::secret::Secret;
use terrace_model::{names, text_enum};

use super::User;
use crate::access::Permit;
use crate::access::actions::{CreateToken, ReadAccount, ReadToken, RevokeToken};
use crate::platform::db::{Require, Tx, now, with_parent};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

/// A use within this time of the last is not written down.
const USE_PRECISION: std::time::Duration = std::time::Duration::from_secs(60);

text_enum! {
    pub enum TokenKind { Api, Browser, FirstRun, LoginCode, Worker, PasswordReset, SignInLink, EmailProof }
}

mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{PoolId, TokenId, UserId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "tokens")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: TokenId,
        pub kind: super::TokenKind,
        pub digest: String,
        pub user_id: Option<UserId>,
        /// For a worker's token: the pool whose jobs it reaches, in place of the shared ones.
        pub pool_id: Option<PoolId>,
        /// The person who made it, or who made the token that made it.
        pub creator_id: Option<UserId>,
        /// A team's or an organization's sole token has none.
        pub description: Option<String>,
        pub created_at: DateTimeUtc,
        pub expires_at: Option<DateTimeUtc>,
        pub last_used_at: Option<DateTimeUtc>,
    }

    crate::plain_entity!();
}

/// For a token that was given no expiry: two years, as in HCP Terraform.
pub(crate) fn usual_expiry() -> DateTime<Utc> {
    now() + chrono::Months::new(24)
}

impl Token {
    pub(crate) fn generate(kind: TokenKind, user_id: Option<UserId>) -> (Self, Secret) {
        let secret = Secret::token(match kind {
            TokenKind::Api => "tru_",
            TokenKind::Worker => "trw_",
            _ => "",
        });
        let (id, digest) = (TokenId::generate(), secret.digest());
        let (description, created_at) = (None, now());
        (
            Self {
                id,
                kind,
                digest,
                user_id,
                pool_id: None,
                creator_id: user_id,
                description,
                created_at,
                expires_at: None,
                last_used_at: None,
            },
            secret,
        )
    }

    pub(super) fn for_api(
        user: UserId,
        description: Option<&str>,
        expires_at: Option<DateTime<Utc>>,
    ) -> Result<(Self, Secret)> {
        if expires_at.is_some_and(|expiry| expiry <= now()) {
            return Err(Error::invalid("expired-at", "The expiry must be in the future."));
        }
        let (token, secret) = Self::generate(TokenKind::Api, Some(user));
        let description = description.map(|text| names::line("description", text, 200)).transpose()?;
        Ok((Self { description, expires_at, ..token }, secret))
    }
}

pub async fn create(
    app: &App,
    permit: Permit<CreateToken>,
    description: &str,
    expires_at: Option<DateTime<Utc>>,
) -> Result<(Token, Secret)> {
    let (token, secret) = Token::for_api(permit.target(), Some(description), expires_at)?;
    let tx = app.db.begin().await?;
    tx.insert(&token).await?;
    audit::record(&tx, &permit, json!({"token": token.id, "description": token.description})).await?;
    tx.commit().await?;
    Ok((token, secret))
}

pub async fn list(app: &App, permit: &Permit<ReadAccount>, page: PageRequest) -> Result<Page<Token>> {
    let own = Entity::find().filter(Column::UserId.eq(permit.target())).filter(Column::Kind.eq(TokenKind::Api));
    page.fetch(app.db.reader(), own.order_by_desc(Column::CreatedAt)).await
}

pub async fn read(app: &App, permit: &Permit<ReadToken>) -> Result<Token> {
    Entity::find_by_id(permit.target())
        .filter(Column::Kind.is_in([TokenKind::Api, TokenKind::Worker]))
        .require(app.db.reader())
        .await
}

pub async fn revoke(app: &App, permit: Permit<RevokeToken>) -> Result<()> {
    let tx = app.db.begin().await?;
    let token = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(token.id).exec(tx.db()).await?;
    audit::record(
        &tx,
        &permit,
        json!({"holder": token.user_id, "pool": token.pool_id, "description": token.description}),
    )
    .await?;
    tx.commit().await
}

pub(crate) fn valid(kind: TokenKind, secret: &Secret) -> Select<Entity> {
    let unexpired = Condition::any().add(Column::ExpiresAt.is_null()).add(Column::ExpiresAt.gt(now()));
    Entity::find().filter(Column::Digest.eq(secret.digest())).filter(Column::Kind.eq(kind)).filter(unexpired)
}

/// Nothing works for someone who is suspended, not even the tokens that they made for a team.
pub(crate) async fn with_holder(app: &App, kind: TokenKind, secret: &Secret) -> Result<Option<(Token, User)>> {
    let found = with_parent(valid(kind, secret), Column::UserId, (super::Entity, super::Column::Id));
    let Some((token, Some(user))) = found.one(app.db.reader()).await? else { return Ok(None) };
    let maker = match token.creator_id.filter(|&id| id != user.id) {
        Some(id) => super::Entity::find_by_id(id).one(app.db.reader()).await?,
        None => None,
    };
    Ok((!user.suspended && maker.is_none_or(|maker| !maker.suspended)).then_some((token, user)))
}

/// A read must not fail because the database cannot be written.
pub(crate) async fn note_use(app: &App, token: &Token) {
    let noting = async {
        let (tx, used) =
            (app.db.begin().await?, Entity::update_many().col_expr(Column::LastUsedAt, Expr::value(now())));
        used.filter(Column::Id.eq(token.id)).exec(tx.db()).await?;
        tx.commit().await
    };
    if token.last_used_at.is_none_or(|at| at + USE_PRECISION < now()) {
        noting.await.unwrap_or_else(|error| error.log_if_internal());
    }
}

/// For a link that works once. It takes the place of any earlier one of its kind.
pub(super) async fn issue_link(
    tx: &Tx,
    kind: TokenKind,
    user: UserId,
    lifetime: std::time::Duration,
) -> Result<Secret> {
    let (token, secret) = Token::generate(kind, Some(user));
    delete_all(tx, &[kind], user).await?;
    tx.insert(&Token { expires_at: Some(now() + lifetime), ..token }).await?;
    Ok(secret)
}

/// Of two who bring the same link, only one gets its row.
pub(super) async fn spend_link(tx: &Tx, kind: TokenKind, secret: &Secret) -> Result<User> {
    let token = tx.lock_all(valid(kind, secret)).await?.pop().ok_or_else(spent)?;
    Entity::delete_by_id(token.id).exec(tx.db()).await?;
    super::lock(tx, token.user_id.ok_or_else(spent)?).await
}

pub(super) fn spent() -> Error {
    Error::conflict("This link is wrong, or has been used, replaced or has expired. Ask for a new one.")
}

pub(crate) async fn delete_all(tx: &Tx, kinds: &[TokenKind], user: UserId) -> Result<()> {
    let own = Entity::delete_many().filter(Column::UserId.eq(user));
    own.filter(Column::Kind.is_in(kinds.iter().copied())).exec(tx.db()).await?;
    tx.notify(crate::platform::bus::Topic::Access);
    Ok(())
}

pub(super) async fn delete_expired(tx: &Tx, kind: TokenKind, user: UserId) -> Result<()> {
    let own = Entity::delete_many().filter(Column::UserId.eq(user)).filter(Column::Kind.eq(kind));
    own.filter(Column::ExpiresAt.lte(now())).exec(tx.db()).await?;
    Ok(())
}
