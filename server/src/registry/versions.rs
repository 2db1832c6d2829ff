//! A module's versions. A number that was published never has other files, even after it is deleted.

use std::cmp::Reverse;

use actix_web::HttpRequest;
use bytes::Bytes;
pub use entity::Model as Version;
use futures_util::Stream;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use terrace_model::id::{ModuleId, ModuleVersionId, kind};
use terrace_model::registry::contents::Contents;
use terrace_model::{names, registry, text_enum};

use self::entity::{Column, Entity};
use super::Module;
use super::archive::{self, Packed};
use crate::access::actions::{CreateModuleVersion, DeleteModuleVersion, DeprecateModuleVersion, PublishModuleVersion};
use crate::access::{Action, Permit};
use crate::platform::Json;
use crate::platform::blobs::{self, Slot};
use crate::platform::db::{Require, Tx, now};
use crate::{App, Error, Result, audit};

text_enum! {
    #[schemars(rename = "ModuleVersionStatus")]
    pub enum Status {
        Pending,
        Ok,
        #[serde(rename = "reg_ingress_failed")]
        Failed,
        #[schemars(skip)]
        Deleted,
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Deprecation {
    pub reason: String,
    pub link: String,
}

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{ModuleId, ModuleVersionId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "module_versions")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: ModuleVersionId,
        pub module_id: ModuleId,
        pub number: String,
        pub status: super::Status,
        pub error: Option<String>,
        pub tag: Option<String>,
        pub commit_sha: Option<String>,
        pub deprecation: Option<crate::platform::Json<super::Deprecation>>,
        pub created_at: DateTimeUtc,
        pub updated_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

impl Version {
    pub(super) fn pending(module_id: ModuleId, number: String) -> Self {
        let (id, (error, tag, commit_sha, deprecation)) = (ModuleVersionId::generate(), Default::default());
        let (status, created_at, updated_at) = (Status::Pending, now(), now());
        Self { id, module_id, number, status, error, tag, commit_sha, deprecation, created_at, updated_at }
    }

    pub fn is_usable(&self) -> bool {
        self.status == Status::Ok
    }

    pub(super) fn was_published(&self) -> bool {
        matches!(self.status, Status::Ok | Status::Deleted)
    }

    /// For putting versions in order.
    pub fn rank(&self) -> Option<impl Ord + use<>> {
        registry::version("version", &self.number).ok()
    }
}

pub(crate) fn files(id: ModuleVersionId) -> Slot {
    Slot::new(id, "module")
}

fn declarations(id: ModuleVersionId) -> Slot {
    Slot::new(id, "contents")
}

/// It waits for its upload. A number that was refused, or never got its files, may be tried again.
pub async fn create(app: &App, permit: Permit<CreateModuleVersion>, number: &str) -> Result<Version> {
    let (number, tx) = (registry::version("version", number)?.to_string(), app.db.begin().await?);
    let module = super::lock(&tx, permit.target()).await?;
    super::refuse_if_public(&module, "version")?;
    if module.repository_id.is_some() {
        return Err(Error::conflict("This module is published from a repository. Push a tag."));
    }
    let all = within(module.id).all(tx.db()).await?;
    for old in all.iter().filter(|old| registry::bare(&old.number) == registry::bare(&number)) {
        if old.was_published() {
            return Err(Error::invalid(
                "version",
                format!("The version {} was published before, and never changes.", old.number),
            ));
        }
        Entity::delete_by_id(old.id).exec(tx.db()).await?;
    }
    let version = Version::pending(module.id, number);
    tx.insert(&version).await?;
    audit::record(&tx, &permit, json!({"name": module.name, "version": version.number})).await?;
    super::commit(tx, &module).await.map(|()| version)
}

/// For a version that waits for its files, if the reader may send them.
pub fn upload_link<A: Action>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    version: &Version,
) -> Option<String> {
    let (links, is_offered) =
        (permit.actor().links(app, request), version.status == Status::Pending && permit.may::<PublishModuleVersion>());
    is_offered.then(|| links.signed(&format!("modules/{}", links.reader()), version.id, app.settings.cli_timeout))
}

pub async fn upload(
    app: &App,
    permit: Permit<PublishModuleVersion>,
    bytes: impl Stream<Item = Result<Bytes>>,
) -> Result<()> {
    let given = app.blobs.store(bytes).await?;
    let packed = archive::prepare(app, &given).await;
    app.blobs.delete(given.object).await?;
    let (packed, own) = (packed?, Entity::find_by_id(permit.target()));
    let keeping = async {
        let tx = app.db.begin().await?;
        let mut module = super::lock(&tx, own.clone().require(tx.db()).await?.module_id).await?;
        let version = own.require(tx.db()).await?;
        if version.was_published() {
            let stored = files(version.id).find(tx.db()).await?.map(|blob| blob.sha256);
            let is_repeat = packed.as_ref().is_ok_and(|packed| Some(&packed.archive.sha256) == stored.as_ref());
            return is_repeat
                .then_some(false)
                .ok_or_else(|| Error::conflict("This version has its files, and never changes."));
        }
        audit::record(&tx, &permit, settle(&tx, &mut module, version, &packed).await?).await?;
        super::commit(tx, &module).await.map(|()| true)
    };
    archive::unless_unused(app, &packed, keeping.await).await?;
    packed.map(drop).map_err(|problem| Error::invalid("", problem))
}

/// Publishes it, or notes why not. Returns the details for the audit trail.
pub(super) async fn settle(
    tx: &Tx,
    module: &mut Module,
    version: Version,
    packed: &Result<Packed, String>,
) -> Result<Value> {
    let status = if packed.is_ok() { Status::Ok } else { Status::Failed };
    let version = Version { status, error: packed.as_ref().err().cloned(), updated_at: now(), ..version };
    tx.put(std::slice::from_ref(&version)).await?;
    if let Ok(Packed { archive, contents }) = packed {
        files(version.id).attach(tx, archive, module.id).await?;
        declarations(version.id).attach(tx, contents, module.id).await?;
    }
    note_latest(tx, module).await?;
    let sha256 = packed.as_ref().ok().map(|packed| &packed.archive.sha256);
    Ok(json!({"name": module.name, "version": version.number, "sha256": sha256, "problem": version.error}))
}

/// `None` takes the deprecation back.
pub async fn deprecate(
    app: &App,
    permit: Permit<DeprecateModuleVersion>,
    number: &str,
    why: Option<Deprecation>,
) -> Result<Version> {
    let checked = |Deprecation { reason, link }| {
        let link = if names::trim(&link).is_empty() { String::new() } else { names::web_address("link", &link)? };
        Ok::<_, Error>(Json(Deprecation { reason: names::line("reason", &reason, 500)?, link }))
    };
    let (deprecation, tx) = (why.map(checked).transpose()?, app.db.begin().await?);
    let mut module = super::lock(&tx, permit.target()).await?;
    let version = Version { deprecation, updated_at: now(), ..find(tx.db(), module.id, number).await? };
    tx.save(&version).await?;
    note_latest(&tx, &mut module).await?;
    let details = json!({"name": module.name, "version": version.number, "deprecation": version.deprecation});
    audit::record(&tx, &permit, details).await?;
    super::commit(tx, &module).await.map(|()| version)
}

pub async fn delete(app: &App, permit: Permit<DeleteModuleVersion>, number: &str) -> Result<()> {
    let tx = app.db.begin().await?;
    let mut module = super::lock(&tx, permit.target()).await?;
    let version = find(tx.db(), module.id, number).await?;
    if module.offer.as_ref().is_some_and(|offer| offer.pin.as_ref() == Some(&version.number)) {
        return Err(Error::conflict("Self-service is pinned to this version. Change that first."));
    }
    audit::record(&tx, &permit, json!({"name": module.name, "version": version.number})).await?;
    blobs::release_owned(&tx, version.id).await?;
    match version.was_published() {
        true => tx.save(&Version { status: Status::Deleted, updated_at: now(), ..version }).await?,
        false => _ = Entity::delete_by_id(version.id).exec(tx.db()).await?,
    }
    note_latest(&tx, &mut module).await?;
    super::commit(tx, &module).await
}

/// Highest first, with those that were refused or wait for their files.
pub async fn list<A: Action<Target = kind::Module>>(app: &App, permit: &Permit<A>) -> Result<Vec<Version>> {
    Ok(in_order(within(permit.target()).all(app.db.reader()).await?))
}

pub(super) fn in_order(mut all: Vec<Version>) -> Vec<Version> {
    all.retain(|version| version.status != Status::Deleted);
    all.sort_by_cached_key(|version| Reverse(version.rank()));
    all
}

pub async fn read<A: Action<Target = kind::Module>>(app: &App, permit: &Permit<A>, number: &str) -> Result<Version> {
    find(app.db.reader(), permit.target(), number).await
}

/// Of a version that a permit led to.
pub async fn contents(app: &App, version: &Version) -> Result<Contents> {
    let blob = declarations(version.id).require(app.db.reader()).await?;
    app.blobs.json(&blob, 0..blob.size).await
}

/// The highest that is neither a prerelease nor deprecated, as far as there is one.
pub(super) fn preferred(all: &[Version]) -> Option<&Version> {
    let is_release =
        |version: &Version| registry::version("version", &version.number).is_ok_and(|one| one.pre.is_empty());
    let usable = all.iter().filter(|version| version.is_usable());
    usable.max_by_key(|version| (is_release(version), version.deprecation.is_none(), version.rank()))
}

async fn note_latest(tx: &Tx, module: &mut Module) -> Result<()> {
    module.latest = preferred(&within(module.id).all(tx.db()).await?).map(|version| version.number.clone());
    module.updated_at = now();
    tx.save(module).await
}

pub(super) async fn forget_refused(tx: &Tx, module: ModuleId) -> Result<()> {
    let own = Entity::delete_many().filter(Column::ModuleId.eq(module));
    Ok(own.filter(Column::Status.eq(Status::Failed)).exec(tx.db()).await.map(drop)?)
}

pub(super) async fn of_all(db: &impl ConnectionTrait, modules: &[Module]) -> Result<Vec<Version>> {
    if modules.is_empty() {
        return Ok(Vec::new());
    }
    Ok(Entity::find().filter(Column::ModuleId.is_in(modules.iter().map(|module| module.id))).all(db).await?)
}

pub(crate) async fn find(db: &impl ConnectionTrait, module: ModuleId, number: &str) -> Result<Version> {
    let number = registry::version("version", number).map_err(|_| Error::NotFound)?.to_string();
    numbered(module, &number).filter(Column::Status.ne(Status::Deleted)).require(db).await
}

pub(super) fn numbered(module: ModuleId, number: &str) -> Select<Entity> {
    within(module).filter(Column::Number.eq(number))
}

fn within(module: ModuleId) -> Select<Entity> {
    Entity::find().filter(Column::ModuleId.eq(module))
}
