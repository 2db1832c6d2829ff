//! Which tasks a workspace's runs call, and when.

pub use entity::Model as Attachment;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use strum::VariantArray;
use terrace_model::gates::{Level, Stage};
use terrace_model::id::{AttachmentId, TaskId, WorkspaceId};

use self::entity::{Column, Entity};
use crate::access::actions::{AttachTask, DetachTask, ListRuns, ReadAttachment, UpdateAttachment};
use crate::access::{InOrganization, Permit};
use crate::gates::Check;
use crate::platform::Json;
use crate::platform::db::{Require, Tx, now};
use crate::runs::Run;
use crate::{App, Result, audit};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::gates::{Level, Stage};
    use terrace_model::id::{AttachmentId, TaskId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "task_attachments")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: AttachmentId,
        pub workspace_id: WorkspaceId,
        pub task_id: TaskId,
        pub stages: crate::platform::Json<Vec<Stage>>,
        pub level: Level,
        pub created_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

/// `None` keeps a field as it is.
pub struct Changes {
    pub stages: Option<Vec<Stage>>,
    pub level: Option<Level>,
}

impl Changes {
    fn applied_to(self, old: Attachment) -> Result<Attachment> {
        let stages = Json(super::stages(self.stages.unwrap_or(old.stages.0))?);
        Ok(Attachment { stages, level: self.level.unwrap_or(old.level), ..old })
    }
}

pub async fn attach(app: &App, permit: Permit<AttachTask>, task: TaskId, changes: Changes) -> Result<Attachment> {
    let task = super::read(app, &permit.on_named(app, "task", task).await?).await?;
    let attachment = changes.applied_to(Attachment {
        id: AttachmentId::generate(),
        workspace_id: permit.target(),
        task_id: task.id,
        stages: Json(vec![Stage::PostPlan]),
        level: Level::Advisory,
        created_at: now(),
    })?;
    let tx = app.db.begin().await?;
    let inserting = tx.insert(&attachment).await;
    inserting.map_err(|error| error.if_taken("task", format!("The task {} is already attached.", task.name)))?;
    audit::record(&tx, &permit, details(&attachment)).await?;
    tx.commit().await.map(|()| attachment)
}

pub async fn update(app: &App, permit: Permit<UpdateAttachment>, changes: Changes) -> Result<Attachment> {
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let attachment = changes.applied_to(before.clone())?;
    tx.save(&attachment).await?;
    audit::record(&tx, &permit, audit::change(details(&before), details(&attachment))).await?;
    tx.commit().await.map(|()| attachment)
}

pub async fn detach(app: &App, permit: Permit<DetachTask>) -> Result<()> {
    let tx = app.db.begin().await?;
    let attachment = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(attachment.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(&attachment)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadAttachment>) -> Result<Attachment> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<ListRuns>) -> Result<Vec<Attachment>> {
    Ok(within(permit.target()).all(app.db.reader()).await?)
}

/// In the workspaces that the actor may see.
pub(super) async fn of_task<A: InOrganization>(app: &App, permit: &Permit<A>, task: TaskId) -> Result<Vec<Attachment>> {
    let own = Entity::find().filter(Column::TaskId.eq(task)).order_by_asc(Column::CreatedAt);
    Ok(own.filter(permit.clearance().in_workspace_seen(Column::WorkspaceId)).all(app.db.reader()).await?)
}

/// Where a task is both global and attached, the stricter level holds.
pub(crate) async fn checks_for(tx: &Tx, run: &Run) -> Result<Vec<Check>> {
    let tasks = super::within(run.organization_id).filter(super::Column::IsEnabled.eq(true)).all(tx.db()).await?;
    if tasks.is_empty() {
        return Ok(Vec::new());
    }
    let (attachments, mut checks) = (within(run.workspace_id).all(tx.db()).await?, Vec::new());
    for task in &tasks {
        for &stage in Stage::VARIANTS.iter().filter(|&&stage| !run.plan_only || stage <= Stage::PostPlan) {
            let own = attachments.iter().find(|one| one.task_id == task.id && one.stages.contains(&stage));
            let global = (task.is_global && task.global_stages.contains(&stage)).then_some(task.global_level);
            checks.extend(own.map(|one| one.level).max(global).map(|level| Check {
                task_id: Some(task.id),
                attachment_id: own.map(|one| one.id),
                level: if stage == Stage::PostApply { Level::Advisory } else { level },
                ..Check::new(run.id, stage, task.name.clone())
            }));
        }
    }
    Ok(checks)
}

fn within(workspace: WorkspaceId) -> Select<Entity> {
    Entity::find().filter(Column::WorkspaceId.eq(workspace)).order_by_asc(Column::CreatedAt)
}

fn details(attachment: &Attachment) -> Value {
    json!({"task": attachment.task_id, "stages": attachment.stages, "level": attachment.level})
}
