//! An organization's run tasks.

use actix_web::web::{Path, ServiceConfig};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use strum::VariantArray;
use terrace_model::gates::{Level, Stage};
use terrace_model::id::TaskId;
use terrace_model::secret::Secret;
use terrace_server::access::actions::{CreateTask, UpdateTask};
use terrace_server::tasks::{self, Changes, Task};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields, Pairs};
use crate::view;

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, edit, save, delete));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    description: String,
    url: String,
    key: Secret,
    forget_key: bool,
    is_off: bool,
    is_global: bool,
    level: Level,
    #[serde(skip)]
    stages: Vec<Stage>,
}

impl Fields {
    fn of(pairs: &Pairs) -> Reply<Self> {
        Ok(Self { stages: pairs.choices("stages"), ..pairs.fields()? })
    }

    fn changes(&self) -> Changes {
        Changes {
            name: Some(self.name.clone()),
            description: Some(self.description.clone()),
            url: Some(self.url.clone()),
            key: Some(self.key.clone()).filter(|key| self.forget_key || !key.expose().trim().is_empty()),
            is_enabled: Some(!self.is_off),
            is_global: Some(self.is_global),
            global_stages: Some(self.stages.clone()),
            global_level: Some(self.level),
        }
    }
}

#[derive(Template)]
#[template(path = "tasks/list.html")]
struct ListPage {
    frame: Frame,
    tasks: Vec<Task>,
    form: Fields,
    has_key: bool,
    problem: Problem,
}

#[derive(Template)]
#[template(path = "tasks/edit.html")]
struct EditPage {
    frame: Frame,
    id: TaskId,
    form: Fields,
    has_key: bool,
    problem: Problem,
}

async fn render_list(member: &Member, form: Fields, problem: Problem) -> Reply {
    let tasks = tasks::list(member.app(), &member.permit.also::<CreateTask>()?.also()?).await?;
    Ok(html(
        problem.status(),
        &ListPage { frame: member.frame("run-tasks", "Run tasks"), tasks, form, has_key: false, problem },
    ))
}

async fn render_edit(member: &Member, id: TaskId, typed: Option<Fields>, problem: Problem) -> Reply {
    let permit = member.child::<UpdateTask>(id).await?;
    let task = tasks::read(member.app(), &permit.also()?).await?;
    let receiver = task.receiver_for(member.app(), &permit)?.unwrap_or_default();
    let has_key = receiver.has_key();
    let form = typed.unwrap_or(Fields {
        name: task.name,
        description: task.description,
        url: receiver.url,
        is_off: !task.is_enabled,
        is_global: task.is_global,
        level: task.global_level,
        stages: task.global_stages.0,
        ..Fields::default()
    });
    Ok(html(problem.status(), &EditPage { frame: member.frame("run-tasks", "Run task"), id, form, has_key, problem }))
}

#[get("/app/{organization}/run-tasks")]
async fn list(member: Member) -> Reply {
    render_list(&member, Fields { stages: vec![Stage::PostPlan], ..Fields::default() }, Problem::default()).await
}

#[post("/app/{organization}/run-tasks")]
async fn create(member: Member, request: HttpRequest, Form(pairs): Form<Pairs>) -> Reply {
    let (app, form) = (member.app(), Fields::of(&pairs)?);
    match tasks::create(app, member.permit.also()?, form.changes(), &app.base_url(&request)).await {
        Ok(_) => Ok(redirect(member.path("/run-tasks"))),
        Err(error) => render_list(&member, form, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}/run-tasks/{id}")]
async fn edit(member: Member, item: Path<Item<TaskId>>) -> Reply {
    render_edit(&member, item.id, None, Problem::default()).await
}

#[post("/app/{organization}/run-tasks/{id}")]
async fn save(member: Member, request: HttpRequest, item: Path<Item<TaskId>>, Form(pairs): Form<Pairs>) -> Reply {
    let (app, form) = (member.app(), Fields::of(&pairs)?);
    match tasks::update(app, member.child(item.id).await?, form.changes(), &app.base_url(&request)).await {
        Ok(_) => Ok(redirect(member.path("/run-tasks"))),
        Err(error) => render_edit(&member, item.id, Some(form), Problem::of(error)?).await,
    }
}

#[post("/app/{organization}/run-tasks/{id}/delete")]
async fn delete(member: Member, item: Path<Item<TaskId>>, _: Form<NoFields>) -> Reply {
    tasks::delete(member.app(), member.child(item.id).await?).await?;
    Ok(redirect(member.path("/run-tasks")))
}
