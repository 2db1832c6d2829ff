//! Run tasks: outside services that are asked about a run, and that call back with their answer.

pub(crate) mod api;
pub mod attachments;
pub(crate) mod attachments_api;
pub(crate) mod call;
pub(crate) mod callback;
pub(crate) mod entity;

pub use entity::Model as Task;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::gates::{Level, Stage};
use terrace_model::id::{OrganizationId, TaskId};
use terrace_model::names;
use terrace_model::secret::Secret;

use self::entity::{Column, Entity};
use crate::access::actions::{Browse, CreateTask, DeleteTask, ReadTask, UpdateTask};
use crate::access::{InOrganization, Permit};
use crate::platform::Json;
use crate::platform::db::Require;
use crate::platform::receiver::Receiver;
use crate::{App, Error, Result, audit};

/// `None` keeps a field as it is.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    pub url: Option<String>,
    pub key: Option<Secret>,
    pub is_enabled: Option<bool>,
    pub is_global: Option<bool>,
    pub global_stages: Option<Vec<Stage>>,
    pub global_level: Option<Level>,
}

impl Changes {
    fn applied_to(&self, app: &App, old: Task, base_url: &str) -> Result<Task> {
        let receiver = old.receiver(app)?.changed(self.url.as_deref(), "hmac-key", self.key.as_ref())?;
        let is_global = self.is_global.unwrap_or(old.is_global);
        let global_stages = self.global_stages.clone().unwrap_or(old.global_stages.0);
        Ok(Task {
            name: names::slug("name", self.name.as_ref().unwrap_or(&old.name))?,
            description: names::paragraph("description", self.description.as_ref().unwrap_or(&old.description), 2000)?,
            sealed_receiver: app.keys.seal_json(&receiver)?,
            base_url: base_url.to_owned(),
            is_enabled: self.is_enabled.unwrap_or(old.is_enabled),
            is_global,
            global_stages: Json(if global_stages.is_empty() && !is_global {
                global_stages
            } else {
                stages(global_stages)?
            }),
            global_level: self.global_level.unwrap_or(old.global_level),
            ..old
        })
    }
}

/// Each once, in the order that they were given in.
fn stages(mut given: Vec<Stage>) -> Result<Vec<Stage>> {
    let mut seen = std::collections::BTreeSet::new();
    given.retain(|&stage| seen.insert(stage));
    if given.is_empty() { Err(Error::invalid("stages", "Choose at least one of the stages.")) } else { Ok(given) }
}

impl Task {
    fn receiver(&self, app: &App) -> Result<Receiver> {
        Ok(app.keys.open_json(&self.sealed_receiver)?)
    }

    /// Only for those who manage tasks, since an address may hold a secret.
    pub fn receiver_for<A: InOrganization>(&self, app: &App, permit: &Permit<A>) -> Result<Option<Receiver>> {
        permit.may::<UpdateTask>().then(|| self.receiver(app)).transpose()
    }
}

pub async fn create(app: &App, permit: Permit<CreateTask>, changes: Changes, base_url: &str) -> Result<Task> {
    let blank = Task {
        id: TaskId::generate(),
        organization_id: permit.target(),
        name: String::new(),
        description: String::new(),
        sealed_receiver: app.keys.seal_json(&Receiver::default())?,
        base_url: String::new(),
        is_enabled: true,
        is_global: false,
        global_stages: Json(Vec::new()),
        global_level: Level::Advisory,
    };
    let task = changes.applied_to(app, blank, base_url)?;
    if task.is_enabled {
        call::probe(app, &task).await?;
    }
    let tx = app.db.begin().await?;
    tx.insert(&task).await.map_err(|error| name_taken(error, &task))?;
    audit::record(&tx, &permit, details(app, &task)?).await?;
    tx.commit().await.map(|()| task)
}

pub async fn update(app: &App, permit: Permit<UpdateTask>, changes: Changes, base_url: &str) -> Result<Task> {
    let old = read(app, &permit.also()?).await?;
    let new = changes.applied_to(app, old.clone(), base_url)?;
    if new.is_enabled && (!old.is_enabled || new.receiver(app)? != old.receiver(app)?) {
        call::probe(app, &new).await?;
    }
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let task = changes.applied_to(app, before.clone(), base_url)?;
    tx.save(&task).await.map_err(|error| name_taken(error, &task))?;
    let mut change = audit::change(details(app, &before)?, details(app, &task)?);
    change["address_or_key_replaced"] = (task.receiver(app)? != before.receiver(app)?).into();
    audit::record(&tx, &permit, change).await?;
    tx.commit().await.map(|()| task)
}

/// It leaves its workspaces too.
pub async fn delete(app: &App, permit: Permit<DeleteTask>) -> Result<()> {
    let tx = app.db.begin().await?;
    let task = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(task.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(app, &task)?).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadTask>) -> Result<Task> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<Browse>) -> Result<Vec<Task>> {
    Ok(within(permit.target()).all(app.db.reader()).await?)
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::Name)
}

fn name_taken(error: Error, task: &Task) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", task.name))
}

fn details(app: &App, task: &Task) -> Result<Value> {
    Ok(json!({
        "task": task.id,
        "name": task.name,
        "description": task.description,
        "host": task.receiver(app)?.host(),
        "enabled": task.is_enabled,
        "global": task.is_global,
        "stages": task.global_stages,
        "level": task.global_level,
    }))
}
