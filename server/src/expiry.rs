//! Destroys a workspace's resources when its time has come, with the configuration that last changed them.

use std::time::Duration;

use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::Deserialize;
use serde_json::json;
use terrace_model::expiry::Span;
use terrace_model::id::{ConfigurationId, RunId, WorkspaceId};
use terrace_model::wire::RunOptions;

use crate::access::actions::{DeleteWorkspace, ExtendWorkspace};
use crate::access::{Action, Actor, Bearer, Permit};
use crate::jsonapi::{Body, Empty, NoContent, Routes};
use crate::notifications::events;
use crate::platform::db::now;
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run};
use crate::states::reads;
use crate::workspaces::entity::{Column, Entity};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit, background, configurations};

const PAUSE: Duration = Duration::from_secs(3);
/// A workspace's messages go with it, so they get this long to leave.
const TIME_TO_NOTIFY: Duration = Duration::from_secs(60);

pub(crate) fn routes(api: &mut Routes) {
    #[derive(Default, Deserialize, JsonSchema)]
    #[serde(default)]
    struct Extension {
        /// Such as `12h` or `7d`.
        by: String,
    }

    async fn handle(
        app: Data<App>,
        Bearer(actor): Bearer,
        id: Path<WorkspaceId>,
        body: Body<Extension>,
    ) -> Result<NoContent> {
        let permit = actor.permit(&app, *id).await?;
        extend(&app, permit, &body.read(&app).await?.attributes.by).await.map(|()| Empty)
    }

    api.post("/workspaces/{id}/actions/extend", handle, "Puts off a workspace's `auto-destroy-at`");
}

pub async fn extend(app: &App, permit: Permit<ExtendWorkspace>, by: &str) -> Result<()> {
    let by = Span::parse("by", by)?.ok_or_else(|| Error::invalid("by", "Say by how much, such as 7d."))?;
    let mut queue = Queue::open(app, permit.target()).await?;
    let before = queue.workspace.expiry.0.clone();
    let later = before.extended(by, now()).ok_or_else(|| Error::conflict("This workspace does not expire."))?;
    if let Some(destroy) = before.run {
        call_off(&mut queue, destroy).await?;
    }
    audit::record(&queue.tx, &permit, audit::change(before.at, later.at)).await?;
    queue.workspace.expire(later);
    queue.commit().await.map(drop)
}

/// A destroy that waits is ended. One that is at work must be canceled first.
pub(crate) async fn call_off(queue: &mut Queue<'_>, destroy: RunId) -> Result<()> {
    let mut run = queue.run(destroy).await?;
    if run.status.is_executing() {
        return Err(Error::conflict("The destroy has begun. Cancel its run first."));
    } else if !run.status.is_final() {
        queue.end_waiting(&mut run, "The workspace was given more time.").await?;
    }
    Ok(())
}

pub(crate) async fn attend_due(app: &App) -> Result<()> {
    let due = Entity::find().filter(Column::ExpiryDueAt.lte(now())).order_by_asc(Column::ExpiryDueAt);
    for workspace in due.limit(200).all(app.db.reader()).await? {
        background::report_one("attending to the expiry of", workspace.id, Box::pin(attend(app, &workspace)).await);
    }
    Ok(())
}

async fn attend(app: &App, found: &Workspace) -> Result<()> {
    let reminder =
        if found.expiry.has_passed(now()) { None } else { Some(events::of_expiry(app, found.id, None).await?) };
    let mut queue = Queue::open(app, found.id).await?;
    // Another server may have been quicker.
    if (&queue.workspace.expiry, queue.workspace.expiry_due_at) != (&found.expiry, found.expiry_due_at) {
        return Ok(());
    }
    if let Some(reminder) = reminder {
        reminder.post(app, &queue.tx).await?;
        (queue.workspace.expiry.is_reminded, queue.workspace.expiry_due_at) = (true, found.expiry.at);
        return queue.commit().await.map(drop);
    }
    let hindrance = hindrance(&queue).await?;
    let is_busy = hindrance.is_some() || queue.discard_waiting("The workspace has expired.").await?;
    let workspace = &mut queue.workspace;
    workspace.expiry.problem = hindrance.map(|end| format!("It waits until {end}."));
    workspace.expiry_due_at = is_busy.then(|| now() + PAUSE);
    match (is_busy, workspace.resource_count, workspace.expiry.deletes) {
        (false, 0, true) => return delete(queue).await,
        (false, 1.., _) => {
            let started = destroy(&mut queue).await?;
            (queue.workspace.expiry.run, queue.workspace.expiry.problem) =
                (started.as_ref().ok().map(|run| run.id), started.err());
        }
        _ => {}
    }
    queue.commit().await.map(drop)
}

async fn hindrance(queue: &Queue<'_>) -> Result<Option<&'static str>> {
    if queue.workspace.held || queue.workspace.locked_by_user_id.is_some() {
        return Ok(Some("the workspace is unlocked"));
    }
    // Their own destroys will need its outputs.
    let readers = Entity::find().filter(reads::readers_of(queue.workspace.id)).filter(Column::ResourceCount.gt(0));
    let is_needed = readers.all(queue.tx.db()).await?.iter().any(|reader| reader.expiry.at.is_some());
    Ok(is_needed.then_some("the expiring workspaces that read its outputs are destroyed"))
}

async fn destroy(queue: &mut Queue<'_>) -> Result<Result<Run, String>> {
    let configuration = applied_configuration(queue).await?;
    // Any other configuration is one that nobody has confirmed.
    let (options, auto_apply) = (RunOptions { destroy: true, ..RunOptions::default() }, Some(configuration.is_some()));
    runs::start::unattended(queue, NewRun { configuration, options, auto_apply, ..Origin::Expiry.into() }).await
}

async fn applied_configuration(queue: &Queue<'_>) -> Result<Option<ConfigurationId>> {
    let Some(run) = runs::last_applied_in(queue.tx.db(), queue.workspace.id).await? else { return Ok(None) };
    let archive = configurations::entity::archive(run.configuration_id).find(queue.tx.db()).await?;
    Ok(archive.map(|_| run.configuration_id))
}

async fn delete(queue: Queue<'_>) -> Result<()> {
    let Queue { tx, workspace, .. } = queue;
    workspaces::remove(&tx, &workspace).await?;
    let details = json!({"name": workspace.name, "resources": 0, "expired": true});
    audit::record_event(
        &tx,
        &Actor::System,
        Some(workspace.organization_id),
        DeleteWorkspace::NAME,
        workspace.id,
        details,
    )
    .await?;
    tx.commit().await
}

/// Follows the end of a destroy: its own, or one that a person started after its own had failed. Safe to repeat.
pub(crate) async fn after(app: &App, run: &Run) -> Result<()> {
    let is_concerned = |workspace: &Workspace| {
        workspace.expiry.run == Some(run.id) || workspace.expiry.problem.is_some() && run.took_effect()
    };
    if !run.options.destroy
        || !Entity::find_by_id(run.workspace_id).one(app.db.reader()).await?.is_some_and(|one| is_concerned(&one))
    {
        return Ok(());
    }
    let (news, mut queue) =
        (events::of_expiry(app, run.workspace_id, Some(run)).await?, Queue::open(app, run.workspace_id).await?);
    if !is_concerned(&queue.workspace) {
        return Ok(());
    }
    news.post(app, &queue.tx).await?;
    let workspace = &mut queue.workspace;
    (workspace.expiry.run, workspace.expiry.problem) = (None, None);
    if !run.took_effect() || workspace.resource_count > 0 {
        workspace.expiry.problem =
            Some(format!("Run #{} did not destroy everything. Start a destroy run.", run.number));
    } else if workspace.expiry.deletes {
        workspace.expiry_due_at = Some(now() + if workspace.notifies { TIME_TO_NOTIFY } else { Duration::ZERO });
    } else {
        workspace.expire(workspace.expiry.moved_to(None));
    }
    queue.commit().await.map(drop)
}
