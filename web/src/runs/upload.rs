use actix_web::{get, post};
use askama::Template;
use terrace_server::access::actions::CreateConfiguration;
use terrace_server::configurations::{self, NewConfiguration};
use terrace_server::runs::{self, NewRun, Origin};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Here, NoFields};
use crate::upload::Upload;

#[derive(Template)]
#[template(path = "runs/upload.html")]
struct UploadPage {
    frame: Frame,
    header: Header,
    problem: Problem,
}

async fn render(here: &Here, problem: Problem) -> Reply {
    here.permit.also::<CreateConfiguration>()?;
    let (frame, header) = here.frame("runs", "Upload a configuration").await?;
    Ok(html(problem.status(), &UploadPage { frame, header, problem }))
}

#[get("/app/{organization}/workspaces/{workspace}/runs/upload")]
pub async fn blank(here: Here) -> Reply {
    render(&here, Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/runs/upload")]
pub async fn submit(here: Here, mut upload: Upload<NoFields>) -> Reply {
    let (app, permit) = (here.app(), here.permit.also()?);
    let new = NewConfiguration {
        speculative: here.permit.workspace().repository_id.is_some(),
        provisional: false,
        auto_queue_runs: false,
        backend: None,
    };
    let starting = async {
        let archive = upload.file(app.settings.limits.archive())?;
        let id = configurations::create(app, permit, new).await?.id;
        configurations::upload(app, here.visitor.actor().permit(app, id).await?, archive).await?;
        let run = NewRun { configuration: Some(id), auto_apply: Some(false), ..Origin::Browser.into() };
        runs::start(app, here.permit.also()?, run).await
    };
    match starting.await {
        Ok(run) => Ok(redirect(format!("{}/runs/{}", here.path(), run.id))),
        Err(error) => render(&here, Problem::of(error)?).await,
    }
}
