//! Looks at each repository once in every poll interval, and forgets those that nothing follows.

use std::time::Duration;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use terrace_model::forge::PullState;
use terrace_model::id::RepositoryId;

use super::errands::{self, Kind};
use super::{decisions, deliveries, outlines, pulls};
use crate::platform::db::{Tx, now};
use crate::repositories::entity::{Column, Entity};
use crate::repositories::{self, Repository};
use crate::{App, Result, jobs};

const DAY: Duration = Duration::from_secs(24 * 3600);

pub async fn request_due(app: &App) -> Result<()> {
    let due = || Entity::find().filter(Column::PolledAt.lte(now() - app.settings.git_poll));
    for repository in due().order_by_asc(Column::PolledAt).limit(500).all(app.db.reader()).await? {
        let tx = app.db.begin().await?;
        // Another server may have got here first.
        if let Some(repository) = tx.lock_all(due().filter(Column::Id.eq(repository.id))).await?.pop() {
            poll(app, &tx, repository).await?;
            tx.commit().await?;
        }
    }
    Ok(())
}

async fn poll(app: &App, tx: &Tx, repository: Repository) -> Result<()> {
    let id = repository.id;
    let is_followed = repositories::is_followed(tx.db(), id).await?;
    let has_stale_hook = !is_followed && repository.hook_id.is_some();
    if !is_followed && !has_stale_hook && !has_wanted_checkout(tx, id).await? && !outlines::any_of(tx, id).await? {
        return repositories::remove(tx, vec![id]).await;
    }
    // The API has a rate limit and git has none to speak of, so the API is asked less, and least while webhooks come.
    let polls = if repository.heard_at.is_some_and(|at| at > now() - DAY) { 20 } else { 4 };
    let is_due = repository.connection_id.is_some() && repository.surveyed_at <= now() - app.settings.git_poll * polls;
    let surveys = has_stale_hook || is_followed && is_due;
    tx.save(&Repository {
        polled_at: now(),
        surveyed_at: if surveys { now() } else { repository.surveyed_at },
        ..repository
    })
    .await?;
    if is_followed {
        jobs::request_checkout(tx, id).await?;
    }
    // One that is under way counts, or a slow service would be asked without a pause.
    if surveys && !errands::is_under_way(tx, id, Kind::Survey, 0).await? {
        errands::request(tx, id, Kind::Survey, 0).await?;
    }
    Ok(())
}

/// One that nobody has and nobody awaits may be for a pool that has no agents, and would wait for ever.
async fn has_wanted_checkout(tx: &Tx, repository: RepositoryId) -> Result<bool> {
    let is_awaited = Expr::cust("EXISTS (SELECT 1 FROM configurations WHERE checkout_job_id = jobs.id)");
    let is_wanted = Condition::any().add(jobs::Column::LeaseId.is_not_null()).add(is_awaited);
    let own = jobs::Entity::find().filter(jobs::Column::RepositoryId.eq(repository));
    Ok(own.filter(is_wanted).one(tx.db()).await?.is_some())
}

pub async fn forget_old(app: &App) -> Result<()> {
    let (tx, month_ago) = (app.db.begin().await?, now() - 30 * DAY);
    let ended = pulls::entity::Entity::delete_many().filter(pulls::entity::Column::State.ne(PullState::Open));
    ended.filter(pulls::entity::Column::UpdatedAt.lt(now() - 365 * DAY)).exec(tx.db()).await?;
    deliveries::entity::Entity::delete_many()
        .filter(deliveries::entity::Column::ReceivedAt.lt(month_ago))
        .exec(tx.db())
        .await?;
    decisions::entity::Entity::delete_many().filter(decisions::entity::Column::At.lt(month_ago)).exec(tx.db()).await?;
    outlines::entity::Entity::delete_many()
        .filter(outlines::entity::Column::AskedAt.lt(now() - DAY / 24))
        .exec(tx.db())
        .await?;
    tx.commit().await
}
