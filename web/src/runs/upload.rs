use actix_web::{get, post};
use askama::Template;
use terrace_server::access::actions::CreateConfiguration;
use terrace_server::configurations;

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
    let planning =
        async { configurations::upload_and_plan(app, permit, upload.file(app.settings.limits.archive())?).await };
    match planning.await {
        Ok(run) => Ok(redirect(format!("{}/runs/{run}", here.path()))),
        Err(error) => render(&here, Problem::of(error)?).await,
    }
}
