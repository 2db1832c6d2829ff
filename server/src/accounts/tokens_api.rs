use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{TokenId, UserId};
use terrace_model::secret::Secret;

use super::organization_token::{self, Purpose};
use super::token::{self, Token};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get("/users/{id}/authentication-tokens", list, "Lists your tokens");
    api.post("/users/{id}/authentication-tokens", create, "Creates a token for yourself");
    api.get("/authentication-tokens/{id}", read, "Reads a token, without its secret");
    api.delete("/authentication-tokens/{id}", revoke, "Revokes a token");
    let path = "/organizations/{organization}/authentication-token";
    api.get(path, read_for_organization, "Reads the organization's token. `token=audit-trails` means its audit token")
        .filtered(&["token"]);
    api.post(path, replace_for_organization, "Creates the organization's token, in place of any other")
        .filtered(&["token"]);
    api.delete(path, revoke_for_organization, "Revokes the organization's token").filtered(&["token"]);
}

shape! {
    pub AuthenticationToken is "authentication-tokens" from (token: &Token, secret: Option<&Secret>) {
        description: Option<String> = token.description,
        /// To the minute.
        last_used_at: Option<DateTime<Utc>> = token.last_used_at,
        created_at: DateTime<Utc> = token.created_at,
        expired_at: Option<DateTime<Utc>> = token.expires_at,
        /// Only in the answer that creates it.
        token: Option<String> = secret.map(|secret| secret.expose().to_owned()),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct NewToken {
    pub description: Option<String>,
    /// Two years from now if it is absent, and never if it is null.
    #[serde(deserialize_with = "nullable")]
    expired_at: Option<Option<DateTime<Utc>>>,
}

impl NewToken {
    pub fn expiry(&self) -> Option<DateTime<Utc>> {
        self.expired_at.unwrap_or_else(|| Some(token::usual_expiry()))
    }
}

pub fn present(token: &Token, secret: Option<&Secret>) -> Resource<AuthenticationToken> {
    Resource::new(token.id, AuthenticationToken::of(token, secret)).maybe_with("created-by", "users", token.creator_id)
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<UserId>,
    page: Paging,
) -> Result<List<AuthenticationToken>> {
    Ok(List::page(token::list(&app, &actor.permit(&app, *id).await?, page.0).await?.map(|token| present(&token, None))))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<UserId>,
    body: Body<NewToken>,
) -> Result<Created<AuthenticationToken>> {
    let (permit, new) = (actor.permit(&app, *id).await?, body.read(&app).await?.attributes);
    let (token, secret) =
        token::create(&app, permit, new.description.as_deref().unwrap_or_default(), new.expiry()).await?;
    Ok(present(&token, Some(&secret)).created())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<TokenId>) -> Result<Document<AuthenticationToken>> {
    let token = token::read(&app, &actor.permit(&app, *id).await?).await?;
    let team = super::actor(&app, token.user_id).await?.person().and_then(|holder| holder.team);
    Ok(present(&token, None).maybe_with("team", "teams", team).document())
}

async fn revoke(app: Data<App>, Bearer(actor): Bearer, id: Path<TokenId>) -> Result<NoContent> {
    token::revoke(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

fn purpose(query: &Query) -> Result<Purpose> {
    Ok(query.parsed("token")?.unwrap_or_default())
}

async fn read_for_organization(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
) -> Result<Document<AuthenticationToken>> {
    let token =
        organization_token::read(&app, &actor.permit_organization(&app, &name).await?, purpose(&query)?).await?;
    Ok(present(&token.ok_or(Error::NotFound)?, None).document())
}

async fn replace_for_organization(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    body: Body<NewToken>,
) -> Result<Created<AuthenticationToken>> {
    let (permit, new) = (actor.permit_organization(&app, &name).await?, body.read(&app).await?.attributes);
    let (token, secret) = organization_token::replace(&app, permit, purpose(&query)?, new.expiry()).await?;
    Ok(present(&token, Some(&secret)).created())
}

async fn revoke_for_organization(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
) -> Result<NoContent> {
    organization_token::revoke(&app, actor.permit_organization(&app, &name).await?, purpose(&query)?)
        .await
        .map(|()| Empty)
}
