//! An organization's one token. It belongs to a service account, so locks and the audit trail can name it.

use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::id::{OrganizationId, UserId};
use terrace_model::secret::Secret;

use super::token::{self, Token};
use super::{Column, Entity, User};
use crate::access::Permit;
use crate::access::actions::ManageOrganizationToken;
use crate::platform::db::{Tx, now};
use crate::{App, Error, Result, audit, organizations};

pub async fn read(app: &App, permit: &Permit<ManageOrganizationToken>) -> Result<Option<Token>> {
    Ok(token::Entity::find().filter(owned_by(permit.target())).one(app.db.reader()).await?)
}

/// The earlier token stops working.
pub async fn replace(
    app: &App,
    permit: Permit<ManageOrganizationToken>,
    expires_at: Option<DateTime<Utc>>,
) -> Result<(Token, Secret)> {
    let tx = app.db.begin().await?;
    organizations::lock(&tx, permit.target()).await?;
    let (token, secret) = Token::for_api(service_account(&tx, permit.target()).await?, "", expires_at)?;
    let token = Token { creator_id: permit.actor().user_id(), ..token };
    token::Entity::delete_many().filter(owned_by(permit.target())).exec(tx.db()).await?;
    tx.insert(&token).await?;
    audit::record(&tx, &permit, json!({"created": token.id})).await?;
    tx.commit().await?;
    Ok((token, secret))
}

pub async fn revoke(app: &App, permit: Permit<ManageOrganizationToken>) -> Result<()> {
    let tx = app.db.begin().await?;
    let token = tx.lock(token::Entity::find().filter(owned_by(permit.target()))).await?;
    token::Entity::delete_by_id(token.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"revoked": token.id})).await?;
    tx.commit().await
}

fn account_of(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::ServiceOf.eq(organization))
}

fn owned_by(organization: OrganizationId) -> sea_orm::sea_query::Expr {
    token::Column::UserId.in_subquery(account_of(organization).select_only().column(Column::Id).into_query())
}

async fn service_account(tx: &Tx, organization: OrganizationId) -> Result<UserId> {
    if let Some(account) = account_of(organization).one(tx.db()).await? {
        return Ok(account.id);
    }
    let name = format!("api-{organization}");
    let account = User {
        id: UserId::generate(),
        email: format!("{name}@terrace.invalid"),
        name,
        password_hash: String::new(),
        site_admin: false,
        service_of: Some(organization),
        created_at: now(),
    };
    tx.insert(&account)
        .await
        .map_err(|error: Error| error.if_taken("", format!("A user is named {}.", account.name)))?;
    Ok(account.id)
}
