//! Picking the repository, branch and directory of a new workspace.

use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::checkout::Outline;
use terrace_model::engine::Engine;
use terrace_model::forge::Repository;
use terrace_model::id::{ConnectionId, ProjectId};
use terrace_server::projects::{self, Project};
use terrace_server::terragrunt::{self, Discovery};
use terrace_server::vcs::connections::Connection;
use terrace_server::vcs::outlines;
use terrace_server::vcs::picker::{self, Picker};
use terrace_server::workspaces::{self, Origin};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member};
use crate::view::{Pager, Paging, Search};

#[derive(Template)]
#[template(path = "vcs/repositories.html")]
struct RepositoriesPage<'a> {
    frame: Frame,
    connection: &'a Connection,
    search: &'a str,
    repositories: Vec<Repository>,
    pager: Pager,
    problem: Problem,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wish {
    repository: String,
    branch: String,
    /// These three are for Terragrunt's units.
    prefix: String,
    project: Option<ProjectId>,
    engine: Option<Engine>,
}

#[derive(Template)]
#[template(path = "vcs/directories.html")]
struct DirectoriesPage<'a> {
    frame: Frame,
    connection: &'a Connection,
    wish: Wish,
    outline: Option<Outline>,
    projects: Vec<Project>,
    problem: Problem,
}

impl DirectoriesPage<'_> {
    fn form_for(&self, directory: &str) -> String {
        let (connection, Wish { repository, branch, .. }) = (self.connection.id.to_string(), &self.wish);
        let picked = [
            ("connection", connection.as_str()),
            ("repository", repository),
            ("branch", branch),
            ("directory", directory),
        ];
        format!("{}/new-workspace?{}", self.frame.home(), serde_urlencoded::to_string(picked).unwrap_or_default())
    }
}

fn or_problem<T: Default>(found: terrace_server::Result<T>) -> Reply<(T, Problem)> {
    found.map(|found| (found, Problem::default())).or_else(|error| Ok((T::default(), Problem::of(error)?)))
}

#[get("/app/{organization}/vcs/{id}/repositories")]
pub async fn repositories(
    member: Member,
    item: Path<Item<ConnectionId>>,
    search: Query<Search>,
    paging: Query<Paging>,
) -> Reply {
    let picker = Picker::new(member.app(), &member.child(item.id).await?).await?;
    let (all, problem) = or_problem(picker::list(member.app(), &picker, &search.q).await)?;
    let (frame, page) = (member.frame("workspaces", "Pick a repository"), paging.of(50).of(all));
    let (connection, pager) = (picker.connection(), Pager::new(&page, &[("q", &search.q)]));
    Ok(html(
        problem.status(),
        &RepositoriesPage { frame, connection, search: &search.q, repositories: page.items, pager, problem },
    ))
}

async fn render(member: &Member, picker: &Picker, wish: Wish, refusal: Option<Problem>) -> Reply {
    let (outline, problem) = or_problem(outlines::of(member.app(), picker, &wish.repository, &wish.branch).await)?;
    let (frame, problem) = (member.frame("workspaces", "Pick a directory"), refusal.unwrap_or(problem));
    let projects = projects::open_to(member.app(), &member.permit).await?;
    Ok(html(
        problem.status(),
        &DirectoriesPage { frame, connection: picker.connection(), wish, outline, projects, problem },
    ))
}

#[get("/app/{organization}/vcs/{id}/directories")]
pub async fn directories(member: Member, item: Path<Item<ConnectionId>>, Query(wish): Query<Wish>) -> Reply {
    let prefix = wish.repository.rsplit('/').next().unwrap_or_default().to_owned();
    render(&member, &Picker::new(member.app(), &member.child(item.id).await?).await?, Wish { prefix, ..wish }, None)
        .await
}

#[post("/app/{organization}/vcs/{id}/directories")]
pub async fn discover(member: Member, item: Path<Item<ConnectionId>>, Form(wish): Form<Wish>) -> Reply {
    let (app, picker) = (member.app(), Picker::new(member.app(), &member.child(item.id).await?).await?);
    let permit = workspaces::permit_creation(app, &member.permit.also()?, wish.project).await?;
    let asked = Discovery {
        identifier: wish.repository.clone(),
        branch: wish.branch.clone(),
        prefix: wish.prefix.clone(),
        engine: wish.engine,
    };
    let project = permit.target();
    match terragrunt::discover(app, &picker, permit, Origin::Browser, asked).await {
        Ok(_) => Ok(redirect(member.path(format_args!("/workspaces?project={project}")))),
        Err(error) => render(&member, &picker, wish, Some(Problem::of(error)?)).await,
    }
}
