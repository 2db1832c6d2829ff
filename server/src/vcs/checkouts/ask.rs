//! What a checkout is asked to look at.

use std::collections::{BTreeMap, BTreeSet};

use terrace_model::checkout::{CheckoutJob, Needs, Source, Want};
use terrace_model::id::{LeaseId, RepositoryId};

use crate::jobs::{self, Job};
use crate::platform::db::now;
use crate::vcs::connections::grant;
use crate::vcs::{outlines, pulls};
use crate::{App, Error, Result, repositories};

pub async fn start(app: &App, lease: LeaseId, id: RepositoryId) -> Result<CheckoutJob> {
    let tx = app.db.begin().await?;
    // From here on, a request for a checkout gets a new job.
    repositories::lock(&tx, id).await?;
    let job = Job { started_at: Some(now()), ..jobs::lock_leased(&tx, lease).await? };
    tx.save(&job).await?;
    tx.commit().await?;

    let db = app.db.reader();
    let awaiting: BTreeSet<_> = super::awaited(db, &job).await?.iter().map(|one| one.workspace_id).collect();
    let (repository, followers) = (repositories::find(db, id).await?, repositories::followers(id).all(db).await?);
    let mut wants = BTreeMap::<Source, Want>::new();
    for workspace in &followers {
        let needs = match &workspace.needed_variables {
            _ if awaiting.contains(&workspace.id) => Needs::Files,
            Some(_) => Needs::FilesIfAffected,
            None => Needs::Description,
        };
        let tags = repository.tags.get(&workspace.tag_pattern).cloned();
        let want =
            wants.entry(workspace.source()).or_insert(Want { source: workspace.source(), tags, ..Want::default() });
        want.watchers.push(workspace.watcher(needs));
    }
    let wants = wants.into_values().chain(pulls::plans::wants(db, &repository, &followers).await?).collect();
    let (outlines, mut opened) = (outlines::wanted(db, id).await?, repositories::open(app, db, id).await?);
    if let Some(connection) = opened.connection {
        match grant::for_git(app, connection).await {
            Ok(credential) => opened.credential = credential,
            Err(trouble) => {
                return super::conclude(app, &job, lease, Err(&trouble.message)).await.and(Err(Error::LeaseLost));
            }
        }
    }
    Ok(CheckoutJob {
        repository: id,
        url: opened.url,
        credential: opened.credential,
        wants,
        outlines,
        policies: crate::policies::follow::wanted(db, id).await?,
        modules: crate::registry::follow::wanted(db, id).await?,
        outbound: app.settings.outbound.clone(),
        allow_local: app.settings.allow_local_repos,
        limits: app.settings.limits,
    })
}
