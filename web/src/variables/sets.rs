use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{ProjectId, VariableSetId};
use terrace_model::variable::Category;
use terrace_server::access::actions::{CreateVariableSet, UpdateVariableSet};
use terrace_server::projects::{self, Project};
use terrace_server::variables::sets::uses::{Edit, Targets};
use terrace_server::variables::sets::{self, Changes, Detailed};
use terrace_server::{Error, workspaces};

use super::edit::Fields as VariableFields;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, Pairs, or_none};
use crate::view::{self, Pager, Paging};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    #[serde(rename = "about")]
    description: String,
    global: bool,
    priority: bool,
    workspaces: String,
    #[serde(deserialize_with = "or_none")]
    owner: Option<ProjectId>,
    #[serde(skip)]
    projects: Vec<ProjectId>,
}

#[derive(Template)]
#[template(path = "variables/sets.html")]
struct ListPage {
    frame: Frame,
    sets: Vec<Detailed>,
    /// Those in which the person may create one.
    projects: Vec<Project>,
    may_create_anywhere: bool,
    pager: Pager,
    form: Fields,
    problem: Problem,
}

#[derive(Template)]
#[template(path = "variables/set.html")]
struct SetPage {
    frame: Frame,
    detailed: Detailed,
    may_write: bool,
    home: String,
    path: String,
    /// Those that it could be applied to.
    projects: Vec<Project>,
    form: Fields,
    problem: Problem,
}

async fn render_list(member: &Member, paging: &Paging, form: Fields, problem: Problem) -> Reply {
    let (app, frame) = (member.app(), member.frame("variable-sets", "Variable sets"));
    let page = sets::list(app, &member.permit.also()?, "", paging.of(50)).await?;
    let (sets, mut projects) =
        (sets::detail(app, &member.permit, &page.items).await?, projects::all(app, &member.permit).await?);
    let (powers, may_create_anywhere) =
        (member.permit.powers_in_projects(app).await?, member.permit.may::<CreateVariableSet>());
    projects.retain(|project| powers.in_project(project.id).may::<CreateVariableSet>());
    Ok(html(
        problem.status(),
        &ListPage { frame, sets, projects, may_create_anywhere, pager: Pager::new(&page, &[]), form, problem },
    ))
}

async fn render_set(member: &Member, id: VariableSetId, typed: Option<Fields>, problem: Problem) -> Reply {
    let (app, permit) = (member.app(), member.child(id).await?);
    let set = sets::read(app, &permit).await?;
    let detailed = sets::detail(app, &permit, std::slice::from_ref(&set)).await?.pop().ok_or(Error::NotFound)?;
    let mut projects = projects::all(app, &permit).await?;
    projects.retain(|project| set.project_id.is_none_or(|owner| owner == project.id));
    let mut users = workspaces::by_ids(app, &permit, detailed.workspaces.clone()).await?;
    // One that has left the owning project no longer gets the set.
    users.retain(|workspace| set.project_id.is_none_or(|owner| owner == workspace.project_id));
    let (frame, home) = (member.frame("variable-sets", &set.name), member.path(format_args!("/variable-sets/{id}")));
    let form = typed.unwrap_or(Fields {
        name: set.name,
        description: set.description,
        global: set.is_global,
        priority: set.priority,
        workspaces: view::names(&users),
        owner: set.project_id,
        projects: detailed.projects.clone(),
    });
    Ok(html(
        problem.status(),
        &SetPage {
            frame,
            detailed,
            may_write: permit.may::<UpdateVariableSet>(),
            path: format!("{home}/variables"),
            home,
            projects,
            form,
            problem,
        },
    ))
}

#[get("/app/{organization}/variable-sets")]
pub async fn list(member: Member, paging: Query<Paging>) -> Reply {
    render_list(&member, &paging, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/variable-sets")]
pub async fn create(member: Member, paging: Query<Paging>, Form(form): Form<Fields>) -> Reply {
    let changes =
        Changes { name: Some(form.name.clone()), description: Some(form.description.clone()), ..Default::default() };
    match sets::create(member.app(), &member.permit.also()?, form.owner, changes).await {
        Ok(set) => Ok(redirect(member.path(format_args!("/variable-sets/{}", set.id)))),
        Err(error) => render_list(&member, &paging, form, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/variable-sets/{id}")]
pub async fn show(member: Member, item: Path<Item<VariableSetId>>) -> Reply {
    render_set(&member, item.id, None, Problem::default()).await
}

#[post("/app/{organization}/variable-sets/{id}")]
pub async fn save(member: Member, item: Path<Item<VariableSetId>>, Form(pairs): Form<Pairs>) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    let form = Fields { projects: pairs.choices("project"), ..pairs.fields()? };
    let saving = async {
        let named = workspaces::ids_named(app, &member.permit, "workspaces", &form.workspaces).await?;
        let changes = Changes {
            name: Some(form.name.clone()),
            description: Some(form.description.clone()),
            is_global: Some(form.global),
            priority: Some(form.priority),
            uses: [Targets::Workspaces(named), Targets::Projects(form.projects.clone())].map(Edit::Replace).into(),
        };
        sets::update(app, permit, changes).await
    };
    match saving.await {
        Ok(set) => Ok(redirect(member.path(format_args!("/variable-sets/{}#saved", set.id)))),
        Err(error) => render_set(&member, item.id, Some(form), Problem::of(error)?).await,
    }
}

#[post("/app/{organization}/variable-sets/{id}/delete")]
pub async fn delete(member: Member, item: Path<Item<VariableSetId>>, _: Form<NoFields>) -> Reply {
    sets::delete(member.app(), member.child(item.id).await?).await?;
    Ok(redirect(member.path("/variable-sets")))
}
