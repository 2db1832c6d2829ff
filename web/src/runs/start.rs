use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::ConfigurationId;
use terrace_model::wire::RunOptions;
use terrace_server::access::actions::StartRun;
use terrace_server::runs::{self, NewRun, Origin};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here};

#[derive(Default, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    #[default]
    Apply,
    PlanOnly,
    RefreshOnly,
    Destroy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    message: String,
    kind: Kind,
    targets: String,
    replacements: String,
    /// An earlier one to run again.
    configuration: Option<ConfigurationId>,
    /// The form is one button on another page.
    is_shortcut: bool,
}

#[derive(Template)]
#[template(path = "runs/new.html")]
struct NewPage {
    frame: Frame,
    header: Header,
    form: Fields,
    problem: Problem,
}

async fn render(here: &Here, form: Fields, problem: Problem) -> Reply {
    here.permit.also::<StartRun>()?;
    let (frame, header) = here.frame("runs", "New run").await?;
    Ok(html(problem.status(), &NewPage { frame, header, form, problem }))
}

#[get("/app/{organization}/workspaces/{workspace}/runs/new")]
pub async fn blank(here: Here) -> Reply {
    render(&here, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/runs/new")]
pub async fn submit(here: Here, Form(form): Form<Fields>) -> Reply {
    let lines = |text: &str| text.lines().map(str::to_owned).collect();
    let new = NewRun {
        message: form.message.clone(),
        plan_only: form.kind == Kind::PlanOnly,
        // One click must not destroy or replace anything, even where auto-apply is on.
        auto_apply: (form.kind == Kind::Destroy || form.is_shortcut).then_some(false),
        configuration: form.configuration,
        options: RunOptions {
            destroy: form.kind == Kind::Destroy,
            refresh_only: form.kind == Kind::RefreshOnly,
            targets: lines(&form.targets),
            replacements: lines(&form.replacements),
            ..RunOptions::default()
        },
        ..NewRun::from(Origin::Browser)
    };
    match runs::start(here.app(), here.permit.also()?, new).await {
        Ok(run) => Ok(redirect(format!("{}/runs/{}", here.path(), run.id))),
        Err(error) => render(&here, form, Problem::of(error)?).await,
    }
}
