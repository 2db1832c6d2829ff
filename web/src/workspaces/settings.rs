use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::execution::Execution;
use terrace_server::access::actions::{DeleteWorkspace, UpdateWorkspace};
use terrace_server::locks::{self, IfHeld};
use terrace_server::repositories;
use terrace_server::tags::Tags;
use terrace_server::workspaces::{self, Sharing, sharing};

use super::form::{Choices, Fields};
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here};
use crate::view;

#[derive(Template)]
#[template(path = "workspaces/settings.html")]
struct SettingsPage {
    frame: Frame,
    header: Header,
    form: Fields,
    choices: Choices,
    problem: Problem,
    webhook_url: Option<String>,
}

async fn render(here: &Here, request: &HttpRequest, typed: Option<Fields>, problem: Problem) -> Reply {
    if !here.permit.may::<DeleteWorkspace>() {
        here.permit.also::<UpdateWorkspace>()?;
    }
    let (permit, (frame, header)) = (&here.permit, here.frame("settings", "Settings").await?);
    let remote = header.remote.as_ref();
    let webhook_url = here.app().base_url(request) + &repositories::webhook_path(permit.workspace());
    let tags = Tags::of_workspaces(here.app(), permit, std::slice::from_ref(permit.workspace())).await?;
    let (tags, consumers) =
        (view::tags(tags.on_workspace(permit.target())), sharing::named(here.app(), &permit.also()?).await?);
    let mut form = typed.unwrap_or_else(|| Fields::of(permit.workspace(), remote, tags, view::names(&consumers)));
    form.source.has_credential = remote.is_some_and(|remote| remote.has_credential);
    let settings = SettingsPage {
        choices: Choices::for_existing(here.app(), permit).await?,
        form,
        problem,
        webhook_url: remote
            .filter(|remote| remote.connection.is_none() && permit.may::<UpdateWorkspace>())
            .map(|_| webhook_url),
        frame,
        header,
    };
    Ok(html(settings.problem.status(), &settings))
}

#[get("/app/{organization}/workspaces/{workspace}/settings")]
pub async fn show(here: Here, request: HttpRequest) -> Reply {
    render(&here, &request, None, Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/settings")]
pub async fn save(here: Here, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    let (app, permit) = (here.app(), here.permit.also()?);
    match async { workspaces::update(app, permit, form.changes(app, &here.permit).await?).await }.await {
        Ok(saved) => {
            Ok(redirect(format!("/app/{}/workspaces/{}/settings#saved", here.permit.organization().name, saved.name)))
        }
        Err(error) => render(&here, &request, Some(form), Problem::of(error)?).await,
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
        LockChange::ForceUnlock => locks::force_unlock(here.app(), here.permit.also()?, IfHeld::Leave).await?,
        LockChange::Release => locks::force_unlock(here.app(), here.permit.also()?, IfHeld::Release).await?,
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
    here.permit.also::<DeleteWorkspace>()?;
    let deleting = async {
        Problem::unless_named(&form.confirmation, &here.permit.workspace().name)?;
        match form.force {
            true => workspaces::force_delete(here.app(), here.permit.also()?).await,
            false => workspaces::safe_delete(here.app(), here.permit.also()?).await,
        }
    };
    match deleting.await {
        Ok(()) => Ok(redirect(format!("/app/{}/workspaces", here.permit.organization().name))),
        Err(error) => render(&here, &request, None, Problem::of(error)?).await,
    }
}
