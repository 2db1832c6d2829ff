//! The SSH keys with which runs fetch private modules. Such a key enters the sandbox, so it is never a checkout's.

pub(crate) mod api;
pub(crate) mod entity;

pub use entity::Model as SshKey;
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde::Deserialize;
use serde_json::{Value, json};
use terrace_model::git::{self, Credential};
use terrace_model::id::{OrganizationId, SshKeyId};
use terrace_model::secret::Secret;
use terrace_model::wire::ModuleKey;
use terrace_model::{Invalid, names};

use self::entity::{Column, Entity};
use crate::access::actions::{CreateSshKey, DeleteSshKey, ListSshKeys, ReadSshKey, UpdateSshKey};
use crate::access::{InOrganization, Permit};
use crate::jsonapi::nullable;
use crate::platform::db::{Require, Tx, now};
use crate::platform::paging::{Page, PageRequest};
use crate::workspaces::Workspace;
use crate::{App, Error, Result, audit, repositories};

const LONGEST_TEXT: usize = 32 * 1024;

/// `None` keeps a field as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "SshKeyChanges", description = "")]
pub struct Changes {
    pub name: Option<String>,
    /// The private key. It is set once, and never shown.
    pub value: Option<Secret>,
    /// The output of `ssh-keyscan`. If it is empty, any host is accepted.
    #[serde(deserialize_with = "nullable")]
    pub known_hosts: Option<String>,
}

impl Changes {
    fn applied_to(&self, old: SshKey) -> Result<SshKey> {
        Ok(SshKey {
            name: names::title(self.name.as_ref().unwrap_or(&old.name))?,
            known_hosts: known_hosts(self.known_hosts.as_ref().unwrap_or(&old.known_hosts))?,
            ..old
        })
    }
}

fn known_hosts(text: &str) -> Result<String, Invalid> {
    let text = names::paragraph("known-hosts", text, LONGEST_TEXT)?;
    let is_fine = |line: &str| {
        line.is_empty() || line.starts_with('#') || line.split_whitespace().skip(2).any(|word| word.starts_with("AAAA"))
    };
    match text.lines().map(str::trim).position(|line| !is_fine(line)) {
        Some(at) => {
            Err(Invalid::new("known-hosts", format!("Line {} of the known hosts is not `HOST TYPE KEY`.", at + 1)))
        }
        None => Ok(text),
    }
}

pub async fn create(app: &App, permit: Permit<CreateSshKey>, changes: Changes) -> Result<SshKey> {
    let typed = names::paragraph("value", changes.value.as_ref().map_or("", Secret::expose), LONGEST_TEXT)?;
    if typed.is_empty() {
        return Err(Error::invalid("value", "The value is required: it is the private key."));
    }
    let whole = git::private_key(&typed).ok();
    let key = changes.applied_to(SshKey {
        id: SshKeyId::generate(),
        organization_id: permit.target(),
        name: String::new(),
        sealed_key: app.keys.seal(whole.as_ref().map_or(typed.as_str(), Secret::expose).as_bytes())?,
        is_usable: whole.is_some(),
        known_hosts: String::new(),
        created_at: now(),
    })?;
    let tx = app.db.begin().await?;
    tx.insert(&key).await.map_err(|error| name_taken(error, &key))?;
    audit::record(&tx, &permit, details(&key)).await?;
    tx.commit().await?;
    Ok(key)
}

pub async fn update(app: &App, permit: Permit<UpdateSshKey>, changes: Changes) -> Result<SshKey> {
    if changes.value.is_some() {
        return Err(Error::invalid("value", "The value of a key cannot be changed. Add another key."));
    }
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let key = changes.applied_to(before.clone())?;
    tx.save(&key).await.map_err(|error| name_taken(error, &key))?;
    audit::record(&tx, &permit, audit::change(details(&before), details(&key))).await?;
    tx.commit().await?;
    Ok(key)
}

/// The workspaces that used it then have none.
pub async fn delete(app: &App, permit: Permit<DeleteSshKey>) -> Result<()> {
    let tx = app.db.begin().await?;
    let key = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(key.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(&key)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadSshKey>) -> Result<SshKey> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<ListSshKeys>, page: PageRequest) -> Result<Page<SshKey>> {
    page.fetch(app.db.reader(), within(permit.target())).await
}

/// Every key, for a menu.
pub async fn all<A: InOrganization>(app: &App, permit: &Permit<A>) -> Result<Vec<SshKey>> {
    if !permit.may::<ListSshKeys>() {
        return Ok(Vec::new());
    }
    Ok(within(permit.organization().id).all(app.db.reader()).await?)
}

/// The workspace's key, for a plan that is starting.
pub(crate) async fn of_workspace(app: &App, tx: &Tx, workspace: &Workspace) -> Result<Option<ModuleKey>> {
    let Some(id) = workspace.ssh_key_id else { return Ok(None) };
    let found = within(workspace.organization_id).filter(Column::Id.eq(id)).one(tx.db()).await?;
    let key = found.ok_or_else(|| Error::unknown("ssh-key", id))?;
    let private_key = String::from_utf8_lossy(&app.keys.open(&key.sealed_key)?).as_ref().into();
    Ok(Some(ModuleKey { name: key.name, private_key, known_hosts: key.known_hosts }))
}

/// Refuses a key that is not the organization's, or that would let a run's code read the repository's credential.
pub(crate) async fn check_assignment(app: &App, tx: &Tx, workspace: &Workspace) -> Result<()> {
    let (Some(key), Some(repository)) = (of_workspace(app, tx, workspace).await?, workspace.repository_id) else {
        return Ok(());
    };
    match repositories::open(app, tx.db(), repository).await?.credential {
        Credential::SshKey { private_key, .. } if private_key == key.private_key => Err(Error::invalid(
            "ssh-key",
            format!(
                "The SSH key {} is also the repository's. A key for modules enters the run, so use another.",
                key.name
            ),
        )),
        _ => Ok(()),
    }
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::Name)
}

fn name_taken(error: Error, key: &SshKey) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", key.name))
}

fn details(key: &SshKey) -> Value {
    json!({"ssh_key": key.id, "name": key.name, "known_hosts": key.known_hosts})
}
