use actix_web::web::Query;
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::Invalid;
use terrace_model::engine::Engine;
use terrace_server::access::actions::UpdateWorkspace;
use terrace_server::{locks, repositories, workspaces};

use super::form::Fields;
use super::overview::remote;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here};

#[derive(Template)]
#[template(path = "workspaces/settings.html")]
struct SettingsPage {
    frame: Frame,
    header: Header,
    form: Fields,
    problem: Problem,
    has_credential: bool,
    webhook_url: Option<String>,
    saved: bool,
}

#[derive(Deserialize)]
struct Notice {
    saved: Option<String>,
}

async fn render(here: &Here, request: &HttpRequest, typed: Option<Fields>, problem: Problem, saved: bool) -> Reply {
    let (permit, remote) = (here.permit.also::<UpdateWorkspace>()?, remote(here).await?);
    let (frame, header) = here.frame("settings", "Settings").await?;
    let webhook_url = here.app().base_url(request) + &repositories::webhook_path(permit.workspace());
    let settings = SettingsPage {
        frame,
        header,
        form: typed.unwrap_or_else(|| Fields::of(permit.workspace(), remote.as_ref())),
        problem,
        has_credential: remote.as_ref().is_some_and(|remote| remote.has_credential),
        webhook_url: remote.map(|_| webhook_url),
        saved,
    };
    Ok(html(settings.problem.status(), &settings))
}

#[get("/app/{organization}/workspaces/{workspace}/settings")]
pub async fn show(here: Here, request: HttpRequest, notice: Query<Notice>) -> Reply {
    render(&here, &request, None, Problem::default(), notice.saved.is_some()).await
}

#[post("/app/{organization}/workspaces/{workspace}/settings")]
pub async fn save(here: Here, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    match workspaces::update(here.app(), here.permit.also()?, form.changes()).await {
        Ok(saved) => {
            Ok(redirect(format!("/app/{}/workspaces/{}/settings?saved", here.permit.organization().name, saved.name)))
        }
        Err(error) => render(&here, &request, Some(form), Problem::of(error)?, false).await,
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum LockChange {
    Lock,
    Unlock,
    ForceUnlock,
    Release,
}

#[derive(Deserialize)]
struct LockFields {
    change: LockChange,
    #[serde(default)]
    reason: String,
}

#[post("/app/{organization}/workspaces/{workspace}/lock")]
pub async fn change_lock(here: Here, Form(form): Form<LockFields>) -> Reply {
    match form.change {
        LockChange::Lock => locks::lock(here.app(), here.permit.also()?, &form.reason).await?,
        LockChange::Unlock => locks::unlock(here.app(), here.permit.also()?).await?,
        // The button was drawn before the hold, so whoever pressed it has not seen what is missing.
        LockChange::ForceUnlock if here.permit.workspace().held => return Ok(redirect(here.path())),
        LockChange::ForceUnlock | LockChange::Release => locks::force_unlock(here.app(), here.permit.also()?).await?,
    };
    Ok(redirect(here.path()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DeleteFields {
    confirmation: String,
    force: bool,
}

#[post("/app/{organization}/workspaces/{workspace}/delete")]
pub async fn delete(here: Here, request: HttpRequest, Form(form): Form<DeleteFields>) -> Reply {
    let name = &here.permit.workspace().name;
    let deleted = if form.confirmation.trim() != name {
        Err(Invalid::new("confirmation", format!("To delete this workspace, type its name, {name}.")).into())
    } else if form.force {
        workspaces::force_delete(here.app(), here.permit.also()?).await
    } else {
        workspaces::safe_delete(here.app(), here.permit.also()?).await
    };
    match deleted {
        Ok(()) => Ok(redirect(format!("/app/{}/workspaces", here.permit.organization().name))),
        Err(error) => render(&here, &request, None, Problem::of(error)?, false).await,
    }
}
