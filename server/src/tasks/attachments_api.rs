use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::gates::{Level, Stage};
use terrace_model::id::{AttachmentId, WorkspaceId};

use super::attachments::{self, Attachment, Changes};
use crate::access::Bearer;
use crate::access::actions::{DetachTask, ReadAttachment, UpdateAttachment};
use crate::jsonapi::*;
use crate::{App, Error, Result};

type Address = Path<(WorkspaceId, AttachmentId)>;

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/tasks", list, "Lists the tasks that are attached to a workspace");
    api.post("/workspaces/{id}/tasks", attach, "Attaches a task").relating(&["task"]);
    let path = "/workspaces/{id}/tasks/{attachment}";
    api.get(path, read, "Reads an attached task");
    api.patch(path, update, "Changes its stages or its level");
    api.delete(path, detach, "Detaches a task");
}

shape! {
    pub WorkspaceTask is "workspace-tasks" from (attachment: &Attachment) {
        enforcement_level: Level = attachment.level,
        stages: Vec<Stage> = attachment.stages.0,
        /// The first of `stages`.
        stage: Option<Stage> = attachment.stages.first().copied(),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct WorkspaceTaskChanges {
    enforcement_level: Option<Level>,
    stages: Option<Vec<Stage>>,
    /// The older form of `stages`.
    stage: Option<Stage>,
}

impl From<WorkspaceTaskChanges> for Changes {
    fn from(given: WorkspaceTaskChanges) -> Self {
        Self { level: given.enforcement_level, stages: given.stages.or(given.stage.map(|stage| vec![stage])) }
    }
}

pub fn present(attachment: &Attachment) -> Resource<WorkspaceTask> {
    Resource::new(attachment.id, WorkspaceTask::of(attachment)).with("task", "tasks", attachment.task_id).with(
        "workspace",
        "workspaces",
        attachment.workspace_id,
    )
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    page: Paging,
) -> Result<List<WorkspaceTask>> {
    Ok(List::page(page.0.of(attachments::list(&app, &actor.permit(&app, *id).await?).await?).map(|one| present(&one))))
}

async fn attach(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<WorkspaceTaskChanges>,
) -> Result<Created<WorkspaceTask>> {
    let (permit, input) = (actor.permit(&app, *id).await?, body.read(&app).await?);
    let task = input.related("task")?.ok_or_else(|| Error::invalid("", "The `task` relationship is required."))?;
    Ok(present(&attachments::attach(&app, permit, task, input.attributes.into()).await?).created())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, at: Address) -> Result<Document<WorkspaceTask>> {
    let permit = actor.permit::<ReadAttachment>(&app, at.1).await?.within(at.0)?;
    Ok(present(&attachments::read(&app, &permit).await?).document())
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Address,
    body: Body<WorkspaceTaskChanges>,
) -> Result<Document<WorkspaceTask>> {
    let permit = actor.permit::<UpdateAttachment>(&app, at.1).await?.within(at.0)?;
    Ok(present(&attachments::update(&app, permit, body.read(&app).await?.attributes.into()).await?).document())
}

async fn detach(app: Data<App>, Bearer(actor): Bearer, at: Address) -> Result<NoContent> {
    attachments::detach(&app, actor.permit::<DetachTask>(&app, at.1).await?.within(at.0)?).await.map(|()| Empty)
}
