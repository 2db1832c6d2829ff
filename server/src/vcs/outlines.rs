//! The branches and directories of a repository, from which a new workspace is picked. A checkout finds them.

use std::collections::BTreeMap;
use std::time::Duration;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};
use terrace_model::checkout::Outline;
use terrace_model::git;
use terrace_model::id::{OutlineId, RepositoryId};
use tokio::time::Instant;

use self::entity::{Column, Entity, Model};
use super::picker::{self, Picker};
use crate::jobs::{self, Job};
use crate::platform::Json;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, now};
use crate::{App, Result, repositories};

const FRESH_FOR: Duration = Duration::from_secs(20);
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{OutlineId, RepositoryId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "vcs_outlines")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: OutlineId,
        pub repository_id: RepositoryId,
        pub branch: String,
        pub outline: Option<crate::platform::Json<terrace_model::checkout::Outline>>,
        /// Or answered.
        pub asked_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

/// `None` if no worker has answered yet. Asking again goes on waiting for the same answer.
pub async fn of(app: &App, picker: &Picker, identifier: &str, branch: &str) -> Result<Option<Outline>> {
    let (branch, hosted) = (git::branch(branch)?, picker::look_up(app, picker.connection.clone(), identifier).await?);
    let mut news = app.db.bus.subscribe(Topic::Organization(picker.connection.organization_id));
    let tx = app.db.begin().await?;
    let repository_id = repositories::find_or_create_hosted(app, &tx, &hosted).await?;
    let id = OutlineId::derived(repository_id, &branch);
    let known = Entity::find_by_id(id).one(tx.db()).await?;
    if known.is_none_or(|known| known.asked_at < now() - FRESH_FOR) {
        jobs::request_checkout(&tx, repository_id).await?;
        tx.put(&[Model { id, repository_id, branch, outline: None, asked_at: now() }]).await?;
    }
    tx.commit().await?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        let outline = Entity::find_by_id(id).one(app.db.reader()).await?.and_then(|row| row.outline);
        if outline.is_some() || Instant::now() > deadline {
            return Ok(outline.map(|outline| outline.0));
        }
        news.wait(Duration::from_secs(1)).await;
    }
}

pub(super) async fn wanted(db: &impl ConnectionTrait, repository: RepositoryId) -> Result<BTreeMap<OutlineId, String>> {
    Ok(unanswered(repository).all(db).await?.into_iter().map(|row| (row.id, row.branch)).collect())
}

pub(super) async fn answer(
    tx: &Tx,
    job: &Job,
    repository: RepositoryId,
    found: Result<&BTreeMap<OutlineId, Outline>, &str>,
) -> Result<()> {
    for row in unanswered(repository).all(tx.db()).await? {
        let outline = match found {
            Ok(found) => found.get(&row.id).cloned(),
            Err(problem) => Some(Outline { problem: Some(problem.to_owned()), ..Outline::default() }),
        };
        if let Some(outline) = outline {
            tx.save(&Model { outline: Some(Json(outline)), asked_at: now(), ..row }).await?;
            tx.notify(Topic::Organization(job.organization_id));
        }
    }
    Ok(())
}

pub(super) async fn any_of(tx: &Tx, repository: RepositoryId) -> Result<bool> {
    Ok(Entity::find().filter(Column::RepositoryId.eq(repository)).one(tx.db()).await?.is_some())
}

fn unanswered(repository: RepositoryId) -> Select<Entity> {
    Entity::find().filter(Column::RepositoryId.eq(repository)).filter(Column::Outline.is_null())
}
