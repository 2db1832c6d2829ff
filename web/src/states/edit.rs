use actix_web::web::Query;
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_server::access::actions::EditState;
use terrace_server::runs::Origin;
use terrace_server::states::edits::{self, Operation};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Fields {
    operation: Option<Operation>,
    address: String,
    destination: String,
    import_id: String,
    state_version: String,
    message: String,
}

#[derive(Template)]
#[template(path = "states/edit.html")]
struct EditPage {
    frame: Frame,
    header: Header,
    form: Fields,
    problem: Problem,
}

impl Fields {
    fn operation(&self) -> Operation {
        self.operation.unwrap_or(Operation::Import)
    }
}

async fn render(here: &Here, form: Fields, problem: Problem) -> Reply {
    here.permit.also::<EditState>()?;
    let (frame, header) = here.frame("states", "Edit the state").await?;
    Ok(html(problem.status(), &EditPage { frame, header, form, problem }))
}

#[get("/app/{organization}/workspaces/{workspace}/states/edit")]
pub async fn blank(here: Here, form: Query<Fields>) -> Reply {
    render(&here, form.into_inner(), Problem::default()).await
}

#[post("/app/{organization}/workspaces/{workspace}/states/edit")]
pub async fn submit(here: Here, Form(form): Form<Fields>) -> Reply {
    let permit = here.permit.also()?;
    let starting = async {
        let [address, destination, id] = [&form.address, &form.destination, &form.import_id].map(String::clone);
        let edit = form.operation().with(address, destination, id, &form.state_version)?;
        edits::start(here.app(), permit, edit, Origin::Browser, &form.message).await
    };
    match starting.await {
        Ok(run) => Ok(redirect(format!("{}/runs/{}", here.path(), run.id))),
        // Its form is on the preview, and has nothing to correct.
        Err(error) if form.operation() == Operation::Rollback => Err(error.into()),
        Err(error) => render(&here, form, Problem::of(error)?).await,
    }
}
