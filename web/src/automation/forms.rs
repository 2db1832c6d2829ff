use actix_web::post;
use actix_web::web::Path;
use serde::Deserialize;
use terrace_model::Invalid;
use terrace_model::gates::Level;
use terrace_model::id::{AttachmentId, RunTriggerId, ScheduleId, TaskId};
use terrace_server::schedules::{self, Operation};
use terrace_server::tasks::attachments;
use terrace_server::{Result, run_triggers, workspaces};

use crate::failure::{Problem, Reply, redirect};
use crate::request::{Form, Here, Item, NoFields, Pairs};

/// The fields of all of the page's forms.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Typed {
    pub source: String,
    pub needs_new_outputs: bool,
    pub cron: String,
    pub time_zone: String,
    pub operation: Operation,
    pub auto_apply: bool,
    pub task: Option<TaskId>,
    pub level: Level,
}

async fn conclude<T>(here: &Here, form: Typed, outcome: Result<T>) -> Reply {
    match outcome {
        Ok(_) => Ok(redirect(here.path() + "/automation")),
        Err(error) => super::render(here, form, Problem::of(error)?).await,
    }
}

#[post("/app/{organization}/workspaces/{workspace}/run-triggers")]
pub async fn add_trigger(here: Here, Form(form): Form<Typed>) -> Reply {
    let (app, permit) = (here.app(), here.permit.also()?);
    let adding = async {
        match workspaces::ids_named(app, &permit, "sourceable", &form.source).await?[..] {
            [source] => run_triggers::create(app, permit, source, form.needs_new_outputs).await,
            _ => Err(Invalid::new("sourceable", "Name one workspace.").into()),
        }
    };
    let added = adding.await;
    conclude(&here, form, added).await
}

#[post("/app/{organization}/workspaces/{workspace}/run-triggers/{id}/delete")]
pub async fn delete_trigger(here: Here, item: Path<Item<RunTriggerId>>, _: Form<NoFields>) -> Reply {
    conclude(&here, Typed::default(), run_triggers::delete(here.app(), here.child(item.id).await?).await).await
}

#[post("/app/{organization}/workspaces/{workspace}/run-triggers/auto-apply")]
pub async fn set_auto_apply(here: Here, Form(form): Form<Typed>) -> Reply {
    let changes = workspaces::Changes { auto_applies_triggered: Some(form.auto_apply), ..Default::default() };
    conclude(&here, Typed::default(), workspaces::update(here.app(), here.permit.also()?, changes).await).await
}

#[post("/app/{organization}/workspaces/{workspace}/schedules")]
pub async fn add_schedule(here: Here, Form(form): Form<Typed>) -> Reply {
    let changes = schedules::Changes {
        cron: Some(form.cron.clone()),
        time_zone: Some(form.time_zone.clone()),
        operation: Some(form.operation),
        auto_apply: Some(form.auto_apply),
    };
    conclude(&here, form, schedules::create(here.app(), here.permit.also()?, changes).await).await
}

#[post("/app/{organization}/workspaces/{workspace}/schedules/{id}/delete")]
pub async fn delete_schedule(here: Here, item: Path<Item<ScheduleId>>, _: Form<NoFields>) -> Reply {
    conclude(&here, Typed::default(), schedules::delete(here.app(), here.child(item.id).await?).await).await
}

#[post("/app/{organization}/workspaces/{workspace}/attached-tasks")]
pub async fn attach(here: Here, Form(pairs): Form<Pairs>) -> Reply {
    let (permit, form) = (here.permit.also()?, pairs.fields::<Typed>()?);
    let changes = attachments::Changes { stages: Some(pairs.choices("stages")), level: Some(form.level) };
    let attached = match form.task {
        Some(task) => attachments::attach(here.app(), permit, task, changes).await,
        None => Err(Invalid::new("task", "Choose a task.").into()),
    };
    conclude(&here, form, attached).await
}

#[post("/app/{organization}/workspaces/{workspace}/attached-tasks/{id}/delete")]
pub async fn detach(here: Here, item: Path<Item<AttachmentId>>, _: Form<NoFields>) -> Reply {
    conclude(&here, Typed::default(), attachments::detach(here.app(), here.child(item.id).await?).await).await
}
