use actix_web::web::Path;
use actix_web::{HttpRequest, get, post, routes};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::ProviderId;
use terrace_model::secret::Secret;
use terrace_server::accounts::policy;
use terrace_server::sso::providers::{self, Changes, Kind, Provider};

use super::Admin;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, NoFields};

const HOME: &str = "/app/admin/sign-in";

#[derive(Default, Deserialize)]
#[serde(default)]
struct PolicyFields {
    passwords: bool,
    organizations: bool,
    domains: String,
}

#[derive(Template)]
#[template(path = "admin/sign_in.html")]
struct PolicyPage {
    frame: Frame,
    providers: Vec<Provider>,
    form: PolicyFields,
    problem: Problem,
}

async fn render(admin: &Admin, typed: Option<PolicyFields>, problem: Problem) -> Reply {
    let (policy, providers) = (policy::read(admin.app()).await?, providers::list(admin.app(), &admin.permit).await?);
    let (passwords, organizations) = (policy.allows_passwords, policy.anyone_creates_organizations);
    let form = typed.unwrap_or(PolicyFields { passwords, organizations, domains: policy.domains.join(", ") });
    Ok(html(problem.status(), &PolicyPage { frame: admin.frame("sign-in", "Sign-in"), providers, form, problem }))
}

#[get("/app/admin/sign-in")]
pub async fn show(admin: Admin) -> Reply {
    render(&admin, None, Problem::default()).await
}

#[post("/app/admin/sign-in")]
pub async fn save(admin: Admin, Form(form): Form<PolicyFields>) -> Reply {
    let domains =
        form.domains.split(|c: char| matches!(c, ',' | ';') || c.is_whitespace()).filter(|one| !one.is_empty());
    let changes = policy::Changes {
        passwords_enabled: Some(form.passwords),
        anyone_creates_organizations: Some(form.organizations),
        allowed_domains: Some(domains.map(str::to_owned).collect()),
    };
    match policy::update(admin.app(), admin.permit.also()?, changes).await {
        Ok(_) => Ok(redirect(format!("{HOME}#saved"))),
        Err(error) => render(&admin, Some(form), Problem::of(error)?).await,
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    kind: Kind,
    label: String,
    url: String,
    client_id: String,
    client_secret: Secret,
    scopes: String,
    groups_claim: String,
    required_group: String,
    is_open: bool,
}

#[derive(Template)]
#[template(path = "admin/provider.html")]
struct ProviderPage {
    frame: Frame,
    id: Option<ProviderId>,
    base: String,
    form: Fields,
    problem: Problem,
}

impl ProviderPage {
    fn callback(&self) -> String {
        format!("{}/sign-in/{}/callback", self.base, if self.form.name.is_empty() { "NAME" } else { &self.form.name })
    }
}

fn render_provider(
    admin: &Admin,
    request: &HttpRequest,
    id: Option<ProviderId>,
    form: Fields,
    problem: Problem,
) -> Reply {
    let (frame, base) = (admin.frame("sign-in", "Sign-in provider"), admin.app().base_url(request));
    Ok(html(problem.status(), &ProviderPage { frame, id, base, form, problem }))
}

#[routes]
#[get("/app/admin/new-provider")]
#[get("/app/admin/providers/{id}")]
pub async fn edit_provider(admin: Admin, item: Path<Item<Option<ProviderId>>>, request: HttpRequest) -> Reply {
    let mut form = Fields::default();
    if let Some(id) = item.id {
        let Provider { name, kind, label, url, client_id, scopes, groups_claim, required_group, is_open, .. } =
            providers::read(admin.app(), &admin.permit, id).await?;
        form = Fields { name, kind, label, url, client_id, scopes, groups_claim, required_group, is_open, ..form };
    }
    render_provider(&admin, &request, item.id, form, Problem::default())
}

#[routes]
#[post("/app/admin/new-provider")]
#[post("/app/admin/providers/{id}")]
pub async fn save_provider(
    admin: Admin,
    item: Path<Item<Option<ProviderId>>>,
    request: HttpRequest,
    Form(form): Form<Fields>,
) -> Reply {
    let changes = Changes {
        name: Some(form.name.clone()),
        kind: Some(form.kind),
        label: Some(form.label.clone()),
        url: Some(form.url.clone()),
        client_id: Some(form.client_id.clone()),
        client_secret: Some(form.client_secret.clone()),
        scopes: Some(form.scopes.clone()),
        groups_claim: Some(form.groups_claim.clone()),
        required_group: Some(form.required_group.clone()),
        open: Some(form.is_open),
    };
    match providers::save(admin.app(), admin.permit.also()?, item.id, changes).await {
        Ok(_) => Ok(redirect(HOME)),
        Err(error) => render_provider(&admin, &request, item.id, form, Problem::of(error)?),
    }
}

#[post("/app/admin/providers/{id}/delete")]
pub async fn delete_provider(admin: Admin, id: Path<ProviderId>, _: Form<NoFields>) -> Reply {
    match providers::delete(admin.app(), admin.permit.also()?, *id).await {
        Ok(()) => Ok(redirect(HOME)),
        Err(error) => render(&admin, None, Problem::of(error)?).await,
    }
}
