//! The outbox for calls to a service. An errand says what to look at, never what to send, so each try sends the
//! present truth, and nothing can arrive out of order. One server at a time has it.

use std::time::Duration;

pub use entity::Model as Errand;
use futures_util::StreamExt;
use sea_orm::sea_query::{Expr, LockBehavior, LockType, OnConflict};
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, IntoActiveModel, QueryFilter, QueryOrder, QuerySelect, Select,
};
use terrace_model::id::{ConnectionId, RepositoryId};

use self::entity::{Column, Entity};
use super::client::Client;
use super::trouble::{self, Outcome, Trouble};
use super::{pulls, survey};
use crate::background::report;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, now};
use crate::{App, Error, Result, jobs, repositories};

const AT_ONCE: usize = 16;
const LONGEST_PAUSE: Duration = Duration::from_secs(900);
/// Many that are refused for good must not use up the rate limit.
const LONGEST_PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(24 * 3600);

terrace_model::text_enum! {
    #[schemars(rename = "ErrandKind")]
    pub enum Kind { Survey, Read, Report }
}

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "vcs_errands")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub repository_id: terrace_model::id::RepositoryId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub kind: super::Kind,
        /// A pull request's, or zero.
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i64,
        /// Rises with each request, so that one that comes during a try is not lost.
        pub version: i64,
        pub due_at: DateTimeUtc,
        pub leased_until: DateTimeUtc,
        pub attempts: i32,
        pub problem: Option<String>,
    }

    crate::plain_entity!();
}

impl std::fmt::Display for Errand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.kind {
            Kind::Survey => write!(f, "Looking at the repository failed. "),
            Kind::Read => write!(f, "Reading pull request {} failed. ", self.number),
            Kind::Report => write!(f, "Reporting to pull request {} failed. ", self.number),
        }?;
        f.write_str(self.problem.as_deref().unwrap_or_default())
    }
}

impl Errand {
    fn row(&self) -> Select<Entity> {
        Entity::find_by_id((self.repository_id, self.kind, self.number))
    }
}

pub(crate) async fn request(tx: &Tx, repository: RepositoryId, kind: Kind, number: i64) -> Result<()> {
    request_in(tx, repository, kind, number, Duration::ZERO).await
}

pub(super) async fn is_under_way(tx: &Tx, repository: RepositoryId, kind: Kind, number: i64) -> Result<bool> {
    let held = Entity::find_by_id((repository, kind, number)).filter(Column::LeasedUntil.gt(now()));
    Ok(held.one(tx.db()).await?.is_some())
}

/// In a transaction of its own, which holds no other lock.
pub(super) async fn request_alone(app: &App, repository: RepositoryId, kind: Kind, number: i64) -> Result<()> {
    let tx = app.db.begin().await?;
    request(&tx, repository, kind, number).await?;
    tx.commit().await
}

pub(super) async fn request_in(
    tx: &Tx,
    repository_id: RepositoryId,
    kind: Kind,
    number: i64,
    delay: Duration,
) -> Result<()> {
    let (due_at, leased_until) = (now() + delay, Default::default());
    let new = Errand { repository_id, kind, number, version: 0, due_at, leased_until, attempts: 0, problem: None };
    let mut again = OnConflict::columns([Column::RepositoryId, Column::Kind, Column::Number]);
    again.update_column(Column::DueAt).value(Column::Version, Expr::cust("vcs_errands.version + 1"));
    Entity::insert(new.into_active_model()).on_conflict(again).exec_without_returning(tx.db()).await?;
    tx.notify(Topic::Errands);
    Ok(())
}

/// Once a connection works again. Its repositories are fetched too.
pub(super) async fn retry_all(app: &App, connection: ConnectionId) -> Result<()> {
    let (tx, hurry) = (app.db.begin().await?, Entity::update_many().col_expr(Column::DueAt, Expr::value(now())));
    // A try that is under way began with the connection as it was.
    let hurry = hurry.col_expr(Column::Version, Expr::cust("version + 1"));
    for repository in
        repositories::through(connection).order_by_asc(repositories::entity::Column::Id).all(tx.db()).await?
    {
        jobs::request_checkout(&tx, repository.id).await?;
    }
    hurry.filter(Column::RepositoryId.in_subquery(repositories::ids_through(connection))).exec(tx.db()).await?;
    tx.notify(Topic::Errands);
    tx.commit().await
}

pub(super) async fn setbacks(app: &App, connection: ConnectionId) -> Result<Vec<Errand>> {
    Ok(failed()
        .filter(Column::RepositoryId.in_subquery(repositories::ids_through(connection)))
        .all(app.db.reader())
        .await?)
}

pub(super) async fn setbacks_of(
    db: &impl ConnectionTrait,
    repository: RepositoryId,
    number: i64,
) -> Result<Vec<Errand>> {
    Ok(failed().filter(Column::RepositoryId.eq(repository)).filter(Column::Number.eq(number)).all(db).await?)
}

fn failed() -> Select<Entity> {
    Entity::find().filter(Column::Problem.is_not_null()).order_by_asc(Column::Number).limit(200)
}

pub(crate) async fn run(app: &App) {
    let mut arrivals = app.db.bus.subscribe(Topic::Errands);
    let taken = async_stream::stream! {
        loop {
            match take(app).await {
                Ok(Some(errand)) => yield errand,
                idle => {
                    report("taking an errand", idle.map(drop));
                    arrivals.wait(Duration::from_secs(1)).await;
                }
            }
        }
    };
    taken
        .for_each_concurrent(AT_ONCE, |errand| async move { report("running an errand", attend(app, errand).await) })
        .await;
}

async fn take(app: &App) -> Result<Option<Errand>> {
    let due = || {
        Entity::find()
            .filter(Column::DueAt.lte(now()))
            .filter(Column::LeasedUntil.lte(now()))
            .order_by_asc(Column::DueAt)
    };
    if due().one(app.db.reader()).await?.is_none() {
        return Ok(None);
    }
    let tx = app.db.begin().await?;
    let Some(errand) = due().lock_with_behavior(LockType::Update, LockBehavior::SkipLocked).one(tx.db()).await? else {
        return Ok(None);
    };
    tx.save(&Errand { leased_until: now() + app.settings.lease, ..errand.clone() }).await?;
    tx.commit().await.map(|()| Some(errand))
}

async fn attend(app: &App, errand: Errand) -> Result<()> {
    let outcome = tokio::select! {
        outcome = perform(app, &errand) => outcome,
        lost = keep_lease(app, &errand) => return lost,
    };
    let may_be_renamed = |trouble: &Trouble| matches!(trouble.kind, trouble::Kind::Missing | trouble::Kind::Moved);
    if errand.kind != Kind::Survey && outcome.as_ref().is_err_and(may_be_renamed) {
        request_alone(app, errand.repository_id, Kind::Survey, 0).await?;
    }
    let tx = app.db.begin().await?;
    let Some(row) = tx.lock_all(errand.row()).await?.pop() else { return Ok(()) };
    let (is_asked_again, row) = (row.version != errand.version, Errand { leased_until: Default::default(), ..row });
    match outcome {
        Ok(()) if is_asked_again => tx.save(&Errand { attempts: 0, problem: None, ..row }).await?,
        Ok(()) => _ = Entity::delete(row.into_active_model()).exec(tx.db()).await?,
        Err(trouble) => {
            let longest = if trouble.is_lasting() { LONGEST_PAUSE_AFTER_REFUSAL } else { LONGEST_PAUSE };
            let due_at = match trouble.kind {
                // While a limit lasts, the client refuses the next try without a call.
                _ if is_asked_again => row.due_at,
                trouble::Kind::Limited(until) => until,
                _ => now() + Duration::from_secs(1 << row.attempts.min(20)).min(longest),
            };
            tx.save(&Errand { due_at, attempts: row.attempts + 1, problem: Some(trouble.message), ..row }).await?;
        }
    }
    tx.notify(Topic::Errands);
    tx.commit().await
}

/// Returns only if the errand is no longer held.
async fn keep_lease(app: &App, errand: &Errand) -> Result<()> {
    loop {
        tokio::time::sleep(app.settings.lease / 3).await;
        let tx = app.db.begin().await?;
        let Some(row) = tx.lock_all(errand.row()).await?.pop() else { return Ok(()) };
        tx.save(&Errand { leased_until: now() + app.settings.lease, ..row }).await?;
        tx.commit().await?;
    }
}

async fn perform(app: &App, errand: &Errand) -> Outcome<()> {
    let repository = repositories::find(app.db.reader(), errand.repository_id).await?;
    let client = Client::of(app, repository.connection_id.ok_or(Error::NotFound)?).await?;
    match errand.kind {
        Kind::Survey => survey::perform(&client, repository).await,
        Kind::Read => pulls::track::read(&client, &repository, errand.number).await,
        Kind::Report => pulls::tell::report(&client, &repository, errand.number).await,
    }
}
