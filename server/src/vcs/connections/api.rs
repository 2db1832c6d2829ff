use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::forge::Service;
use terrace_model::id::{ConnectionId, ConnectionTokenId};

use super::{Changes, Connection, Method, health, oauth};
use crate::access::actions::{CreateConnection, ReadConnection, UpdateConnection};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::vcs::errands::Errand;
use crate::{App, Error, Result};

const INCLUDES: &[&str] = &["oauth_tokens", "projects"];
const POOL: &str = "agent-pool";

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/oauth-clients", list, "Lists VCS connections").including(INCLUDES);
    api.post("/organizations/{organization}/oauth-clients", create, "Adds a connection, after trying its token or app")
        .relating(&[POOL]);
    api.get("/oauth-clients/{id}", read, "Reads a connection, without its secrets").including(INCLUDES);
    api.patch("/oauth-clients/{id}", update, "Changes a connection's name, credential or pool").relating(&[POOL]);
    api.delete("/oauth-clients/{id}", delete, "Deletes a connection that no workspace uses, and its webhooks");
    api.post("/oauth-clients/{id}/actions/test", test, "Calls the service, and retries whatever has failed");
    api.get("/oauth-clients/{id}/webhooks", webhooks, "Lists the repositories in use, with their webhooks and errors");
    api.get("/organizations/{organization}/oauth-tokens", list_tokens, "Lists the tokens of authorized connections");
    api.get("/oauth-tokens/{id}", read_token, "Reads a connection's token, without its value");
    api.delete("/oauth-tokens/{id}", delete_token, "Deletes the token's connection");
}

shape! {
    OauthClient is "oauth-clients" from (connection: &Connection, organization: &str, base_url: &str) {
        name: String = connection.name,
        service_provider: Service = connection.service,
        service_provider_display_name: String = connection.service.title(),
        http_url: String = connection.http_url,
        api_url: String = connection.api_url,
        method: Method = connection.method,
        key: String = connection.key,
        callback_url: String = oauth::callback(base_url),
        /// The page on which a person authorizes it.
        connect_path: String = format!("/app/{organization}/vcs/{}", connection.id),
        organization_scoped: bool = true,
        /// Why its token does not work.
        last_error: Option<String> = connection.problem,
        created_at: DateTime<Utc> = connection.created_at,
    }

    OauthToken is "oauth-tokens" from (connection: &Connection) {
        uid: String = connection.id.token().to_string(),
        service_provider_user: String = connection.account,
        has_ssh_key: bool = false,
        created_at: DateTime<Utc> = connection.created_at,
    }

    Webhook is "vcs-webhooks" from (followed: &health::Followed) {
        repository: String = followed.repository.name,
        is_installed: bool = followed.repository.hook_id.is_some(),
        last_error: Option<String> = followed.repository.hook_problem,
        last_delivery_at: Option<DateTime<Utc>> = followed.repository.heard_at,
        /// What has failed, and will be tried again.
        retries: Vec<String> = followed.setbacks.iter().map(Errand::to_string).collect::<Vec<_>>(),
    }
}

fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    all: &[Connection],
) -> Presented<OauthClient> {
    let (organization, mut included) = (&permit.organization().name, Included::default());
    included.add(all.iter().filter_map(token));
    let client = |connection: &Connection| {
        Resource::new(connection.id, OauthClient::of(connection, organization, &app.base_url(request)))
            .with("organization", "organizations", organization)
            .maybe_with(POOL, "agent-pools", connection.pool_id)
            .with_many(
                "oauth-tokens",
                OauthToken::TYPE,
                connection.is_authorized().then(|| connection.id.token()).into_iter(),
            )
            .addressable()
    };
    Presented { resources: all.iter().map(client).collect(), included }
}

async fn changes(app: &App, body: Body<Changes>) -> Result<Changes> {
    let input = body.read(app).await?;
    let pool = input.relates(POOL).then(|| input.related(POOL)).transpose()?;
    Ok(Changes { pool, ..input.attributes })
}

fn token(connection: &Connection) -> Option<Resource<OauthToken>> {
    let resource = Resource::new(connection.id.token(), OauthToken::of(connection));
    connection.is_authorized().then(|| resource.with("oauth-client", OauthClient::TYPE, connection.id).addressable())
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    page: Paging,
) -> Result<List<OauthClient>> {
    let permit = actor.permit_organization(&app, &name).await?;
    Query::of(&request)?.includes(INCLUDES)?;
    let page = page.0.of(super::list(&app, &permit).await?);
    Ok(present(&app, &permit, &request, &page.items).into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<Changes>,
) -> Result<Created<OauthClient>> {
    let permit = actor.permit_organization::<CreateConnection>(&app, &name).await?;
    let connection = super::create(&app, permit.also()?, app.base_url(&request), changes(&app, body).await?).await?;
    present(&app, &permit, &request, &[connection]).one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionId>,
    request: HttpRequest,
) -> Result<Document<OauthClient>> {
    let permit = actor.permit(&app, *id).await?;
    Query::of(&request)?.includes(INCLUDES)?;
    present(&app, &permit, &request, &[super::read(&app, &permit).await?]).one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionId>,
    request: HttpRequest,
    body: Body<Changes>,
) -> Result<Document<OauthClient>> {
    let permit = actor.permit::<UpdateConnection>(&app, *id).await?;
    let connection = super::update(&app, permit.also()?, changes(&app, body).await?).await?;
    present(&app, &permit, &request, &[connection]).one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<ConnectionId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn test(app: Data<App>, Bearer(actor): Bearer, id: Path<ConnectionId>) -> Result<NoContent> {
    health::test(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn webhooks(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionId>,
    page: Paging,
) -> Result<List<Webhook>> {
    let all = health::repositories(&app, &actor.permit(&app, *id).await?).await?;
    Ok(List::page(page.0.of(all).map(|one| Resource::new(one.repository.id, Webhook::of(&one)))))
}

async fn list_tokens(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    page: Paging,
) -> Result<List<OauthToken>> {
    let all = super::list(&app, &actor.permit_organization(&app, &name).await?).await?;
    Ok(List::page(page.0.of(all.iter().filter_map(token).collect())))
}

async fn read_token(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionTokenId>,
) -> Result<Document<OauthToken>> {
    let permit = actor.permit::<ReadConnection>(&app, id.connection()).await?;
    Ok(token(&super::read(&app, &permit).await?).ok_or(Error::NotFound)?.document())
}

async fn delete_token(app: Data<App>, Bearer(actor): Bearer, id: Path<ConnectionTokenId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, id.connection()).await?).await.map(|()| Empty)
}
