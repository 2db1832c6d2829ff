//! The variables of workspaces and of sets. Every value is sealed, and a sensitive one leaves only for a worker.

pub(crate) mod api;
pub mod effective;
pub(crate) mod entity;
pub mod import;
pub mod sets;
mod shelf;

use schemars::JsonSchema;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde::Deserialize;
use serde_json::{Value, json};
pub use shelf::{Holder, Shelf, WritableShelf};
use terrace_model::id::{VariableId, VariableSetId, WorkspaceId};
use terrace_model::names;
use terrace_model::secret::Secret;
use terrace_model::variable::{Category, Variable};

use self::entity::{Column, Entity, Model};
use crate::access::actions::ListVariables;
use crate::access::{Actor, Territory};
use crate::jsonapi::nullable;
use crate::platform::db::{Require, Tx, now};
use crate::workspaces::Workspace;
use crate::{App, Error, Result, audit};

const AUDITED_CHARS: usize = 2000;

/// A variable as people may see it.
#[derive(Clone)]
pub struct Shown {
    pub id: VariableId,
    pub workspace: Option<WorkspaceId>,
    pub set: Option<VariableSetId>,
    pub version: i64,
    pub key: String,
    /// `None` if it is sensitive.
    pub value: Option<String>,
    pub description: String,
    pub category: Category,
    pub hcl: bool,
    pub apply_only: bool,
    pub value_missing: bool,
}

/// `None` keeps a field as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "VariableChanges", description = "")]
pub struct Changes {
    pub key: Option<String>,
    pub value: Option<Secret>,
    #[serde(deserialize_with = "nullable")]
    pub description: Option<String>,
    pub category: Option<Category>,
    pub hcl: Option<bool>,
    pub sensitive: Option<bool>,
    /// For an environment variable that plans do not get.
    pub apply_only: Option<bool>,
    /// True, for a new sensitive variable with no `value`, keeps runs from starting until it is given one.
    pub value_missing: Option<bool>,
}

pub async fn list(app: &App, shelf: &Shelf) -> Result<Vec<Shown>> {
    shelf.rows().all(app.db.reader()).await?.into_iter().map(|row| show(app, row)).collect()
}

pub async fn read(app: &App, shelf: &Shelf, id: VariableId) -> Result<Shown> {
    show(app, shelf.rows().filter(Column::Id.eq(id)).require(app.db.reader()).await?)
}

pub async fn create(app: &App, shelf: WritableShelf, changes: Changes) -> Result<Shown> {
    let tx = shelf.begin(app).await?;
    let row = write(app, &tx, &shelf, None, changes).await?;
    tx.commit().await?;
    show(app, row)
}

pub async fn update(app: &App, shelf: WritableShelf, id: VariableId, changes: Changes) -> Result<Shown> {
    let tx = shelf.begin(app).await?;
    let old = shelf.rows().filter(Column::Id.eq(id)).require(tx.db()).await?;
    let row = write(app, &tx, &shelf, Some(old), changes).await?;
    tx.commit().await?;
    show(app, row)
}

pub async fn delete(app: &App, shelf: WritableShelf, id: VariableId) -> Result<()> {
    let tx = shelf.begin(app).await?;
    let row = shelf.rows().filter(Column::Id.eq(id)).require(tx.db()).await?;
    remove(app, &tx, &shelf, &row).await?;
    tx.commit().await
}

/// Sets some of a locked workspace's variables, and removes the named Terraform ones unless they are sensitive.
pub(crate) async fn put_all(
    app: &App,
    tx: &Tx,
    actor: &Actor,
    workspace: &Workspace,
    (given, removed): (Vec<Variable>, &[String]),
) -> Result<()> {
    let shelf = WritableShelf::of(actor, workspace);
    let old = shelf.rows().all(tx.db()).await?;
    for row in
        old.iter().filter(|row| row.category == Category::Terraform && !row.sensitive && removed.contains(&row.key))
    {
        remove(app, tx, &shelf, row).await?;
    }
    for Variable { key, value, category, hcl, sensitive, apply_only } in given {
        let old = old.iter().find(|row| (row.category, &row.key) == (category, &key)).cloned();
        let before = old.as_ref().map(|row| open(app, row)).transpose()?;
        if before.is_some_and(|old| (old.value.expose(), old.hcl, old.sensitive) == (value.expose(), hcl, sensitive)) {
            continue;
        }
        let (key, value, category, hcl, apply_only) =
            (Some(key), Some(value), Some(category), Some(hcl), Some(apply_only));
        let sensitive = sensitive.then_some(true);
        let changes = Changes { key, value, category, hcl, apply_only, sensitive, ..Changes::default() };
        write(app, tx, &shelf, old, changes).await?;
    }
    Ok(())
}

async fn remove(app: &App, tx: &Tx, shelf: &WritableShelf, row: &Model) -> Result<()> {
    Entity::delete_by_id(row.id).exec(tx.db()).await?;
    shelf.record(app, tx, "variable.delete", row, json!({"before": details(app, row, row.sensitive)?})).await
}

/// Each variable that may be read, with its workspace.
pub(crate) async fn ids_in(
    app: &App,
    territory: &Territory,
    workspaces: &[Workspace],
) -> Result<Vec<(WorkspaceId, VariableId)>> {
    let readable = territory.allowing::<ListVariables>(workspaces).map(|workspace| workspace.id);
    let own = Entity::find().filter(Column::WorkspaceId.is_in(readable));
    let pairs = own.order_by_asc(Column::CreatedAt).select_only().columns([Column::WorkspaceId, Column::Id]);
    Ok(pairs.into_tuple().all(app.db.reader()).await?)
}

async fn write(app: &App, tx: &Tx, shelf: &WritableShelf, old: Option<Model>, changes: Changes) -> Result<Model> {
    if old.as_ref().is_some_and(|old| old.sensitive) && changes.sensitive == Some(false) {
        return Err(Error::invalid("sensitive", "A sensitive variable stays sensitive. Delete it and add it again."));
    }
    let (is_new, before) = (old.is_none(), old.clone());
    let row = changes.apply(app, old.map_or_else(|| blank(app, shelf.holder()), Ok)?)?;
    let written = if is_new { tx.insert(&row).await } else { tx.save(&row).await };
    written.map_err(|error| error.if_taken("key", format!("The key {} has already been taken.", row.key)))?;
    if row.sensitive && before.as_ref().is_some_and(|old| !old.sensitive) {
        shelf.unrecord_values(app, tx, &row).await?;
    }
    let before = before.map(|old| details(app, &old, row.sensitive)).transpose()?;
    let change = audit::change(before, details(app, &row, row.sensitive)?);
    shelf.record(app, tx, if is_new { "variable.create" } else { "variable.update" }, &row, change).await?;
    Ok(row)
}

fn blank(app: &App, holder: Holder) -> Result<Model> {
    let (workspace_id, set_id) = match holder {
        Holder::Workspace(id) => (Some(id), None),
        Holder::Set(id) => (None, Some(id)),
    };
    Ok(Model {
        id: VariableId::generate(),
        workspace_id,
        set_id,
        version: 0,
        category: Category::default(),
        key: String::new(),
        sealed_value: app.keys.seal(b"")?,
        description: String::new(),
        hcl: false,
        sensitive: false,
        apply_only: false,
        value_missing: false,
        created_at: now(),
    })
}

impl Changes {
    fn apply(self, app: &App, row: Model) -> Result<Model> {
        let (old, is_awaited) = (open(app, &row)?, self.value_missing == Some(true));
        if is_awaited && (row.version > 0 || self.sensitive != Some(true) || self.value.is_some()) {
            return Err(Error::invalid(
                "value-missing",
                "`value-missing` is only for a new sensitive variable with no value.",
            ));
        }
        let value_missing = is_awaited || row.value_missing && self.value.is_none();
        let variable = Variable {
            key: self.key.unwrap_or(old.key),
            value: self.value.unwrap_or(old.value),
            category: self.category.unwrap_or(old.category),
            hcl: self.hcl.unwrap_or(old.hcl),
            sensitive: self.sensitive.unwrap_or(old.sensitive),
            apply_only: self.apply_only.unwrap_or(old.apply_only),
        };
        // An empty text is no HCL.
        let variable =
            if value_missing && variable.hcl { Variable { value: "null".into(), ..variable } } else { variable };
        let Variable { key, value, category, hcl, sensitive, apply_only } = variable.checked(&app.settings.limits)?;
        let description = names::paragraph("description", self.description.as_ref().unwrap_or(&row.description), 512)?;
        let (sealed_value, version) = (app.keys.seal(value.expose().as_bytes())?, row.version + 1);
        Ok(Model {
            key,
            sealed_value,
            version,
            description,
            category,
            hcl,
            sensitive,
            apply_only,
            value_missing,
            ..row
        })
    }
}

fn open(app: &App, row: &Model) -> Result<Variable> {
    let value = String::from_utf8_lossy(&app.keys.open(&row.sealed_value)?).as_ref().into();
    let &Model { category, hcl, sensitive, apply_only, .. } = row;
    Ok(Variable { key: row.key.clone(), value, category, hcl, sensitive, apply_only })
}

fn show(app: &App, row: Model) -> Result<Shown> {
    let value = if row.sensitive { None } else { Some(open(app, &row)?.value.expose().to_owned()) };
    let Model { id, workspace_id: workspace, set_id: set, version, key, description, .. } = row;
    let Model { category, hcl, apply_only, value_missing, .. } = row;
    Ok(Shown { id, workspace, set, version, key, value, description, category, hcl, apply_only, value_missing })
}

/// For the audit trail.
fn details(app: &App, row: &Model, is_secret: bool) -> Result<Value> {
    let Variable { key, value, category, hcl, sensitive, apply_only } = open(app, row)?;
    let value: String = match is_secret {
        true => format!("(sensitive, version {})", row.version),
        false => value.expose().chars().take(AUDITED_CHARS).collect(),
    };
    Ok(json!({
        "key": key, "value": value, "description": row.description, "category": category, "hcl": hcl,
        "sensitive": sensitive, "apply_only": apply_only,
    }))
}
