use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_server::access::actions::{CreateWorkspace, ListWorkspaces};
use terrace_server::repositories;
use terrace_server::runs::{self, Run};
use terrace_server::workspaces::{self, Workspace};

use super::form::Fields;
use crate::failure::{Problem, Reply, html, page, redirect};
use crate::frame::Frame;
use crate::live;
use crate::request::{Form, Visitor};
use crate::view::{self, Pager, Paging};

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    q: String,
}

struct Row {
    workspace: Workspace,
    run: Option<Run>,
    repository: Option<String>,
}

#[derive(Template)]
#[template(path = "workspaces/list.html")]
struct ListPage {
    frame: Frame,
    path: String,
    search: String,
    rows: Vec<Row>,
    pager: Pager,
    may_create: bool,
}

#[get("/app/{organization}/workspaces")]
pub async fn show(visitor: Visitor, name: Path<String>, search: Query<Search>, paging: Query<Paging>) -> Reply {
    let (app, permit) = (&visitor.app, visitor.in_organization::<ListWorkspaces>(&name).await?);
    let found = workspaces::list(app, &permit, &search.q, paging.of(25)).await?;
    let (mut runs, remotes) =
        (runs::current_in(app, &permit, &found.items).await?, repositories::of(app, &permit, &found.items).await?);
    let row = |workspace: Workspace| Row {
        run: runs.remove(&workspace.id),
        repository: workspace.repository_id.and_then(|id| remotes.get(&id)).map(|remote| remote.url.clone()),
        workspace,
    };
    let name = &permit.organization().name;
    page(&ListPage {
        frame: visitor.frame("Workspaces", Some(name)),
        path: format!("/app/{name}"),
        pager: Pager::new(&found, &[("q", &search.q)]),
        search: search.into_inner().q,
        rows: found.items.into_iter().map(row).collect(),
        may_create: permit.may::<CreateWorkspace>(),
    })
}

#[get("/app/{organization}/events")]
pub async fn events(visitor: Visitor, name: Path<String>) -> Reply {
    let changes = workspaces::watch_all(&visitor.app, &visitor.in_organization(&name).await?);
    Ok(live::respond(visitor, live::changes(changes)))
}

#[derive(Template)]
#[template(path = "workspaces/new.html")]
struct NewPage {
    frame: Frame,
    form: Fields,
    problem: Problem,
    has_credential: bool,
}

fn render(visitor: &Visitor, organization: &str, form: Fields, problem: Problem) -> HttpResponse {
    html(
        problem.status(),
        &NewPage { frame: visitor.frame("New workspace", Some(organization)), form, problem, has_credential: false },
    )
}

#[get("/app/{organization}/new-workspace")]
pub async fn blank(visitor: Visitor, name: Path<String>) -> Reply {
    let permit = visitor.in_organization::<CreateWorkspace>(&name).await?;
    Ok(render(
        &visitor,
        &permit.organization().name,
        Fields { plan_now: true, ..Fields::default() },
        Problem::default(),
    ))
}

#[post("/app/{organization}/new-workspace")]
pub async fn create(visitor: Visitor, name: Path<String>, Form(form): Form<Fields>) -> Reply {
    let permit = visitor.in_organization::<CreateWorkspace>(&name).await?;
    let organization = permit.organization().name.clone();
    match workspaces::create(&visitor.app, permit, form.changes()).await {
        Ok(workspace) => Ok(redirect(format!("/app/{organization}/workspaces/{}", workspace.name))),
        Err(error) => Ok(render(&visitor, &organization, form, Problem::of(error)?)),
    }
}
