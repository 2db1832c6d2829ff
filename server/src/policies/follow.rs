//! Policy sets that follow a repository. One whose branch cannot be read, or has a bad file, keeps its last good version.

use std::collections::BTreeMap;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};
use serde_json::json;
use terrace_model::checkout::{Folder, FolderTip};
use terrace_model::id::{ConnectionId, PolicySetId, RepositoryId};
use terrace_model::{git, names};

use super::sets::PolicySet;
use super::sets::entity::{Column, Entity};
use super::versions::{self, Version};
use crate::access::Actor;
use crate::platform::bus::Topic;
use crate::platform::db::Tx;
use crate::vcs::picker::Hosted;
use crate::workspaces::RemoteChanges;
use crate::{App, Result, audit, jobs, repositories};

pub fn sets_in(repository: RepositoryId) -> Select<Entity> {
    Entity::find().filter(Column::RepositoryId.eq(repository))
}

pub fn sets_through(connection: ConnectionId) -> Select<Entity> {
    Entity::find().filter(Column::RepositoryId.in_subquery(repositories::ids_through(connection)))
}

fn folder(set: &PolicySet) -> Result<Folder> {
    Ok(Folder {
        branch: set.branch.clone(),
        directory: names::repository_directory("policies-path", &set.directory)?,
        since: set.last_commit.clone(),
    })
}

pub(super) async fn change(
    app: &App,
    tx: &Tx,
    set: &mut PolicySet,
    remote: Option<Option<RemoteChanges>>,
    directory: Option<String>,
    hosted: Option<Hosted>,
) -> Result<()> {
    let before = (set.repository_id, folder(set)?);
    if let Some(directory) = directory {
        set.directory = names::line("policies-path", &directory, 1000)?;
    }
    match remote {
        Some(Some(remote)) => {
            set.branch = git::branch(remote.branch.as_ref().unwrap_or(&set.branch))?;
            set.repository_id = Some(remote.repository(app, tx, set.organization_id, set.repository_id, hosted).await?);
        }
        Some(None) => set.repository_id = None,
        None => {}
    }
    if (set.repository_id, folder(set)?) != before {
        (set.last_commit, set.problem) = (None, None);
        if let Some(repository) = set.repository_id {
            jobs::request_checkout(tx, repository).await?;
        }
    }
    Ok(())
}

pub async fn wanted(db: &impl ConnectionTrait, repository: RepositoryId) -> Result<BTreeMap<PolicySetId, Folder>> {
    sets_in(repository).all(db).await?.iter().map(|set| Ok((set.id, folder(set)?))).collect()
}

/// What a checkout found, or why it found nothing. Safe to repeat.
pub async fn accept(
    app: &App,
    repository: RepositoryId,
    tips: Result<&BTreeMap<PolicySetId, FolderTip>, &str>,
) -> Result<()> {
    for set in sets_in(repository).all(app.db.reader()).await? {
        let asked = folder(&set)?;
        let found = match tips.map(|all| all.get(&set.id).filter(|tip| tip.asked == asked)) {
            Ok(None) => continue,
            Ok(Some(tip)) => tip.found.clone(),
            Err(problem) => Err(names::plain(problem)),
        };
        let (commit, read) = match found {
            Ok((commit, files)) => (Some(commit), versions::read_files(app, files).await?),
            Err(problem) if set.problem.as_ref() == Some(&problem) => continue,
            Err(problem) => (None, Err(problem)),
        };
        let tx = app.db.begin().await?;
        let Some(mut set) = tx.lock_all(sets_in(repository).filter(Column::Id.eq(set.id))).await?.pop() else {
            continue;
        };
        if folder(&set)? != asked {
            continue;
        }
        (set.last_commit, set.problem) = (commit.clone(), read.as_ref().err().cloned());
        let current = versions::current(tx.db(), &set).await?.and_then(|version| version.bundle);
        if commit.is_some() && (read.is_err() || read.as_ref().ok() != current.as_deref()) {
            let details = json!({"name": set.name, "commit": commit, "problem": set.problem});
            audit::record_event(&tx, &Actor::System, Some(set.organization_id), "policy_set.follow", set.id, details)
                .await?;
            let version = Version { commit_sha: commit, ..Version::pending(set.id) };
            versions::add(&tx, &mut set, &version).await?;
            versions::settle(&tx, &mut set, version, read).await?;
        }
        tx.save(&set).await?;
        tx.notify(Topic::Organization(set.organization_id));
        tx.commit().await?;
    }
    Ok(())
}
