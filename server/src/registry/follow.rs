//! Modules whose versions are the tags of a repository.

use std::collections::BTreeMap;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};
use serde_json::json;
use terrace_model::id::{ConnectionId, ModuleId, RepositoryId};
use terrace_model::names;
use terrace_model::registry::form::Offer;
use terrace_model::registry::tags::{Found, Place, Release, Wanted};

use super::versions::{self, Status, Version};
use super::{Changes, Column, Entity, Module, archive};
use crate::access::actions::PublishModuleVersion;
use crate::access::{Action, Actor};
use crate::platform::Json;
use crate::platform::blobs::Slot;
use crate::platform::db::Tx;
use crate::vcs::picker::Hosted;
use crate::{App, Error, Result, audit, jobs, repositories};

pub fn modules_in(repository: RepositoryId) -> Select<Entity> {
    Entity::find().filter(Column::RepositoryId.eq(repository))
}

pub fn modules_through(connection: ConnectionId) -> Select<Entity> {
    Entity::find().filter(Column::RepositoryId.in_subquery(repositories::ids_through(connection)))
}

fn place(module: &Module) -> Result<Place> {
    let directory = names::repository_directory("source-directory", &module.directory)?;
    Ok(Place { directory, prefix: module.tag_prefix.clone() })
}

/// This may call the service, so it comes before the transaction.
pub(super) async fn locate(app: &App, module: &Module, changes: &Changes) -> Result<Option<Hosted>> {
    let Some(Some(remote)) = &changes.remote else { return Ok(None) };
    super::refuse_if_public(module, "vcs-repo")?;
    if remote.branch.as_deref().is_some_and(|branch| !names::trim(branch).is_empty()) {
        return Err(Error::invalid("branch", "Terrace publishes a module from tags, so it takes no branch."));
    }
    remote.locate(app, module.organization_id, module.repository_id).await
}

pub(super) async fn change(
    app: &App,
    tx: &Tx,
    module: &mut Module,
    changes: Changes,
    hosted: Option<Hosted>,
) -> Result<()> {
    let before = (module.repository_id, place(module)?);
    module.directory = names::line("source-directory", changes.directory.as_ref().unwrap_or(&module.directory), 1000)?;
    module.tag_prefix = names::line("tag-prefix", changes.tag_prefix.as_ref().unwrap_or(&module.tag_prefix), 200)?;
    module.repository_id = match changes.remote {
        Some(Some(remote)) => {
            Some(remote.repository(app, tx, module.organization_id, module.repository_id, hosted).await?)
        }
        Some(None) => None,
        None => module.repository_id,
    };
    if let Some(is_enabled) = changes.is_offered.filter(|&is_on| is_on != module.open_offer().is_some()) {
        super::refuse_if_public(module, "no-code")?;
        module.offer = Some(Json(Offer { is_enabled, ..module.offer.as_deref().cloned().unwrap_or_default() }));
    }
    if (module.repository_id, place(module)?) != before {
        (module.ignored_tags, module.problem) = (None, None);
        versions::forget_refused(tx, module.id).await?;
        if let Some(repository) = module.repository_id {
            jobs::request_checkout(tx, repository).await?;
        }
    }
    Ok(())
}

pub async fn wanted(db: &impl ConnectionTrait, repository: RepositoryId) -> Result<BTreeMap<ModuleId, Wanted>> {
    let modules = modules_in(repository).all(db).await?;
    let blank = |module: &Module| Ok((module.id, Wanted { place: place(module)?, ..Wanted::default() }));
    let mut all = modules.iter().map(blank).collect::<Result<BTreeMap<_, _>>>()?;
    for Version { module_id, number, status, commit_sha, .. } in versions::of_all(db, &modules).await? {
        let wanted = all.entry(module_id).or_default();
        match status {
            Status::Ok | Status::Deleted => _ = wanted.published.insert(number, commit_sha),
            Status::Failed => wanted.refused.extend(commit_sha.map(|commit| (number, commit))),
            Status::Pending => {}
        }
    }
    Ok(all)
}

/// What a checkout found, or why it found nothing. Safe to repeat.
pub async fn accept(
    app: &App,
    repository: RepositoryId,
    outcome: Result<&BTreeMap<ModuleId, Found>, &str>,
    archives: impl Fn(usize) -> Slot,
) -> Result<()> {
    for module in modules_in(repository).all(app.db.reader()).await? {
        let asked = place(&module)?;
        let (ignored_tags, problem, has_more) =
            match outcome.map(|all| all.get(&module.id).filter(|found| found.place == asked)) {
                Ok(None) => continue,
                Ok(Some(found)) => {
                    for release in &found.releases {
                        publish(app, &module, release, &archives).await?;
                    }
                    (Some(Json(found.ignored.clone())), None, found.has_more)
                }
                Err(problem) => (module.ignored_tags.clone(), Some(names::plain(problem)), false),
            };
        if has_more || (&ignored_tags, &problem) != (&module.ignored_tags, &module.problem) {
            let tx = app.db.begin().await?;
            let Some(module) = lock_unmoved(&tx, &module).await? else { continue };
            if has_more {
                jobs::request_checkout(&tx, repository).await?;
            }
            let module = Module { ignored_tags, problem, ..module };
            tx.save(&module).await?;
            super::commit(tx, &module).await?;
        }
    }
    Ok(())
}

/// `None` if it has been deleted or pointed elsewhere since.
async fn lock_unmoved(tx: &Tx, asked: &Module) -> Result<Option<Module>> {
    let is_unmoved = |now: &Module| {
        (now.repository_id, &now.directory, &now.tag_prefix)
            == (asked.repository_id, &asked.directory, &asked.tag_prefix)
    };
    Ok(tx.lock_all(Entity::find_by_id(asked.id)).await?.pop().filter(is_unmoved))
}

async fn publish(app: &App, module: &Module, release: &Release, archives: impl Fn(usize) -> Slot) -> Result<()> {
    let number = terrace_model::registry::version("version", &release.version)?.to_string();
    let packed = match &release.archive {
        Ok(index) => archive::prepare(app, &archives(*index).require(app.db.reader()).await?).await?,
        Err(problem) => Err(names::plain(problem)),
    };
    let keeping = async {
        let tx = app.db.begin().await?;
        let Some(mut module) = lock_unmoved(&tx, module).await? else { return Ok(false) };
        let old = versions::numbered(module.id, &number).one(tx.db()).await?;
        let is_old_news = |old: &Version| {
            old.error.is_some() && (old.error.as_ref(), &old.commit_sha) == (packed.as_ref().err(), &release.commit)
        };
        if old.as_ref().is_some_and(|old| old.was_published() || is_old_news(old)) {
            return Ok(false);
        }
        let (tag, commit_sha) = (Some(names::plain(&release.tag)), release.commit.as_deref().map(names::plain));
        let version = Version { tag, commit_sha, ..old.unwrap_or_else(|| Version::pending(module.id, number.clone())) };
        let details = versions::settle(&tx, &mut module, version, &packed).await?;
        let details = json!({"tag": release.tag, "commit": release.commit, "result": details});
        audit::record_event(
            &tx,
            &Actor::System,
            Some(module.organization_id),
            PublishModuleVersion::NAME,
            module.id,
            details,
        )
        .await?;
        super::commit(tx, &module).await.map(|()| true)
    };
    archive::unless_unused(app, &packed, keeping.await).await
}
