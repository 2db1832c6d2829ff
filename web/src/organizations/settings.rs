use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::execution::Execution;
use terrace_model::secret::Secret;
use terrace_server::accounts::organization_token::{self, Purpose};
use terrace_server::accounts::token::Token;
use terrace_server::organizations::{self, Changes};
use terrace_server::pools::{self, Pool};

use crate::accounts::tokens::expiry_after;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Member};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    email: String,
    mode: Execution,
    engine: Engine,
    forbid_user_tokens: bool,
    force_delete: bool,
}

#[derive(Template)]
#[template(path = "organizations/settings.html")]
struct SettingsPage {
    frame: Frame,
    form: Fields,
    pools: Vec<Pool>,
    concurrency_limit: Option<i32>,
    problem: Problem,
    token: Option<Token>,
    audit_token: Option<Token>,
    created: Option<Secret>,
}

impl SettingsPage {
    async fn of(member: &Member) -> Reply<Self> {
        let own = member.permit.organization();
        Ok(Self {
            frame: member.frame("settings", "Settings"),
            form: Fields {
                name: own.name.clone(),
                email: own.email.clone(),
                mode: own.execution,
                engine: own.engine,
                forbid_user_tokens: !own.allows_user_tokens,
                force_delete: own.allows_force_delete,
            },
            pools: pools::all(member.app(), &member.permit).await?,
            concurrency_limit: own.concurrency_limit,
            problem: Problem::default(),
            token: organization_token::read(member.app(), &member.permit.also()?, Purpose::Organization).await?,
            audit_token: organization_token::read(member.app(), &member.permit.also()?, Purpose::AuditTrails).await?,
            created: None,
        })
    }

    fn reply(self) -> Reply {
        Ok(html(self.problem.status(), &self))
    }
}

#[get("/app/{organization}/settings")]
pub async fn show(member: Member) -> Reply {
    SettingsPage::of(&member).await?.reply()
}

#[post("/app/{organization}/settings")]
pub async fn save(member: Member, Form(form): Form<Fields>) -> Reply {
    let changes = Changes {
        name: Some(form.name.clone()),
        email: Some(form.email.clone()),
        default_execution_mode: Some(form.mode.mode()),
        default_pool: form.mode.pool(),
        default_engine: Some(form.engine),
        user_tokens_enabled: Some(!form.forbid_user_tokens),
        allow_force_delete_workspaces: Some(form.force_delete),
    };
    match organizations::update(member.app(), member.permit.also()?, changes).await {
        Ok(saved) => Ok(redirect(format!("/app/{}/settings#saved", saved.name))),
        Err(error) => SettingsPage { form, problem: Problem::of(error)?, ..SettingsPage::of(&member).await? }.reply(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TokenFields {
    purpose: Purpose,
    revoke: bool,
    days: Option<u16>,
}

#[post("/app/{organization}/token")]
pub async fn change_token(member: Member, Form(form): Form<TokenFields>) -> Reply {
    if form.revoke {
        organization_token::revoke(member.app(), member.permit.also()?, form.purpose).await?;
        return Ok(redirect(member.path("/settings")));
    }
    let (_, secret) =
        organization_token::replace(member.app(), member.permit.also()?, form.purpose, expiry_after(form.days)).await?;
    SettingsPage { created: Some(secret), ..SettingsPage::of(&member).await? }.reply()
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeleteFields {
    confirmation: String,
}

#[post("/app/{organization}/delete")]
pub async fn delete(member: Member, Form(form): Form<DeleteFields>) -> Reply {
    let deleting = async {
        Problem::unless_named(&form.confirmation, &member.permit.organization().name)?;
        organizations::delete(member.app(), member.permit.also()?).await
    };
    match deleting.await {
        Ok(()) => Ok(redirect("/app/organizations")),
        Err(error) => SettingsPage { problem: Problem::of(error)?, ..SettingsPage::of(&member).await? }.reply(),
    }
}
