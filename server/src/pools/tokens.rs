//! A pool's tokens. Each admits any number of agents, to that pool's jobs alone.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::names;
use terrace_model::secret::Secret;

use crate::access::Permit;
use crate::access::actions::{CreatePoolToken, InspectPool};
use crate::accounts::token::{Column, Entity, Token, TokenKind};
use crate::{App, Result, audit};

/// It never expires, since every agent would stop at once.
pub async fn create(app: &App, permit: Permit<CreatePoolToken>, description: &str) -> Result<(Token, Secret)> {
    let (token, secret) = Token::generate(TokenKind::Worker, None);
    let description = Some(names::line("description", description, 200)?);
    let token = Token { pool_id: Some(permit.target()), creator_id: permit.actor().user_id(), description, ..token };
    let tx = app.db.begin().await?;
    tx.insert(&token).await?;
    audit::record(&tx, &permit, json!({"token": token.id, "description": token.description})).await?;
    tx.commit().await.map(|()| (token, secret))
}

/// Newest first.
pub async fn list(app: &App, permit: &Permit<InspectPool>) -> Result<Vec<Token>> {
    let own = Entity::find().filter(Column::PoolId.eq(permit.target()));
    Ok(own.order_by_desc(Column::CreatedAt).all(app.db.reader()).await?)
}
