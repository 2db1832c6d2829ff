use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use sea_orm::Order;
use terrace_model::id::TeamId;

use super::tokens;
use crate::access::Bearer;
use crate::accounts::token::Column;
use crate::accounts::tokens_api::{AuthenticationToken, NewToken, present};
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/team-tokens", list, "Lists the tokens of all teams")
        .filtered(&["q", "sort"]);
    api.post("/teams/{id}/authentication-tokens", create, "Adds a token with a description");
    api.post("/teams/{id}/authentication-token", create, "Creates the token without one, in place of the last");
    api.get("/teams/{id}/authentication-token", read, "Reads the token without a description");
    api.delete("/teams/{id}/authentication-token", revoke, "Revokes the token without a description");
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
) -> Result<List<AuthenticationToken>> {
    let (permit, sort) = (actor.permit_organization(&app, &name).await?, query.text("sort").unwrap_or("-created-at"));
    let (key, order) = sort.strip_prefix('-').map_or((sort, Order::Asc), |key| (key, Order::Desc));
    let key = match key {
        "created-at" => Column::CreatedAt,
        "expired-at" => Column::ExpiresAt,
        "last-used-at" => Column::LastUsedAt,
        _ => return Err(Error::Malformed("`sort` must be created-at, expired-at or last-used-at.".to_owned())),
    };
    let page = tokens::list_all(&app, &permit, &query.owned("q"), (key, order), page.0).await?;
    Ok(List::page(page.map(|(token, team)| present(&token, None).maybe_with("team", "teams", team))))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<TeamId>,
    request: HttpRequest,
    body: Body<NewToken>,
) -> Result<Created<AuthenticationToken>> {
    let (permit, new) = (actor.permit(&app, *id).await?, body.read(&app).await?.attributes);
    let description = request.path().ends_with("tokens").then(|| new.description.as_deref().unwrap_or_default());
    let (token, secret) = tokens::create(&app, permit, description, new.expiry()).await?;
    Ok(present(&token, Some(&secret)).with("team", "teams", *id).created())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<TeamId>) -> Result<Document<AuthenticationToken>> {
    Ok(present(&tokens::read_sole(&app, &actor.permit(&app, *id).await?).await?, None)
        .with("team", "teams", *id)
        .document())
}

async fn revoke(app: Data<App>, Bearer(actor): Bearer, id: Path<TeamId>) -> Result<NoContent> {
    tokens::revoke_sole(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
