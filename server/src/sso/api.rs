use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use terrace_model::id::ProviderId;

use super::providers::{self, Changes, Kind, Provider};
use crate::access::Bearer;
use crate::access::actions::AdministerSite;
use crate::accounts::policy::{self, Policy};
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/admin/sign-in-settings", settings, "Reads who may join, and whether passwords work");
    api.patch("/admin/sign-in-settings", change_settings, "Changes who may join, and whether passwords work");
    api.get("/admin/sign-in-providers", list, "Lists the providers that people sign in with");
    api.post("/admin/sign-in-providers", create, "Adds a provider");
    api.patch("/admin/sign-in-providers/{id}", update, "Changes a provider");
    api.delete("/admin/sign-in-providers/{id}", delete, "Removes a provider");
}

shape! {
    SignInSettings is "sign-in-settings" from (policy: &Policy) {
        passwords_enabled: bool = policy.allows_passwords,
        anyone_creates_organizations: bool = policy.anyone_creates_organizations,
        allowed_domains: Vec<String> = policy.domains.0,
    }

    SignInProvider is "sign-in-providers" from (provider: &Provider, base: &str) {
        name: String = provider.name,
        kind: Kind = provider.kind,
        label: String = provider.label,
        url: String = provider.url,
        client_id: String = provider.client_id,
        scopes: String = provider.scopes,
        groups_claim: String = provider.groups_claim,
        required_group: String = provider.required_group,
        /// Whether people without an invitation get an account.
        open: bool = provider.is_open,
        callback_url: String = format!("{base}{}", provider.callback_path()),
    }
}

async fn settings(app: Data<App>, Bearer(actor): Bearer) -> Result<Document<SignInSettings>> {
    actor.permit_site::<AdministerSite>(&app).await?;
    Ok(Resource::new("sign-in", SignInSettings::of(&policy::read(&app).await?)).document())
}

async fn change_settings(
    app: Data<App>,
    bearer: Bearer,
    body: Body<policy::Changes>,
) -> Result<Document<SignInSettings>> {
    policy::update(&app, bearer.0.permit_site(&app).await?, body.read(&app).await?.attributes).await?;
    settings(app, bearer).await
}

fn present(app: &App, request: &HttpRequest, provider: &Provider) -> Resource<SignInProvider> {
    Resource::new(provider.id, SignInProvider::of(provider, &app.base_url(request)))
}

async fn list(app: Data<App>, Bearer(actor): Bearer, request: HttpRequest) -> Result<List<SignInProvider>> {
    Ok(List::all(
        providers::list(&app, &actor.permit_site(&app).await?).await?.iter().map(|one| present(&app, &request, one)),
    ))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    request: HttpRequest,
    body: Body<Changes>,
) -> Result<Created<SignInProvider>> {
    let provider =
        providers::save(&app, actor.permit_site(&app).await?, None, body.read(&app).await?.attributes).await?;
    Ok(present(&app, &request, &provider).created())
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ProviderId>,
    request: HttpRequest,
    body: Body<Changes>,
) -> Result<Document<SignInProvider>> {
    let provider =
        providers::save(&app, actor.permit_site(&app).await?, Some(*id), body.read(&app).await?.attributes).await?;
    Ok(present(&app, &request, &provider).document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<ProviderId>) -> Result<NoContent> {
    providers::delete(&app, actor.permit_site(&app).await?, *id).await.map(|()| Empty)
}
