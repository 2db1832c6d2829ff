use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpResponse, delete, get, post};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::json;
use terrace_model::id::{TokenId, UserId};

use super::token::{self, Token};
use crate::access::Bearer;
use crate::jsonapi::{Body, Document, Query, Resource};
use crate::{App, Error, Result};

pub fn routes(config: &mut ServiceConfig) {
    config.service((ping, details, list_tokens, create_token, revoke_token));
}

#[get("/ping")]
async fn ping() -> HttpResponse {
    HttpResponse::NoContent().finish()
}

#[get("/account/details")]
async fn details(Bearer(actor): Bearer) -> Result<Document> {
    let person = actor.person().ok_or(Error::NotFound)?;
    let attributes = json!({
        "username": person.name,
        "email": person.email,
        "is-site-admin": person.site_admin,
        "is-service-account": false,
    });
    Ok(Document::one(Resource::new("users", person.id, attributes)))
}

#[get("/users/{id}/authentication-tokens")]
async fn list_tokens(app: Data<App>, Bearer(actor): Bearer, id: Path<UserId>, query: Query) -> Result<Document> {
    let tokens = token::list(&app, &actor.permit(&app, *id).await?, query.page()?).await?;
    Ok(Document::page(tokens.map(|token| present(&token, None))))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NewToken {
    description: Option<String>,
    expired_at: Option<DateTime<Utc>>,
}

#[post("/users/{id}/authentication-tokens")]
async fn create_token(app: Data<App>, Bearer(actor): Bearer, id: Path<UserId>, body: Body) -> Result<Document> {
    let permit = actor.permit(&app, *id).await?;
    let new: NewToken = body.read(&app).await?.attributes;
    let (token, secret) = token::create(&app, permit, &new.description.unwrap_or_default(), new.expired_at).await?;
    Ok(Document::created(present(&token, Some(secret.expose()))))
}

#[delete("/authentication-tokens/{id}")]
async fn revoke_token(app: Data<App>, Bearer(actor): Bearer, id: Path<TokenId>) -> Result<HttpResponse> {
    token::revoke(&app, actor.permit(&app, *id).await?).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn present(token: &Token, secret: Option<&str>) -> Resource {
    let attributes = json!({
        "description": token.description,
        "created-at": token.created_at,
        "expired-at": token.expires_at,
        "token": secret,
    });
    Resource::new("authentication-tokens", token.id, attributes).maybe_with("created-by", "users", token.user_id)
}
