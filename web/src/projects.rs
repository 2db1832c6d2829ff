//! An organization's projects.

use actix_web::web::{Path, Query, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::execution::Execution;
use terrace_model::id::ProjectId;
use terrace_model::tags::Tag;
use terrace_server::access::Territory;
use terrace_server::access::actions::*;
use terrace_server::pools::{self, Pool};
use terrace_server::projects::{self, Changes, Filter, Order, Project};
use terrace_server::tags::{Edit, Tags};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, or_none};
use crate::view::{self, Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, edit, save, delete));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    description: String,
    tags: String,
    idle_limit: String,
    #[serde(deserialize_with = "or_none")]
    mode: Option<Execution>,
}

impl Fields {
    fn changes(&self) -> terrace_server::Result<Changes> {
        Ok(Changes {
            name: Some(self.name.clone()),
            description: Some(self.description.clone()),
            execution: Some(self.mode),
            approvals: None,
            idle_limit: Some(terrace_model::expiry::Span::parse("auto-destroy-activity-duration", &self.idle_limit)?),
            tags: vec![Edit::Replace(Tag::list(&self.tags)?)],
        })
    }
}

#[derive(Template)]
#[template(path = "projects/list.html")]
struct ListPage {
    frame: Frame,
    projects: Vec<Project>,
    tags: Tags,
    powers: Territory,
    pager: Pager,
    pools: Vec<Pool>,
    form: Fields,
    problem: Problem,
}

impl ListPage {
    fn may_create(&self) -> bool {
        self.frame.powers.may::<CreateProject>()
    }

    fn may_edit(&self, project: &Project) -> bool {
        self.powers.in_project(project.id).may::<UpdateProject>()
    }

    fn may_see_access(&self, project: &Project) -> bool {
        let powers = self.powers.in_project(project.id);
        powers.may::<ReadProjectAccess>() || powers.may::<SetProjectApprovals>()
    }
}

#[derive(Template)]
#[template(path = "projects/edit.html")]
struct EditPage {
    frame: Frame,
    id: ProjectId,
    may_delete: bool,
    pools: Vec<Pool>,
    form: Fields,
    problem: Problem,
}

async fn render_list(member: &Member, paging: &Paging, form: Fields, problem: Problem) -> Reply {
    let by_name = Filter { order: Order::Name, ..Filter::default() };
    let page = projects::list(member.app(), &member.permit.also()?, &by_name, paging.of(50)).await?;
    let (frame, tags) =
        (member.frame("projects", "Projects"), Tags::of_projects(member.app(), &member.permit, &page.items).await?);
    Ok(html(
        problem.status(),
        &ListPage {
            frame,
            tags,
            powers: member.permit.powers_in_projects(member.app()).await?,
            pager: Pager::new(&page, &[]),
            projects: page.items,
            pools: pools::all(member.app(), &member.permit).await?,
            form,
            problem,
        },
    ))
}

async fn render_edit(member: &Member, id: ProjectId, typed: Option<Fields>, problem: Problem) -> Reply {
    let permit = member.child::<UpdateProject>(id).await?;
    let project = projects::read(member.app(), &permit.also()?).await?;
    let tags = view::tags(
        Tags::of_projects(member.app(), &member.permit, std::slice::from_ref(&project)).await?.on_project(id),
    );
    let (frame, may_delete) = (
        member.frame("projects", &project.name),
        member.permit.organization().default_project_id != id && permit.may::<DeleteProject>(),
    );
    let form = typed.unwrap_or(Fields {
        name: project.name,
        description: project.description,
        tags,
        idle_limit: project.idle_limit.map(|limit| limit.to_string()).unwrap_or_default(),
        mode: project.execution,
    });
    let pools = pools::all(member.app(), &permit).await?;
    Ok(html(problem.status(), &EditPage { frame, id, may_delete, pools, form, problem }))
}

#[get("/app/{organization}/projects")]
async fn list(member: Member, paging: Query<Paging>) -> Reply {
    render_list(&member, &paging, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/projects")]
async fn create(member: Member, paging: Query<Paging>, Form(form): Form<Fields>) -> Reply {
    match async { projects::create(member.app(), member.permit.also()?, form.changes()?).await }.await {
        Ok(_) => Ok(redirect(member.path("/projects"))),
        Err(error) => render_list(&member, &paging, form, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/projects/{id}")]
async fn edit(member: Member, item: Path<Item<ProjectId>>) -> Reply {
    render_edit(&member, item.id, None, Problem::default()).await
}

#[post("/app/{organization}/projects/{id}")]
async fn save(member: Member, item: Path<Item<ProjectId>>, Form(form): Form<Fields>) -> Reply {
    let permit = member.child(item.id).await?;
    match async { projects::update(member.app(), permit, form.changes()?).await }.await {
        Ok(_) => Ok(redirect(member.path("/projects"))),
        Err(error) => render_edit(&member, item.id, Some(form), Problem::of(error)?).await,
    }
}

#[post("/app/{organization}/projects/{id}/delete")]
async fn delete(member: Member, item: Path<Item<ProjectId>>, _: Form<NoFields>) -> Reply {
    match projects::delete(member.app(), member.child(item.id).await?).await {
        Ok(()) => Ok(redirect(member.path("/projects"))),
        Err(error) => render_edit(&member, item.id, None, Problem::of(error)?).await,
    }
}
