//! Workspaces: their settings, and the repository that each follows.

pub(crate) mod api;
mod changes;
pub(crate) mod entity;
pub(crate) mod input;
mod list;
mod placement;
pub(crate) mod present;
mod remote;
pub mod sharing;
pub(crate) mod sharing_api;

pub use changes::Changes;
pub use entity::{Model as Workspace, Origin, Sharing};
pub use list::{Filter, Order, by_ids, ids_named, list};
pub(crate) use placement::{execution, execution_of_row, redirect_heirs, refuse_if_local, running_on};
pub use remote::RemoteChanges;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, Select};
use serde_json::json;
use terrace_model::execution::Execution;
use terrace_model::expiry;
use terrace_model::id::{OrganizationId, ProjectId, WebhookId, WorkspaceId};

use self::entity::{Column, Entity};
use crate::access::actions::*;
use crate::access::{InOrganization, Permit};
use crate::organizations::Organization;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, is_unindexed, now, require_all};
use crate::platform::{Json, Subscription, blobs};
use crate::tags::{self, Holder};
use crate::{App, Error, Result, audit, jobs, projects, repositories, runs, vcs};

/// A permit to create a workspace in the project that was asked for, or else in the default one.
pub async fn permit_creation(
    app: &App,
    viewer: &Permit<Browse>,
    project: Option<ProjectId>,
) -> Result<Permit<CreateWorkspace>> {
    match viewer.on_named(app, "project", project.unwrap_or(viewer.organization().default_project_id)).await {
        Err(Error::Invalid(_)) if project.is_none() => Err(Error::Forbidden),
        other => other,
    }
}

pub async fn create(app: &App, permit: Permit<CreateWorkspace>, origin: Origin, changes: Changes) -> Result<Workspace> {
    let (tx, workspace) = begin_creating(app, &permit, origin, changes).await?;
    tx.commit().await.map(|()| workspace)
}

/// For a caller that gives it more in the same transaction.
pub(crate) async fn begin_creating(
    app: &App,
    permit: &Permit<CreateWorkspace>,
    origin: Origin,
    mut changes: Changes,
) -> Result<(Tx, Workspace)> {
    (changes.project, changes.name) = (None, Some(changes.name.unwrap_or_default()));
    let (tags, consumers) = (std::mem::take(&mut changes.tags), changes.consumers.take());
    let mut workspace = Workspace { project_id: permit.target(), ..blank(permit.organization(), origin) };
    let (hosted, tx) = (changes.locate(app, &workspace).await?, app.db.begin().await?);
    let inherits_expiry = changes.inherits_expiry.unwrap_or(true) && changes.expiry.at.flatten().is_none();
    changes.apply(app, &tx, permit, &mut workspace, hosted).await?;
    refuse_admin_settings(permit, &workspace)?;
    if inherits_expiry && workspace.expiry.idle_limit.is_none() {
        let project = projects::entity::Entity::find_by_id(workspace.project_id).require(tx.db()).await?;
        let inherited = expiry::Changes { idle_limit: Some(project.idle_limit), ..Default::default() };
        workspace.expire(workspace.expiry.changed(&inherited, now()));
    }
    tx.insert(&workspace).await.map_err(|error| name_taken(error, &workspace))?;
    placement::check(&tx, &workspace).await?;
    audit::record(&tx, permit, json!({"workspace": workspace.id, "after": settings(&tx, &workspace).await?})).await?;
    tags::edit(&tx, permit, Holder::Workspace(workspace.id), tags).await?;
    sharing::edit(&tx, permit, &workspace, consumers).await?;
    announce(&tx, &workspace);
    Ok((tx, workspace))
}

/// Someone who may only create workspaces must not get an apply, or past the project's rule, by creating one.
fn refuse_admin_settings(permit: &Permit<CreateWorkspace>, new: &Workspace) -> Result<()> {
    let used = [
        ("its own approvals", new.approvals.is_some()),
        ("local execution", new.execution == Some(Execution::Local)),
        ("an agent pool", new.execution.and_then(Execution::pool).is_some()),
        ("an SSH key", new.ssh_key_id.is_some()),
        ("previews", new.previews.is_some()),
        ("a time to be destroyed", new.expiry.at.is_some() && !permit.may::<ConfirmRun>()),
        ("auto-apply", (new.auto_apply || new.auto_applies_triggered) && !permit.may::<ConfirmRun>()),
    ];
    match used.into_iter().find(|&(_, is_used)| is_used && !permit.may::<UpdateWorkspace>()) {
        Some((setting, _)) => Err(Error::Denied(format!("Only an admin may give a workspace {setting}."))),
        None => Ok(()),
    }
}

pub async fn update(app: &App, permit: Permit<UpdateWorkspace>, mut changes: Changes) -> Result<Workspace> {
    let (tags, consumers) = (std::mem::take(&mut changes.tags), changes.consumers.take());
    changes.project.take_if(|project| *project == permit.workspace().project_id);
    if let Some(project) = changes.project {
        permit.on_named::<ReceiveWorkspace>(app, "project", project).await?;
        permit.also::<MoveWorkspace>()?;
    }
    let (hosted, mut tx) = (changes.locate(app, permit.workspace()).await?, app.db.begin().await?);
    let before = lock(&tx, permit.target()).await?;
    let mut workspace = before.clone();
    changes.apply(app, &tx, &permit, &mut workspace, hosted).await?;
    if (workspace.execution, workspace.project_id) != (before.execution, before.project_id) {
        placement::redirect(app, &tx, &mut workspace).await?;
    }
    if workspace.name != before.name {
        runs::refuse_rename(&tx, runs::entity::Column::WorkspaceId.eq(before.id)).await?;
    }
    if workspace != before {
        workspace.updated_at = now();
        tx.save(&workspace).await.map_err(|error| name_taken(error, &workspace))?;
        placement::check(&tx, &workspace).await?;
        audit::record(&tx, &permit, audit::change(settings(&tx, &before).await?, settings(&tx, &workspace).await?))
            .await?;
    }
    if let Some(destroy) = before.expiry.run.filter(|_| workspace.expiry.run.is_none()) {
        let mut queue = runs::queue::Queue::holding(app, tx, workspace);
        crate::expiry::call_off(&mut queue, destroy).await?;
        (tx, workspace) = queue.close().await?;
    }
    if workspace.repository_id != before.repository_id {
        let mut queue = runs::queue::Queue::holding(app, tx, workspace);
        vcs::checkouts::stop_awaiting_others(&mut queue).await?;
        (tx, workspace) = queue.close().await?;
    }
    tags::edit(&tx, &permit, Holder::Workspace(workspace.id), tags).await?;
    sharing::edit(&tx, &permit, &workspace, consumers).await?;
    announce(&tx, &workspace);
    tx.commit().await?;
    if (&workspace.approvals, workspace.project_id) != (&before.approvals, before.project_id) {
        app.db.bus.publish(Topic::Access);
        runs::approvals::rebind(app, workspace.organization_id, Column::Id.eq(workspace.id)).await?;
    }
    Ok(workspace)
}

/// Refuses while the workspace is locked or its state has resources.
pub async fn safe_delete(app: &App, permit: Permit<DeleteWorkspace>) -> Result<()> {
    let tx = app.db.begin().await?;
    let workspace = lock(&tx, permit.target()).await?;
    if workspace.is_locked() {
        return Err(Error::conflict("The workspace is locked. Unlock it, or end its run, before you delete it."));
    }
    if workspace.resource_count > 0 {
        let count = workspace.resource_count;
        let resources = if count == 1 { "resource" } else { "resources" };
        return Err(Error::conflict(format!("The workspace still manages {count} {resources}. Run a destroy first.")));
    }
    delete(tx, &permit, workspace).await
}

/// Deletes the state too, whatever it manages. For those whom the organization does not trust with that, it is safe.
pub async fn force_delete(app: &App, permit: Permit<DeleteWorkspace>) -> Result<()> {
    if !permit.may::<ForceDeleteWorkspace>() {
        return safe_delete(app, permit).await;
    }
    let tx = app.db.begin().await?;
    let workspace = lock(&tx, permit.target()).await?;
    if jobs::is_applying(&tx, workspace.id).await? {
        return Err(Error::conflict("The workspace is locked by a running apply. Cancel it before you delete."));
    }
    delete(tx, &permit, workspace).await
}

async fn delete(tx: Tx, permit: &Permit<DeleteWorkspace>, workspace: Workspace) -> Result<()> {
    remove(&tx, &workspace).await?;
    audit::record(&tx, permit, json!({"name": workspace.name, "resources": workspace.resource_count})).await?;
    tx.commit().await
}

/// The caller holds its row.
pub(crate) async fn remove(tx: &Tx, workspace: &Workspace) -> Result<()> {
    // A log upload holds its job and then needs its run, so the jobs must be taken before the runs.
    tx.lock_all(jobs::Entity::find().filter(jobs::Column::WorkspaceId.eq(workspace.id))).await?;
    Entity::delete_by_id(workspace.id).exec(tx.db()).await?;
    announce(tx, workspace);
    blobs::release(tx, workspace.id).await
}

pub(crate) async fn require_in(
    tx: &Tx,
    organization: OrganizationId,
    field: &'static str,
    ids: &[WorkspaceId],
) -> Result<()> {
    require_all(tx, field, within(organization), Column::Id, ids).await
}

pub(crate) fn seen<A: InOrganization>(permit: &Permit<A>) -> Select<Entity> {
    within(permit.organization().id).filter(permit.clearance().workspaces())
}

/// For a query that another condition narrows to a few.
pub(crate) fn few_seen<A: InOrganization>(permit: &Permit<A>) -> Select<Entity> {
    let own = is_unindexed(Column::OrganizationId, permit.organization().id);
    Entity::find().filter(own).filter(permit.clearance().workspaces())
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization))
}

/// Hears of changes to the workspace, its runs and its state.
pub fn watch(app: &App, permit: &Permit<ReadWorkspace>) -> Subscription {
    app.db.bus.subscribe(Topic::Workspace(permit.target()))
}

pub fn watch_all(app: &App, permit: &Permit<Browse>) -> Subscription {
    app.db.bus.subscribe(Topic::Organization(permit.target()))
}

pub(crate) async fn lock(tx: &Tx, id: WorkspaceId) -> Result<Workspace> {
    tx.lock(Entity::find_by_id(id)).await
}

pub(crate) fn announce(tx: &Tx, workspace: &Workspace) {
    tx.notify(Topic::Workspace(workspace.id));
    tx.notify(Topic::Organization(workspace.organization_id));
}

fn name_taken(error: Error, workspace: &Workspace) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", workspace.name))
}

async fn settings(tx: &Tx, workspace: &Workspace) -> Result<serde_json::Value> {
    let remote =
        repositories::entity::Entity::find().filter(repositories::entity::Column::Id.is_in(workspace.repository_id));
    Ok(json!({
        "description": workspace.description,
        "approvals": workspace.approvals,
        "queue_all_runs": workspace.queue_all_runs,
        "source_name": workspace.source_name,
        "source_url": workspace.source_url,
        "repository_url": remote.one(tx.db()).await?.map(|remote| remote.url),
        "name": workspace.name,
        "engine": workspace.engine,
        "engine_version": workspace.engine_version,
        "terragrunt": workspace.uses_terragrunt,
        "working_directory": workspace.working_directory,
        "auto_apply": workspace.auto_apply,
        "project": workspace.project_id,
        "execution": workspace.execution,
        "allow_destroy": workspace.allow_destroy,
        "structured_output": workspace.structured_output,
        "sharing": workspace.sharing,
        "ssh_key": workspace.ssh_key_id,
        "repository": workspace.repository_id,
        "branch": workspace.branch,
        "submodules": workspace.submodules,
        "tag_pattern": workspace.tag_pattern,
        "triggers": workspace.triggers,
        "plans_pull_requests": workspace.plans_pulls,
        "supersedes": workspace.supersedes,
        "auto_applies_triggered": workspace.auto_applies_triggered,
        "assessed": workspace.assessment_due_at.is_some(),
        "destroy_at": workspace.expiry.at,
        "destroy_when_idle": workspace.expiry.idle_limit.map(|limit| limit.to_string()),
        "delete_when_destroyed": workspace.expiry.deletes,
        "previews": workspace.previews,
    }))
}

pub(crate) fn blank(organization: &Organization, origin: Origin) -> Workspace {
    Workspace {
        id: WorkspaceId::generate(),
        organization_id: organization.id,
        project_id: organization.default_project_id,
        name: String::new(),
        description: String::new(),
        engine: organization.engine,
        engine_version: "latest".to_owned(),
        uses_terragrunt: false,
        working_directory: String::new(),
        auto_apply: false,
        queue_all_runs: false,
        execution: None,
        allow_destroy: true,
        structured_output: true,
        sharing: Sharing::default(),
        approvals: None,
        baseline: String::new(),
        ssh_key_id: None,
        origin,
        source_name: String::new(),
        source_url: String::new(),
        repository_id: None,
        branch: String::new(),
        submodules: false,
        tag_pattern: String::new(),
        triggers: Json(Default::default()),
        plans_pulls: true,
        supersedes: true,
        auto_applies_triggered: false,
        notifies: false,
        assessment_due_at: None,
        needed_variables: None,
        expiry: Json(Default::default()),
        expiry_due_at: None,
        previews: None,
        promotion_source_id: None,
        webhook_id: WebhookId::generate(),
        connected_at: None,
        last_commit: None,
        checkout_error: None,
        locked_by_user_id: None,
        locked_by_run_id: None,
        lock_reason: String::new(),
        active_run_id: None,
        held: false,
        restored: false,
        latest_run_id: None,
        current_status: None,
        current_since: None,
        effective_run_id: None,
        configuration_id: None,
        state_id: None,
        run_count: 0,
        state_count: 0,
        resource_count: 0,
        created_at: now(),
        updated_at: now(),
    }
}
