use actix_web::web::Query;
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::execution::Execution;
use terrace_model::id::{ConnectionId, ProjectId};
use terrace_server::access::actions::{Browse, CreateConnection, CreateWorkspace};
use terrace_server::projects::{self, Project};
use terrace_server::repositories;
use terrace_server::runs::{self, Run};
use terrace_server::tags::{Binding, Tags, Wanted};
use terrace_server::workspaces::{self, Filter, Origin, Sharing, Workspace};

use super::form::{Choices, Fields};
use crate::failure::{Problem, Reply, html, page, redirect};
use crate::frame::Frame;
use crate::live;
use crate::request::{Form, Member, or_none};
use crate::vcs::source::Source;
use crate::view::{self, Pager, Paging};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    q: String,
    tag: String,
    #[serde(deserialize_with = "or_none")]
    project: Option<ProjectId>,
}

struct Row {
    workspace: Workspace,
    project: String,
    tags: Vec<Binding>,
    run: Option<Run>,
    repository: Option<String>,
}

#[derive(Template)]
#[template(path = "workspaces/list.html")]
struct ListPage {
    frame: Frame,
    path: String,
    search: Search,
    /// The project that the list is narrowed to.
    project: Option<Project>,
    rows: Vec<Row>,
    pager: Pager,
    may_create: bool,
}

#[get("/app/{organization}/workspaces")]
pub async fn show(member: Member, Query(search): Query<Search>, paging: Query<Paging>) -> Reply {
    let (app, permit) = (member.app(), member.permit.also::<Browse>()?);
    let wanted = (!search.tag.is_empty()).then(|| Wanted::typed(&search.tag));
    let filter =
        Filter { search: search.q.clone(), project: search.project, tags: Vec::from_iter(wanted), ..Filter::default() };
    let found = workspaces::list(app, &permit, &filter, paging.of(25)).await?;
    let (mut runs, remotes, tags, projects, powers) = tokio::try_join!(
        runs::current_in(app, &permit, &found.items),
        repositories::of(app, &permit, &found.items),
        Tags::of_workspaces(app, &permit, &found.items),
        projects::by_ids(app, &permit, found.items.iter().map(|workspace| workspace.project_id)),
        permit.powers_in_projects(app),
    )?;
    let row = |workspace: Workspace| Row {
        project: projects.get(&workspace.project_id).map(|project| project.name.clone()).unwrap_or_default(),
        tags: tags.effective(&workspace).cloned().collect(),
        run: runs.remove(&workspace.id),
        repository: workspace.repository_id.and_then(|id| remotes.get(&id)).map(|remote| remote.identifier.clone()),
        workspace,
    };
    let project_id = search.project.map(|id| id.to_string()).unwrap_or_default();
    page(&ListPage {
        frame: member.frame("workspaces", "Workspaces"),
        path: member.path(""),
        pager: Pager::new(&found, &[("q", &search.q), ("tag", &search.tag), ("project", &project_id)]),
        project: match search.project {
            Some(id) => projects::seen_by_ids(app, &permit, [id]).await?.remove(&id),
            None => None,
        },
        search,
        rows: found.items.into_iter().map(row).collect(),
        may_create: powers.anywhere::<CreateWorkspace>(),
    })
}

#[get("/app/{organization}/events")]
pub async fn events(member: Member) -> Reply {
    let changes = workspaces::watch_all(member.app(), &member.permit.also()?);
    Ok(live::respond(member.visitor, member.permit, live::changes(changes)))
}

#[derive(Template)]
#[template(path = "workspaces/new.html")]
struct NewPage {
    frame: Frame,
    form: Fields,
    choices: Choices,
    problem: Problem,
}

async fn render(member: &Member, form: Fields, problem: Problem) -> Reply {
    let choices = Choices::for_new(member.app(), &member.permit).await?;
    let frame = member.frame("workspaces", "New workspace");
    Ok(html(problem.status(), &NewPage { frame, form, choices, problem }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Picked {
    connection: Option<ConnectionId>,
    repository: String,
    branch: String,
    directory: String,
}

#[get("/app/{organization}/new-workspace")]
pub async fn blank(member: Member, search: Query<Search>, Query(picked): Query<Picked>) -> Reply {
    let organization = member.permit.organization();
    let (engine, project) = (organization.engine, search.project.or(Some(organization.default_project_id)));
    let Picked { connection, repository, branch, directory } = picked;
    let parts = repository.rsplit('/').take(1).chain(directory.split_terminator('/'));
    let name = parts.collect::<Vec<_>>().join("-").replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    let source = Source::picked(connection, repository);
    let picked = Fields { name, source, branch, working_directory: directory, ..Fields::default() };
    render(&member, Fields { plan_now: true, engine, project, ..picked }, Problem::default()).await
}

#[post("/app/{organization}/new-workspace")]
pub async fn create(member: Member, Form(form): Form<Fields>) -> Reply {
    let (app, viewer) = (member.app(), member.permit.also()?);
    let creating = async {
        let permit = workspaces::permit_creation(app, &viewer, form.project).await?;
        workspaces::create(app, permit, Origin::Browser, form.changes(app, &viewer).await?).await
    };
    match creating.await {
        Ok(workspace) => Ok(redirect(member.path(format_args!("/workspaces/{}", workspace.name)))),
        Err(error) => render(&member, form, Problem::of(error)?).await,
    }
}
