//! The server's side of a checkout job: what to ask for, and what follows from the answer.

mod ask;
mod pushes;

pub use ask::start;
pub use pushes::stop_awaiting_others;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use terrace_model::checkout::{CheckedOut, Found};
use terrace_model::git::Commit;
use terrace_model::id::LeaseId;
use terrace_model::wire::Report;

use super::connections::{self, Connection};
use super::errands::{self, Kind};
use super::{outlines, pulls};
use crate::configurations::{self, Configuration};
use crate::jobs::{self, Job};
use crate::platform::Json;
use crate::platform::blobs::{self, Slot};
use crate::repositories::{self, Repository};
use crate::{App, Error, Result};

/// A checkout that has reported.
pub(super) struct Ended<'a> {
    pub app: &'a App,
    pub job: &'a Job,
    pub lease: LeaseId,
    pub repository: Repository,
    connection: Option<Connection>,
}

pub fn archive(lease: LeaseId, tip: usize) -> Slot {
    Slot::new(lease, format!("tip_{tip}"))
}

/// Tells each workspace and pull request what was found, or why nothing was, and then removes the job. Safe to repeat.
pub async fn conclude(app: &App, job: &Job, lease: LeaseId, outcome: Result<&CheckedOut, &str>) -> Result<()> {
    let ended = Ended::of(app, job, lease).await?;
    let (id, tips) = (ended.repository.id, outcome.map(|answer| answer.tips.as_slice()));
    let had_news = pushes::tell(&ended, tips).await?;
    for (index, tip) in tips.unwrap_or_default().iter().enumerate() {
        pulls::plans::settle(&ended, index, tip).await?;
    }
    crate::policies::follow::accept(app, id, outcome.map(|answer| &answer.policies)).await?;
    let (modules, archives) = (outcome.map(|answer| &answer.modules), |index| archive(lease, index));
    Box::pin(crate::registry::follow::accept(app, id, modules, archives)).await?;
    let tx = app.db.begin().await?;
    let repository = repositories::lock(&tx, id).await?;
    jobs::lock_leased(&tx, lease).await?.remove(&tx).await?;
    blobs::release(&tx, lease).await?;
    outlines::answer(&tx, job, id, outcome.map(|answer| &answer.outlines)).await?;
    if let Ok(tips) = tips {
        let tags = Json(tips.iter().filter_map(|tip| Some((tip.source.tags.clone(), tip.tags.clone()?))).collect());
        if tags != repository.tags {
            tx.save(&Repository { tags, ..repository }).await?;
        }
    } else if had_news && ended.connection.is_some() {
        // The API tells a rename from a revoked token.
        errands::request(&tx, id, Kind::Survey, 0).await?;
    }
    tx.commit().await
}

/// At GitHub and GitLab, a refresh ends the token that a checkout is using.
pub async fn deserves_another_try(app: &App, job: &Job, lease: LeaseId, report: &Report) -> Result<bool> {
    let has_failed = match report {
        Report::CheckedOut(answer) => answer.tips.iter().any(|tip| matches!(tip.found, Found::Unusable(_))),
        _ => true,
    };
    let has_new_token = |connection: Connection| connection.granted_at > job.started_at;
    Ok(has_failed
        && job.losses < jobs::RETRIES
        && Ended::of(app, job, lease).await?.connection.is_some_and(has_new_token))
}

impl<'a> Ended<'a> {
    async fn of(app: &'a App, job: &'a Job, lease: LeaseId) -> Result<Self> {
        let repository = repositories::find(app.db.reader(), job.repository_id.ok_or(Error::NotFound)?).await?;
        let connection = match repository.connection_id {
            Some(id) => Some(connections::find(app.db.reader(), id).await?),
            None => None,
        };
        Ok(Self { app, job, lease, repository, connection })
    }

    /// With the address of its page.
    pub fn linked(&self, commit: &Commit) -> Commit {
        let page = |at: &Connection| {
            format!("{}/{}/{}", at.page_of(&self.repository.name), at.service.forge().dialect().commit_path, commit.sha)
        };
        Commit { url: self.connection.as_ref().map(page), ..commit.clone() }
    }
}

async fn awaited(db: &impl ConnectionTrait, job: &Job) -> Result<Vec<Configuration>> {
    use configurations::entity::{Column, Entity};
    Ok(Entity::find().filter(Column::CheckoutJobId.eq(job.id)).all(db).await?)
}
