//! The versions of a policy set's files. Only the current one keeps them.

use std::io::Read;

pub use entity::Model as Version;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde_json::json;
use sha2::{Digest, Sha256};
use terrace_model::id::{PolicySetId, PolicyVersionId};
use terrace_model::limits::Limits;
use terrace_model::policy::{self, Bundle, Files, MANIFEST};
use terrace_model::{names, text_enum};

use self::entity::{Column, Entity};
use super::evaluator;
use super::sets::{self, PolicySet};
use crate::access::Permit;
use crate::access::actions::{CreatePolicyVersion, ReadPolicySet, ReadPolicyVersion, UploadPolicyVersion};
use crate::platform::Json;
use crate::platform::db::{Require, Tx, now};
use crate::{App, Error, Result, audit};

/// An archive may unpack to this many times the limit on its policies, since it may hold other files too.
const SLACK: u64 = 32;

text_enum! {
    #[schemars(rename = "PolicySetVersionStatus")]
    pub enum Status { Pending, Ready, Errored }
}

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{PolicySetId, PolicyVersionId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "policy_set_versions")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: PolicyVersionId,
        pub set_id: PolicySetId,
        pub status: super::Status,
        pub error: Option<String>,
        pub commit_sha: Option<String>,
        pub bundle: Option<crate::platform::Json<terrace_model::policy::Bundle>>,
        pub created_at: DateTimeUtc,
        pub updated_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

impl Version {
    pub(super) fn pending(set_id: PolicySetId) -> Self {
        let (id, (error, commit_sha, bundle)) = (PolicyVersionId::generate(), Default::default());
        Self { id, set_id, status: Status::Pending, error, commit_sha, bundle, created_at: now(), updated_at: now() }
    }
}

pub async fn create(app: &App, permit: Permit<CreatePolicyVersion>) -> Result<Version> {
    let tx = app.db.begin().await?;
    let (mut set, version) = (sets::lock(&tx, permit.target()).await?, Version::pending(permit.target()));
    refuse_if_following(&set)?;
    add(&tx, &mut set, &version).await?;
    tx.save(&set).await?;
    audit::record(&tx, &permit, json!({"name": set.name, "version": version.id})).await?;
    tx.commit().await.map(|()| version)
}

fn refuse_if_following(set: &PolicySet) -> Result<()> {
    set.repository_id.map_or(Ok(()), |_| Err(Error::conflict("This set follows a repository, so it takes no upload.")))
}

/// Of a .tar.gz. If it is refused, the set keeps the version that it had.
pub async fn upload(app: &App, permit: Permit<UploadPolicyVersion>, archive: Vec<u8>) -> Result<()> {
    let (sha256, read) = (hex::encode(Sha256::digest(&archive)), read_archive(app, archive).await?);
    let (tx, problem) = (app.db.begin().await?, read.as_ref().err().cloned());
    let own = Entity::find_by_id(permit.target());
    let mut set = sets::lock(&tx, own.clone().require(tx.db()).await?.set_id).await?;
    let version = own.require(tx.db()).await?;
    refuse_if_following(&set)?;
    if version.status != Status::Pending {
        return Err(Error::conflict("This version already has its files. Create a new one."));
    }
    settle(&tx, &mut set, version, read).await?;
    tx.save(&set).await?;
    audit::record(&tx, &permit, json!({"name": set.name, "sha256": sha256, "problem": problem})).await?;
    tx.commit().await?;
    problem.map_or(Ok(()), |problem| Err(Error::invalid("", problem)))
}

/// Both steps at once, for a person who sees a refusal, which therefore leaves no trace in the set.
pub async fn replace(app: &App, permit: Permit<CreatePolicyVersion>, archive: Vec<u8>) -> Result<()> {
    let sha256 = hex::encode(Sha256::digest(&archive));
    let bundle = read_archive(app, archive).await?.map_err(|problem| Error::invalid("", problem))?;
    let tx = app.db.begin().await?;
    let (mut set, version) = (sets::lock(&tx, permit.target()).await?, Version::pending(permit.target()));
    refuse_if_following(&set)?;
    add(&tx, &mut set, &version).await?;
    audit::record(&tx, &permit, json!({"name": set.name, "version": version.id, "sha256": sha256})).await?;
    settle(&tx, &mut set, version, Ok(bundle)).await?;
    tx.save(&set).await?;
    tx.commit().await
}

async fn read_archive(app: &App, archive: Vec<u8>) -> Result<Result<Bundle, String>> {
    let limits = app.settings.limits;
    match tokio::task::spawn_blocking(move || unpack(&archive, &limits)).await? {
        Ok(files) => read_files(app, files).await,
        Err(cause) => Ok(Err(names::plain(&format!("The upload cannot be read as a .tar.gz of policies: {cause:#}")))),
    }
}

pub async fn read(app: &App, permit: &Permit<ReadPolicyVersion>) -> Result<Version> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn in_force(app: &App, permit: &Permit<ReadPolicySet>) -> Result<Option<Version>> {
    current(app.db.reader(), &sets::read(app, permit).await?).await
}

/// In one statement, because a version loses its files the moment that another takes its place.
pub(super) async fn current(db: &impl ConnectionTrait, set: &PolicySet) -> Result<Option<Version>> {
    let id = sets::entity::Entity::find_by_id(set.id).select_only().column(sets::entity::Column::CurrentVersionId);
    Ok(Entity::find().filter(Column::Id.in_subquery(id.into_query())).one(db).await?)
}

/// Why some files that were meant for the set are not its own, if any were refused.
pub(super) async fn refusal(db: &impl ConnectionTrait, set: &PolicySet) -> Result<Option<String>> {
    let refused = Entity::find().filter(Column::SetId.eq(set.id)).filter(Column::Status.eq(Status::Errored));
    let uploaded = refused.filter(Column::CommitSha.is_null()).order_by_desc(Column::CreatedAt);
    Ok(uploaded.one(db).await?.and_then(|version| version.error))
}

pub(super) async fn add(tx: &Tx, set: &mut PolicySet, version: &Version) -> Result<()> {
    set.newest_version_id = Some(version.id);
    tx.insert(version).await
}

pub(super) async fn settle(tx: &Tx, set: &mut PolicySet, version: Version, read: Result<Bundle, String>) -> Result<()> {
    let version = match read {
        Ok(bundle) => {
            let former = Entity::update_many().filter(Column::Id.is_in(set.current_version_id.replace(version.id)));
            former.col_expr(Column::Bundle, Expr::cust("NULL")).exec(tx.db()).await?;
            Version { status: Status::Ready, bundle: Some(Json(bundle)), ..version }
        }
        Err(problem) => Version { status: Status::Errored, error: Some(problem), ..version },
    };
    tx.save(&Version { updated_at: now(), ..version }).await
}

pub(super) async fn read_files(app: &App, files: Files) -> Result<Result<Bundle, String>> {
    if let Some((path, _)) = files.iter().find(|(path, text)| path.contains('\0') || text.contains('\0')) {
        return Ok(Err(names::plain(&format!("{path} has a NUL character. Save it as UTF-8."))));
    }
    let files: Files = files.into_iter().map(|(path, text)| (path, policy::tidy(&text))).collect();
    let rules = evaluator::inspect(app, Bundle { files: files.clone(), rules: Vec::new() }).await?;
    Ok(rules.map(|rules| Bundle { files, rules }).map_err(|problem| names::plain(&problem)))
}

fn unpack(archive: &[u8], limits: &Limits) -> anyhow::Result<Files> {
    let mut archive =
        tar::Archive::new(flate2::read::MultiGzDecoder::new(archive).take(limits.policies.saturating_mul(SLACK)));
    let (mut files, mut size) = (Files::new(), 0u64);
    for entry in archive.entries()? {
        let mut entry = entry?;
        let path = entry.path()?.to_string_lossy().trim_start_matches("./").to_owned();
        if !entry.header().entry_type().is_dir() && policy::is_wanted(&path) {
            anyhow::ensure!(
                entry.header().entry_type().is_file(),
                "{path} is a link. A policy set has only plain files."
            );
            size = size.saturating_add(entry.size()).saturating_add(path.len() as u64);
            limits.policies().check(size)?;
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.insert(path, encoding_rs::UTF_8.decode(&bytes).0.into_owned());
        }
    }
    anyhow::ensure!(archive.into_inner().limit() > 0, "it unpacks to over {SLACK} times --max-policy-size");
    // People pack a directory as often as they pack what is in it.
    let top =
        files.keys().filter_map(|path| path.strip_suffix(MANIFEST)).filter(|top| top.is_empty() || top.ends_with('/'));
    let top = top
        .min_by_key(|top| top.len())
        .filter(|top| files.keys().all(|path| path.starts_with(top)))
        .map_or(0, str::len);
    Ok(files.into_iter().map(|(path, text)| (path[top..].to_owned(), text)).collect())
}
