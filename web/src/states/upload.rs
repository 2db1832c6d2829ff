use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_server::access::actions::WriteState;
use terrace_server::states::file;

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::upload::Upload;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    force: bool,
}

#[derive(Template)]
#[template(path = "states/upload.html")]
struct UploadPage {
    frame: Frame,
    header: Header,
    problem: Problem,
}

async fn render(here: &Here, problem: Problem) -> Reply {
    here.permit.also::<WriteState>()?;
    let (frame, header) = here.frame("states", "Upload a state").await?;
    Ok(html(problem.status(), &UploadPage { frame, header, problem }))
}

#[get("/app/{organization}/workspaces/{workspace}/states/upload")]
pub async fn blank(here: Here) -> Reply {
    render(&here, Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/states/upload")]
pub async fn submit(here: Here, mut upload: Upload<Fields>) -> Reply {
    let (app, permit, force) = (here.app(), here.permit.also()?, upload.fields.force);
    match async { file::push(app, permit, upload.file(app.settings.limits.state())?, force).await }.await {
        Ok(version) => Ok(redirect(format!("{}/states/{version}", here.path()))),
        Err(error) => render(&here, Problem::of(error)?).await,
    }
}
