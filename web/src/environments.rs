//! A workspace's place among environments: its stages, its expiry and its previews.

use actix_web::web::ServiceConfig;
use actix_web::{get, post};
use askama::Template;
use chrono::NaiveDateTime;
use serde::Deserialize;
use terrace_model::expiry::{self, Span};
use terrace_model::{Invalid, names};
use terrace_server::access::actions::SetPromotionSource;
use terrace_server::previews::{self, Listed};
use terrace_server::promotion::{self, Stage};
use terrace_server::{Result, workspaces};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here};
use crate::view;

/// As a `datetime-local` field has it.
const MINUTE: &str = "%Y-%m-%dT%H:%M";

pub fn routes(config: &mut ServiceConfig) {
    config.service((show, set_source, promote, set_expiry, extend, set_previews));
}

/// The fields of all of the page's forms.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Typed {
    source: String,
    sha: String,
    at: String,
    idle_limit: String,
    deletes: bool,
    by: String,
    is_on: bool,
    outputs: String,
    limit: String,
}

#[derive(Template)]
#[template(path = "environments.html")]
struct EnvironmentsPage {
    frame: Frame,
    header: Header,
    stages: Vec<Stage>,
    previews: Vec<Listed>,
    form: Typed,
    problem: Problem,
}

/// `retype` puts back what was in a form that was refused.
async fn render(here: &Here, retype: impl FnOnce(Typed) -> Typed, problem: Problem) -> Reply {
    let (app, permit, (frame, header)) =
        (here.app(), here.permit.also()?, here.frame("environments", "Environments").await?);
    let (stages, workspace) = (promotion::stages(app, &permit).await?, &header.workspace);
    let (expiry, terms) = (&workspace.expiry, workspace.previews.as_deref().cloned().unwrap_or_default());
    let source = stages.iter().map(|stage| &stage.workspace).find(|one| Some(one.id) == workspace.promotion_source_id);
    let stored = Typed {
        source: source.map(|one| one.name.clone()).unwrap_or_default(),
        at: expiry
            .at
            .filter(|_| expiry.idle_limit.is_none())
            .map(|at| at.format(MINUTE).to_string())
            .unwrap_or_default(),
        idle_limit: expiry.idle_limit.map(|limit| limit.to_string()).unwrap_or_default(),
        deletes: expiry.deletes,
        is_on: workspace.previews.is_some(),
        outputs: terms.outputs.join(", "),
        limit: terms.limit.to_string(),
        ..Typed::default()
    };
    let previews = previews::list(app, &permit).await?;
    Ok(html(problem.status(), &EnvironmentsPage { frame, header, stages, previews, form: retype(stored), problem }))
}

async fn conclude<T>(here: &Here, outcome: Result<T>, retype: impl FnOnce(Typed) -> Typed) -> Reply {
    match outcome {
        Ok(_) => Ok(redirect(here.path() + "/environments#saved")),
        Err(error) => render(here, retype, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/workspaces/{workspace}/environments")]
async fn show(here: Here) -> Reply {
    render(&here, |stored| stored, Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/promotion")]
async fn set_source(here: Here, Form(Typed { source, .. }): Form<Typed>) -> Reply {
    let (app, permit) = (here.app(), here.permit.also::<SetPromotionSource>()?);
    let setting = async {
        match &workspaces::ids_named(app, &permit, "source", &source).await?[..] {
            [_, _, ..] => Err(Invalid::new("source", "Name one workspace.").into()),
            named => promotion::set_source(app, permit, named.first().copied()).await,
        }
    };
    let outcome = setting.await;
    conclude(&here, outcome, |stored| Typed { source, ..stored }).await
}

#[post("/app/{organization}/workspaces/{workspace}/promote")]
async fn promote(here: Here, Form(form): Form<Typed>) -> Reply {
    match promotion::promote(here.app(), here.permit.also()?, &form.sha).await {
        Ok(run) => Ok(redirect(format!("{}/runs/{}", here.path(), run.id))),
        refused => conclude(&here, refused, |stored| stored).await,
    }
}

#[post("/app/{organization}/workspaces/{workspace}/expiry")]
async fn set_expiry(here: Here, Form(Typed { at, idle_limit, deletes, .. }): Form<Typed>) -> Reply {
    let permit = here.permit.also()?;
    let setting = async {
        let refusal = |message| Invalid::new("auto-destroy-at", message);
        let time = Some(names::trim(&at))
            .filter(|text| !text.is_empty())
            .map(|text| NaiveDateTime::parse_from_str(text, MINUTE));
        let time = time
            .transpose()
            .map_err(|_| refusal("The time must look like 2030-01-31T18:00."))?
            .map(|time| time.and_utc());
        if time.is_some_and(|time| time <= chrono::Utc::now()) {
            return Err(refusal("That time has passed, in UTC. To destroy now, start a destroy run.").into());
        }
        let idle_limit = Some(Span::parse("auto-destroy-activity-duration", &idle_limit)?);
        let expiry = expiry::Changes { at: Some(time), idle_limit, deletes: Some(deletes) };
        workspaces::update(here.app(), permit, workspaces::Changes { expiry, ..Default::default() }).await
    };
    let outcome = setting.await;
    conclude(&here, outcome, |stored| Typed { at, idle_limit, deletes, ..stored }).await
}

#[post("/app/{organization}/workspaces/{workspace}/extend")]
async fn extend(here: Here, Form(form): Form<Typed>) -> Reply {
    conclude(&here, terrace_server::expiry::extend(here.app(), here.permit.also()?, &form.by).await, |stored| stored)
        .await
}

#[post("/app/{organization}/workspaces/{workspace}/previews")]
async fn set_previews(here: Here, Form(Typed { is_on, outputs, limit, .. }): Form<Typed>) -> Reply {
    let previews = previews::Changes {
        is_on: Some(is_on),
        outputs: Some(outputs.split([',', ' ']).filter(|name| !name.is_empty()).map(str::to_owned).collect()),
        limit: Some(names::trim(&limit).parse().unwrap_or(0)),
    };
    let outcome =
        workspaces::update(here.app(), here.permit.also()?, workspaces::Changes { previews, ..Default::default() })
            .await;
    conclude(&here, outcome, |stored| Typed { is_on, outputs, limit, ..stored }).await
}
