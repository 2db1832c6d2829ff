//! Workspaces: their settings, and the repository that each follows.

pub(crate) mod api;
mod changes;
pub(crate) mod entity;
pub(crate) mod present;

pub use changes::{Changes, RemoteChanges};
pub use entity::Model as Workspace;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::id::{WebhookId, WorkspaceId};

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::{CreateWorkspace, DeleteWorkspace, ListWorkspaces, ReadWorkspace, UpdateWorkspace};
use crate::organizations::Organization;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, containing, lower, now};
use crate::platform::paging::{Page, PageRequest};
use crate::platform::{Subscription, blobs};
use crate::{App, Error, Result, audit, jobs};

pub async fn create(app: &App, permit: Permit<CreateWorkspace>, mut changes: Changes) -> Result<Workspace> {
    changes.name.get_or_insert_default();
    let (tx, mut workspace) = (app.db.begin().await?, blank(permit.organization()));
    changes.apply(app, &tx, &mut workspace).await?;
    tx.insert(&workspace).await.map_err(|error| name_taken(error, &workspace))?;
    audit::record(&tx, &permit, json!({"workspace": workspace.id, "settings": settings(&workspace)})).await?;
    announce(&tx, &workspace);
    tx.commit().await?;
    Ok(workspace)
}

pub async fn update(app: &App, permit: Permit<UpdateWorkspace>, changes: Changes) -> Result<Workspace> {
    let tx = app.db.begin().await?;
    let before = lock(&tx, permit.target()).await?;
    let mut workspace = Workspace { updated_at: now(), ..before.clone() };
    changes.apply(app, &tx, &mut workspace).await?;
    // A saved plan and a running engine both find their state by the workspace's name.
    if workspace.name != before.name && is_busy(&tx, &before).await? {
        return Err(Error::invalid("name", "A workspace cannot be renamed while a run is under way. End it first."));
    }
    tx.save(&workspace).await.map_err(|error| name_taken(error, &workspace))?;
    audit::record(&tx, &permit, json!({"before": settings(&before), "after": settings(&workspace)})).await?;
    announce(&tx, &workspace);
    tx.commit().await?;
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

/// Deletes the state too, whatever it manages.
pub async fn force_delete(app: &App, permit: Permit<DeleteWorkspace>) -> Result<()> {
    let tx = app.db.begin().await?;
    let workspace = lock(&tx, permit.target()).await?;
    if jobs::is_applying(&tx, workspace.id).await? {
        return Err(Error::conflict("The workspace is locked by a running apply. Cancel it before you delete."));
    }
    delete(tx, &permit, workspace).await
}

async fn delete(tx: Tx, permit: &Permit<DeleteWorkspace>, workspace: Workspace) -> Result<()> {
    // A log upload holds its job and then needs its run, so the jobs must be taken before the runs.
    tx.lock_all(jobs::Entity::find().filter(jobs::Column::WorkspaceId.eq(workspace.id))).await?;
    Entity::delete_by_id(workspace.id).exec(tx.db()).await?;
    blobs::release(&tx, workspace.id).await?;
    audit::record(&tx, permit, json!({"name": workspace.name, "resources": workspace.resource_count})).await?;
    announce(&tx, &workspace);
    tx.commit().await
}

pub async fn list(
    app: &App,
    permit: &Permit<ListWorkspaces>,
    search: &str,
    page: PageRequest,
) -> Result<Page<Workspace>> {
    let mut select = Entity::find().filter(Column::OrganizationId.eq(permit.target()));
    if !search.trim().is_empty() {
        select = select.filter(containing(Column::Name, search));
    }
    page.fetch(app.db.reader(), select.order_by_asc(lower(Column::Name))).await
}

/// Hears of changes to the workspace, its runs and its state.
pub fn watch(app: &App, permit: &Permit<ReadWorkspace>) -> Subscription {
    app.db.bus.subscribe(Topic::Workspace(permit.target()))
}

pub fn watch_all(app: &App, permit: &Permit<ListWorkspaces>) -> Subscription {
    app.db.bus.subscribe(Topic::Organization(permit.target()))
}

pub(crate) async fn lock(tx: &Tx, id: WorkspaceId) -> Result<Workspace> {
    tx.lock(Entity::find_by_id(id)).await
}

pub(crate) fn announce(tx: &Tx, workspace: &Workspace) {
    tx.notify(Topic::Workspace(workspace.id));
    tx.notify(Topic::Organization(workspace.organization_id));
}

async fn is_busy(tx: &Tx, workspace: &Workspace) -> Result<bool> {
    Ok(workspace.active_run_id.is_some() || jobs::live_in(workspace.id).one(tx.db()).await?.is_some())
}

fn name_taken(error: Error, workspace: &Workspace) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", workspace.name))
}

fn settings(workspace: &Workspace) -> serde_json::Value {
    json!({
        "name": workspace.name,
        "engine": workspace.engine,
        "engine_version": workspace.engine_version,
        "working_directory": workspace.working_directory,
        "auto_apply": workspace.auto_apply,
        "repository": workspace.repository_id,
        "branch": workspace.branch,
        "submodules": workspace.submodules,
    })
}

fn blank(organization: &Organization) -> Workspace {
    Workspace {
        id: WorkspaceId::generate(),
        organization_id: organization.id,
        project_id: organization.default_project_id,
        name: String::new(),
        description: String::new(),
        engine: Default::default(),
        engine_version: "latest".to_owned(),
        working_directory: String::new(),
        auto_apply: false,
        queue_all_runs: false,
        repository_id: None,
        branch: String::new(),
        submodules: false,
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
        configuration_id: None,
        state_id: None,
        run_count: 0,
        state_count: 0,
        resource_count: 0,
        created_at: now(),
        updated_at: now(),
    }
}
