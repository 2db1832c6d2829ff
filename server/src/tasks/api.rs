use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use terrace_model::gates::{Level, Stage};
use terrace_model::id::TaskId;
use terrace_model::secret::Secret;

use super::{Changes, attachments, attachments_api};
use crate::access::actions::{CreateTask, UpdateTask};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Error, Result};

const INCLUDES: &[&str] = &["workspace_tasks"];

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/tasks", list, "Lists run tasks").including(INCLUDES);
    api.post("/organizations/{organization}/tasks", create, "Creates a run task, if its service answers a test");
    api.get("/tasks/{id}", read, "Reads a run task").including(INCLUDES);
    api.patch("/tasks/{id}", update, "Changes a run task");
    api.delete("/tasks/{id}", delete, "Deletes a run task, and takes it from its workspaces");
}

shape! {
    RunTask is "tasks" from (task: &super::Task, url: Option<String>) {
        name: String = task.name,
        description: String = task.description,
        category: String = "task",
        /// Only for those who manage run tasks.
        url: Option<String> = url,
        enabled: bool = task.is_enabled,
        global_configuration: GlobalTask = GlobalTask {
            enabled: Some(task.is_global),
            stages: Some(task.global_stages.0.clone()),
            enforcement_level: Some(task.global_level),
        },
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct GlobalTask {
    enabled: Option<bool>,
    stages: Option<Vec<Stage>>,
    enforcement_level: Option<Level>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct RunTaskChanges {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    url: Option<String>,
    /// It is never shown. Empty removes it.
    hmac_key: Option<Secret>,
    enabled: Option<bool>,
    global_configuration: Option<GlobalTask>,
}

async fn changes(app: &App, body: Body<RunTaskChanges>) -> Result<Changes> {
    let input = body.read(app).await?;
    if input.related_type("agent-pool").is_some() {
        return Err(Error::invalid("", "`agent-pool` is not supported: the server calls every run task itself."));
    }
    let RunTaskChanges { name, description, url, hmac_key: key, enabled: is_enabled, global_configuration } =
        input.attributes;
    let GlobalTask { enabled: is_global, stages: global_stages, enforcement_level: global_level } =
        global_configuration.unwrap_or_default();
    Ok(Changes { name, description, url, key, is_enabled, is_global, global_stages, global_level })
}

async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    tasks: &[super::Task],
) -> Result<Presented<RunTask>> {
    let includes = Query::of(request)?.includes(INCLUDES)?;
    let mut presented = Presented { resources: Vec::new(), included: Included::default() };
    for task in tasks {
        let uses = attachments::of_task(app, permit, task.id).await?;
        presented.included.add(uses.iter().filter(|_| includes.has("workspace_tasks")).map(attachments_api::present));
        let resource = Resource::new(task.id, RunTask::of(task, task.receiver_for(app, permit)?.map(|to| to.url)))
            .with("organization", "organizations", &permit.organization().name)
            .with_many("workspace-tasks", "workspace-tasks", uses.iter().map(|one| one.id));
        presented.resources.push(resource.addressable());
    }
    Ok(presented)
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    page: Paging,
    request: HttpRequest,
) -> Result<List<RunTask>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = page.0.of(super::list(&app, &permit).await?);
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<RunTaskChanges>,
) -> Result<Created<RunTask>> {
    let permit = actor.permit_organization::<CreateTask>(&app, &name).await?;
    let task = super::create(&app, permit.also()?, changes(&app, body).await?, &app.base_url(&request)).await?;
    present(&app, &permit, &request, &[task]).await?.one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<TaskId>,
    request: HttpRequest,
) -> Result<Document<RunTask>> {
    let permit = actor.permit(&app, *id).await?;
    present(&app, &permit, &request, &[super::read(&app, &permit).await?]).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<TaskId>,
    request: HttpRequest,
    body: Body<RunTaskChanges>,
) -> Result<Document<RunTask>> {
    let permit = actor.permit::<UpdateTask>(&app, *id).await?;
    let task = super::update(&app, permit.also()?, changes(&app, body).await?, &app.base_url(&request)).await?;
    present(&app, &permit, &request, &[task]).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<TaskId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
