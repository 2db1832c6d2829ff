//! The webhooks that a connection has received.

pub(crate) mod api;
pub(crate) mod entity;
mod explain;

pub use entity::Model as Delivery;
pub use explain::{Explained, Outcome, explain};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde_json::json;
use sha2::{Digest, Sha256};
use terrace_model::forge::{Change, Forge, Notice, Pull};
use terrace_model::git;
use terrace_model::id::{DeliveryId, RepositoryId, UserId};
use terrace_model::names::plain;

use self::entity::{Column, Entity};
use super::connections::{self, Connection};
use super::errands::{self, Kind};
use super::{decisions, pulls};
use crate::access::Permit;
use crate::access::actions::{InspectConnection, ReadDelivery, Redeliver};
use crate::platform::Json;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, now};
use crate::platform::paging::{Page, PageRequest};
use crate::repositories::{self, Repository};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit, jobs};

const KEPT_BYTES: usize = 64 * 1024;

/// A webhook whose signature is right.
pub(super) struct Received {
    event: String,
    key: String,
    notice: Notice,
    payload: Vec<u8>,
}

impl Received {
    pub fn read(forge: &dyn Forge, event: &str, key: Option<String>, body: &[u8]) -> Result<Self> {
        let payload = serde_json::from_slice(body);
        let payload = payload.map_err(|cause| Error::Malformed(format!("The body is not JSON: {cause}.")))?;
        Ok(Self {
            event: plain(event),
            key: key.map_or_else(|| hex::encode(Sha256::digest(body)), |key| plain(&key)),
            notice: forge.notice(event, &payload),
            payload: body[..body.len().min(KEPT_BYTES)].to_vec(),
        })
    }
}

/// Stores it with what follows from it, unless it is a repeat. None of this grows with the number of workspaces.
pub(super) async fn accept(app: &App, connection: &Connection, received: Received) -> Result<()> {
    let (Received { event, key, notice, payload }, tx) = (received, app.db.begin().await?);
    let (repository, first) = (lock_repository(&tx, connection, &notice).await?, notice.changes.first());
    let delivery = Delivery {
        id: DeliveryId::generate(),
        connection_id: connection.id,
        key,
        repository_id: repository.as_ref().map(|repository| repository.id),
        event,
        subject: first.map(Change::subject).unwrap_or_default(),
        pushed: first
            .filter(|change| matches!(change, Change::Push { .. }))
            .and_then(Change::sha)
            .map(|sha| git::abbreviated(sha).to_owned()),
        notice: Json(notice),
        sealed_payload: app.keys.seal(&payload)?,
        received_at: now(),
        redelivered_at: None,
    };
    if tx.insert_if_new(&delivery).await?
        && let Some(repository) = repository
    {
        tx.save(&Repository { heard_at: Some(now()), ..repository.clone() }).await?;
        act(&tx, &repository, &delivery.notice).await?;
    }
    tx.notify(Topic::Organization(connection.organization_id));
    tx.commit().await
}

async fn lock_repository(tx: &Tx, connection: &Connection, notice: &Notice) -> Result<Option<Repository>> {
    let meant =
        repositories::through(connection.id).filter(repositories::entity::Column::ExternalId.eq(&notice.repository.id));
    Ok(tx.lock_all(meant).await?.pop())
}

async fn act(tx: &Tx, repository: &Repository, notice: &Notice) -> Result<()> {
    if notice.changes.iter().any(|change| matches!(change, Change::Push { .. })) {
        jobs::request_checkout(tx, repository.id).await?;
    }
    if notice.repository.name != repository.name {
        errands::request(tx, repository.id, Kind::Survey, 0).await?;
    }
    for change in &notice.changes {
        if let Change::Pull { pull, .. } = change
            && pull.number > 0
        {
            errands::request(tx, repository.id, Kind::Read, pull.number).await?;
        }
    }
    Ok(())
}

/// Handles it again, with today's settings. What did not run, and a pull request's failed plans, get another chance.
pub async fn redeliver(app: &App, permit: Permit<Redeliver>) -> Result<()> {
    let tx = app.db.begin().await?;
    let delivery = Entity::find_by_id(permit.target()).require(tx.db()).await?;
    let id =
        delivery.repository_id.ok_or_else(|| Error::conflict("No workspace follows this delivery's repository."))?;
    let followers = tx.lock_all(repositories::followers(id)).await?;
    let repository = repositories::lock(&tx, id).await?;
    for change in &delivery.notice.changes {
        match change {
            Change::Push { sha: Some(sha), .. } => rewind(&tx, &followers, change, sha).await?,
            Change::Pull { pull, .. } => pulls::track::judge_again(&tx, id, pull.number).await?,
            Change::Push { .. } | Change::Comment { .. } => {}
        }
    }
    act(&tx, &repository, &delivery.notice).await?;
    audit::record(&tx, &permit, json!({"repository": repository.name, "delivery": delivery.title()})).await?;
    tx.save(&Delivery { redelivered_at: Some(now()), ..delivery }).await?;
    tx.commit().await
}

/// Makes the commit new again to the workspaces that are at it and passed it over.
async fn rewind(tx: &Tx, followers: &[Workspace], change: &Change, sha: &str) -> Result<()> {
    for workspace in followers.iter().filter(|workspace| workspace.last_commit.as_deref() == Some(sha)) {
        let key = (workspace.id, change.subject(), git::abbreviated(sha).to_owned());
        let decision = decisions::entity::Entity::find_by_id(key).one(tx.db()).await?;
        if let Some(since) = decision.filter(|decision| decision.run_id.is_none()).and_then(|decision| decision.since) {
            tx.save(&Workspace { last_commit: Some(since), ..workspace.clone() }).await?;
            workspaces::announce(tx, workspace);
        }
    }
    Ok(())
}

/// Newest first.
pub async fn list(app: &App, permit: &Permit<InspectConnection>, page: PageRequest) -> Result<Page<Delivery>> {
    let own = Entity::find().filter(Column::ConnectionId.eq(permit.target()));
    page.fetch(app.db.reader(), own.order_by_desc(Column::ReceivedAt)).await
}

/// With the start of its body.
pub async fn read(app: &App, permit: &Permit<ReadDelivery>) -> Result<(Delivery, String)> {
    let delivery = Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    let payload = String::from_utf8_lossy(&app.keys.open(&delivery.sealed_payload)?).into_owned();
    Ok((delivery, payload))
}

/// The pull request as the newest of its recent webhooks has it.
pub(super) async fn last_word(
    db: &impl ConnectionTrait,
    repository: RepositoryId,
    number: i64,
) -> Result<Option<Pull>> {
    let about =
        Column::Subject.eq(Change::Pull { action: String::new(), pull: Pull { number, ..Pull::default() } }.subject());
    let recent =
        Entity::find().filter(Column::RepositoryId.eq(repository)).filter(about).order_by_desc(Column::ReceivedAt);
    let changes = recent.limit(10).all(db).await?.into_iter().rev().flat_map(|delivery| delivery.notice.0.changes);
    let pulls = changes.filter_map(|change| if let Change::Pull { pull, .. } = change { Some(pull) } else { None });
    Ok(pulls.max_by_key(|pull| pull.updated_at))
}

/// The people whose linked accounts pushed any of the commits.
pub(crate) async fn pushers(
    db: &impl ConnectionTrait,
    repository: RepositoryId,
    commits: &[String],
) -> Result<Vec<UserId>> {
    let pushes = pushes(db, repository, commits).await?;
    let Some(push) = pushes.first() else { return Ok(Vec::new()) };
    connections::linked_users(db, push.connection_id, pushes.iter().map(|push| &push.notice.sender_id)).await
}

pub(crate) async fn pushes(
    db: &impl ConnectionTrait,
    repository: RepositoryId,
    commits: &[String],
) -> Result<Vec<Delivery>> {
    Ok(Entity::find().filter(Column::RepositoryId.eq(repository)).filter(Column::Pushed.is_in(commits)).all(db).await?)
}
