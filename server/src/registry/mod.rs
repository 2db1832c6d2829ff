//! The private module registry. Every member and every run of an organization may install its modules.

pub(crate) mod api;
mod archive;
pub(crate) mod entity;
pub(crate) mod follow;
pub(crate) mod protocol;
pub mod uses;
pub mod versions;
pub(crate) mod versions_api;

pub use entity::Model as Module;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, Select};
use serde::Deserialize;
use serde_json::{Value, json};
use terrace_model::id::{ModuleId, OrganizationId, kind};
use terrace_model::{names, registry};

use self::entity::{Column, Entity};
use crate::access::actions::{Browse, CreateModule, DeleteModule, ReadOrganization, UpdateModule};
use crate::access::{Action, Actor, InOrganization, Permit};
use crate::platform::blobs;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, containing, named, now};
use crate::platform::paging::{Page, PageRequest};
use crate::repositories::{self, Remote};
use crate::workspaces::RemoteChanges;
use crate::{App, Error, Result, audit};

/// Without a name and a provider, they come from a repository that is called `terraform-<PROVIDER>-<NAME>`.
#[derive(Default)]
pub struct NewModule {
    pub name: String,
    pub provider: String,
    pub public_namespace: Option<String>,
    pub changes: Changes,
}

/// `None` keeps a field as it is.
#[derive(Default)]
pub struct Changes {
    /// `Some(None)` disconnects the repository, and keeps the versions.
    pub remote: Option<Option<RemoteChanges>>,
    pub directory: Option<String>,
    pub tag_prefix: Option<String>,
    /// Whether it is ready for self-service.
    pub is_offered: Option<bool>,
}

#[derive(Default)]
pub struct Filter {
    pub search: String,
    pub provider: Option<String>,
    pub is_public: Option<bool>,
}

/// A module as a route's path names it. The older routes have fewer parts.
#[derive(Deserialize)]
pub(crate) struct Address {
    organization: String,
    registry: Option<String>,
    namespace: Option<String>,
    module: String,
    system: Option<String>,
}

impl Address {
    /// Without a provider, there may be several.
    async fn find_all(&self, app: &App, actor: &Actor) -> Result<Vec<Module>> {
        let permit = actor.permit_organization::<ReadOrganization>(app, &self.organization).await?;
        let namespace = self.namespace.as_ref().unwrap_or(&self.organization);
        let mut found = within(permit.target()).filter(named(Column::Name, &self.module));
        found = match self.registry.as_deref() {
            None => {
                found.filter(Condition::all().add_option(self.system.as_ref().map(|_| Column::PublicNamespace.eq(""))))
            }
            Some("private") if namespace.eq_ignore_ascii_case(&self.organization) => {
                found.filter(Column::PublicNamespace.eq(""))
            }
            Some("public") => found.filter(named(Column::PublicNamespace, namespace)),
            Some(_) => return Err(Error::NotFound),
        };
        let provider = self.system.as_ref().map(|provider| Column::Provider.eq(provider.to_lowercase()));
        let all = found.filter(Condition::all().add_option(provider)).all(app.db.reader()).await?;
        Some(all).filter(|all| !all.is_empty()).ok_or(Error::NotFound)
    }

    pub async fn permit<A: Action<Target = kind::Module>>(&self, app: &App, actor: &Actor) -> Result<Permit<A>> {
        actor.permit(app, self.find_all(app, actor).await?.pop().ok_or(Error::NotFound)?.id).await
    }
}

impl NewModule {
    fn named(&self) -> Result<(String, String)> {
        let remote = self.changes.remote.as_ref().and_then(|remote| remote.as_ref()?.identifier.as_deref());
        let (provider, name) = remote.and_then(registry::named_by).unwrap_or_default();
        let [name, provider] = [(&self.name, name), (&self.provider, provider)]
            .map(|(typed, implied)| if names::trim(typed).is_empty() { implied } else { typed });
        if remote.is_some() && (name.is_empty() || provider.is_empty()) {
            let message = "The repository is not called terraform-<PROVIDER>-<NAME>, so give a name and a provider.";
            return Err(Error::invalid(if name.is_empty() { "name" } else { "provider" }, message));
        }
        Ok((registry::name("name", name)?, registry::provider(provider)?))
    }
}

pub async fn create(app: &App, permit: Permit<CreateModule>, new: NewModule) -> Result<Module> {
    let (name, provider) = new.named()?;
    let public_namespace = new.public_namespace.map(|typed| registry::name("namespace", &typed)).transpose()?;
    let (repository_id, directory, tag_prefix, ignored_tags, problem, latest, offer) = Default::default();
    let mut module = Module {
        id: ModuleId::generate(),
        organization_id: permit.target(),
        public_namespace: public_namespace.unwrap_or_default(),
        name,
        provider,
        repository_id,
        directory,
        tag_prefix,
        ignored_tags,
        problem,
        latest,
        offer,
        created_at: now(),
        updated_at: now(),
    };
    let (hosted, tx) = (follow::locate(app, &module, &new.changes).await?, app.db.begin().await?);
    follow::change(app, &tx, &mut module, new.changes, hosted).await?;
    let taken = format!("The name {} has already been taken for the provider {}.", module.name, module.provider);
    tx.insert(&module).await.map_err(|error| error.if_taken("name", taken))?;
    audit::record(&tx, &permit, details(&module)).await?;
    commit(tx, &module).await.map(|()| module)
}

pub async fn update(app: &App, permit: Permit<UpdateModule>, changes: Changes) -> Result<Module> {
    let (hosted, tx) = (follow::locate(app, &read(app, &permit).await?, &changes).await?, app.db.begin().await?);
    let before = lock(&tx, permit.target()).await?;
    let mut module = Module { updated_at: now(), ..before.clone() };
    follow::change(app, &tx, &mut module, changes, hosted).await?;
    tx.save(&module).await?;
    audit::record(&tx, &permit, audit::change(details(&before), details(&module))).await?;
    commit(tx, &module).await.map(|()| module)
}

/// With all its versions. A workspace that was made from one keeps its copy.
pub async fn delete(app: &App, permit: Permit<DeleteModule>) -> Result<()> {
    let tx = app.db.begin().await?;
    let module = lock(&tx, permit.target()).await?;
    Entity::delete_by_id(module.id).exec(tx.db()).await?;
    blobs::release(&tx, module.id).await?;
    audit::record(&tx, &permit, details(&module)).await?;
    commit(tx, &module).await
}

pub(crate) async fn release_all(tx: &Tx, organization: OrganizationId) -> Result<()> {
    for module in tx.lock_all(within(organization)).await? {
        blobs::release(tx, module.id).await?;
    }
    Ok(())
}

pub async fn read<A: Action<Target = kind::Module>>(app: &App, permit: &Permit<A>) -> Result<Module> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<Browse>, filter: &Filter, page: PageRequest) -> Result<Page<Module>> {
    let columns = [Column::Name, Column::Provider, Column::PublicNamespace];
    let searched =
        columns.into_iter().fold(Condition::any(), |any, column| any.add(containing(column, &filter.search)));
    let of_registry =
        |is_public| if is_public { Column::PublicNamespace.ne("") } else { Column::PublicNamespace.eq("") };
    let narrowed = Condition::all()
        .add(searched)
        .add_option(filter.provider.as_ref().map(|provider| named(Column::Provider, provider)))
        .add_option(filter.is_public.map(of_registry));
    page.fetch(app.db.reader(), within(permit.target()).filter(narrowed)).await
}

/// Of a module that the permit led to.
pub async fn remote<A: InOrganization>(app: &App, permit: &Permit<A>, module: &Module) -> Result<Option<Remote>> {
    Ok(repositories::by_ids(app, permit, module.repository_id).await?.into_values().next())
}

pub(crate) async fn lock(tx: &Tx, id: ModuleId) -> Result<Module> {
    tx.lock(Entity::find_by_id(id)).await
}

pub(crate) async fn commit(tx: Tx, module: &Module) -> Result<()> {
    tx.notify(Topic::Organization(module.organization_id));
    tx.commit().await
}

pub(crate) fn refuse_if_public(module: &Module, field: &'static str) -> Result<()> {
    let refusal =
        || Error::invalid(field, format!("`{field}` is only for a private module. A public one's files are not here."));
    if module.is_public() { Err(refusal()) } else { Ok(()) }
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::Name).order_by_asc(Column::Id)
}

fn details(module: &Module) -> Value {
    json!({
        "module": module.id,
        "name": module.name,
        "provider": module.provider,
        "public_namespace": module.public_namespace,
        "repository": module.repository_id,
        "directory": module.directory,
        "tag_prefix": module.tag_prefix,
        "offer": module.offer,
    })
}
