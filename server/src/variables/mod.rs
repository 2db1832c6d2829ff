//! A workspace's variables. Every value is sealed, and a sensitive one leaves only for a worker.

pub(crate) mod api;
pub(crate) mod entity;

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde::Deserialize;
use serde_json::{Value, json};
use terrace_model::id::{VariableId, WorkspaceId};
use terrace_model::names;
use terrace_model::secret::Secret;
use terrace_model::variable::{Category, Variable};

use self::entity::{Column, Entity, Model};
use crate::access::Permit;
use crate::access::actions::{CreateVariable, DeleteVariable, ListVariables, ReadVariable, UpdateVariable};
use crate::jsonapi::nullable;
use crate::platform::db::{Require, Tx, now};
use crate::{App, Error, Result, audit};

/// A variable as people may see it.
pub struct Shown {
    pub id: VariableId,
    pub workspace: WorkspaceId,
    pub key: String,
    /// `None` if it is sensitive.
    pub value: Option<String>,
    pub description: String,
    pub category: Category,
    pub hcl: bool,
    pub apply_only: bool,
}

/// `None` keeps a field as it is.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Changes {
    pub key: Option<String>,
    pub value: Option<Secret>,
    #[serde(deserialize_with = "nullable")]
    pub description: Option<String>,
    pub category: Option<Category>,
    pub hcl: Option<bool>,
    pub sensitive: Option<bool>,
    pub apply_only: Option<bool>,
}

pub async fn list(app: &App, permit: &Permit<ListVariables>) -> Result<Vec<Shown>> {
    of_workspace(permit.target()).all(app.db.reader()).await?.into_iter().map(|row| show(app, row)).collect()
}

pub async fn read(app: &App, permit: &Permit<ReadVariable>) -> Result<Shown> {
    show(app, Entity::find_by_id(permit.target()).require(app.db.reader()).await?)
}

pub async fn create(app: &App, permit: Permit<CreateVariable>, changes: Changes) -> Result<Shown> {
    let blank = Model {
        id: VariableId::generate(),
        workspace_id: permit.target(),
        category: Category::default(),
        key: String::new(),
        sealed_value: app.keys.seal(b"")?,
        description: String::new(),
        hcl: false,
        sensitive: false,
        apply_only: false,
        created_at: now(),
    };
    let row = changes.apply(app, blank)?;
    let tx = app.db.begin().await?;
    tx.insert(&row).await.map_err(|error| key_taken(error, &row))?;
    audit::record(&tx, &permit, details(&row)).await?;
    tx.commit().await?;
    show(app, row)
}

pub async fn update(app: &App, permit: Permit<UpdateVariable>, changes: Changes) -> Result<Shown> {
    let tx = app.db.begin().await?;
    let old = tx.lock(Entity::find_by_id(permit.target())).await?;
    if old.sensitive && changes.sensitive == Some(false) {
        return Err(Error::invalid("sensitive", "A sensitive variable stays sensitive. Delete it and add it again."));
    }
    let row = changes.apply(app, old)?;
    tx.save(&row).await.map_err(|error| key_taken(error, &row))?;
    audit::record(&tx, &permit, details(&row)).await?;
    tx.commit().await?;
    show(app, row)
}

pub async fn delete(app: &App, permit: Permit<DeleteVariable>) -> Result<()> {
    let tx = app.db.begin().await?;
    let row = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(row.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(&row)).await?;
    tx.commit().await
}

/// Every variable with its value, for a plan that is starting.
pub(crate) async fn snapshot(app: &App, tx: &Tx, workspace: WorkspaceId) -> Result<Vec<Variable>> {
    of_workspace(workspace).all(tx.db()).await?.iter().map(|row| open(app, row)).collect()
}

impl Changes {
    fn apply(self, app: &App, row: Model) -> Result<Model> {
        let old = open(app, &row)?;
        let variable = Variable {
            key: self.key.unwrap_or(old.key),
            value: self.value.unwrap_or(old.value),
            category: self.category.unwrap_or(old.category),
            hcl: self.hcl.unwrap_or(old.hcl),
            sensitive: self.sensitive.unwrap_or(old.sensitive),
            apply_only: self.apply_only.unwrap_or(old.apply_only),
        };
        let Variable { key, value, category, hcl, sensitive, apply_only } = variable.checked(&app.settings.limits)?;
        let description = names::paragraph("description", self.description.as_ref().unwrap_or(&row.description), 512)?;
        let sealed_value = app.keys.seal(value.expose().as_bytes())?;
        Ok(Model { key, sealed_value, description, category, hcl, sensitive, apply_only, ..row })
    }
}

fn of_workspace(workspace: WorkspaceId) -> Select<Entity> {
    Entity::find().filter(Column::WorkspaceId.eq(workspace)).order_by_desc(Column::Category).order_by_asc(Column::Key)
}

fn open(app: &App, row: &Model) -> Result<Variable> {
    let value = String::from_utf8_lossy(&app.keys.open(&row.sealed_value)?).as_ref().into();
    let &Model { category, hcl, sensitive, apply_only, .. } = row;
    Ok(Variable { key: row.key.clone(), value, category, hcl, sensitive, apply_only })
}

fn show(app: &App, row: Model) -> Result<Shown> {
    let value = if row.sensitive { None } else { Some(open(app, &row)?.value.expose().to_owned()) };
    let Model { id, workspace_id, key, description, category, hcl, apply_only, .. } = row;
    Ok(Shown { id, workspace: workspace_id, key, value, description, category, hcl, apply_only })
}

fn key_taken(error: Error, row: &Model) -> Error {
    error.if_taken("key", format!("The key {} has already been taken.", row.key))
}

fn details(row: &Model) -> Value {
    json!({"variable": row.id, "key": row.key, "category": row.category, "sensitive": row.sensitive})
}
