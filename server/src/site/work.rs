//! The workers, their tokens, and the jobs of every organization.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use serde_json::json;
use terrace_model::id::{RunId, TokenId};
use terrace_model::secret::Secret;
use terrace_model::text_enum;
use terrace_model::wire::JobKind;

use crate::access::Permit;
use crate::access::actions::{AdministerSite, CreateWorkerToken, RevokeWorkerToken};
use crate::accounts::token::{self, Token, TokenKind};
use crate::platform::paging::{Page, PageRequest};
use crate::workers::presence;
pub use crate::workers::presence::Worker;
use crate::{App, Result, audit, jobs, organizations, workspaces};

text_enum! {
    #[schemars(rename = "JobState")]
    pub enum State { Waiting, Running, Lost }
}

pub struct Job {
    pub id: i64,
    pub kind: JobKind,
    pub state: State,
    pub organization: String,
    pub workspace: Option<String>,
    pub run: Option<RunId>,
    pub worker: Option<String>,
    pub pool: Option<terrace_model::id::PoolId>,
    pub started_at: Option<chrono::DateTime<chrono::Utc>>,
}

/// The hundred shared ones that were seen last.
pub async fn workers(app: &App, _: &Permit<AdministerSite>) -> Result<Vec<Worker>> {
    let newest = presence::in_pool(None).order_by_desc(presence::entity::Column::SeenAt);
    Ok(newest.limit(100).all(app.db.reader()).await?)
}

/// Those that have a worker, and then the rest by priority.
pub async fn queue(app: &App, _: &Permit<AdministerSite>, page: PageRequest) -> Result<Page<Job>> {
    let ordered =
        jobs::Entity::find().order_by_asc(jobs::Column::LeaseId.is_null()).order_by_asc(jobs::Column::Priority);
    let (db, page) = (app.db.reader(), page.fetch(app.db.reader(), ordered.order_by_asc(jobs::Column::Id)).await?);
    let each = || page.items.iter();
    let (owners, places, workers) = tokio::try_join!(
        organizations::entity::Entity::find()
            .filter(organizations::entity::Column::Id.is_in(each().map(|job| job.organization_id)))
            .all(db),
        workspaces::entity::Entity::find()
            .filter(workspaces::entity::Column::Id.is_in(each().filter_map(|job| job.workspace_id)))
            .all(db),
        presence::entity::Entity::find()
            .filter(presence::entity::Column::Id.is_in(each().filter_map(|job| job.worker_id)))
            .all(db),
    )?;
    Ok(page.map(|job| Job {
        state: job.lease_id.map_or(State::Waiting, |_| if job.is_lost() { State::Lost } else { State::Running }),
        organization: owners
            .iter()
            .find(|one| one.id == job.organization_id)
            .map(|one| one.name.clone())
            .unwrap_or_default(),
        workspace: places.iter().find(|one| Some(one.id) == job.workspace_id).map(|one| one.name.clone()),
        worker: workers.iter().find(|one| Some(one.id) == job.worker_id).map(|one| one.name.clone()),
        id: job.id,
        pool: job.pool_id,
        kind: job.kind,
        run: job.run_id,
        started_at: job.started_at,
    }))
}

fn worker_tokens() -> Select<token::Entity> {
    token::Entity::find().filter(token::Column::Kind.eq(TokenKind::Worker)).filter(token::Column::PoolId.is_null())
}

pub async fn tokens(app: &App, _: &Permit<AdministerSite>) -> Result<Vec<Token>> {
    Ok(worker_tokens().order_by_desc(token::Column::CreatedAt).all(app.db.reader()).await?)
}

pub async fn create_token(app: &App, permit: Permit<CreateWorkerToken>) -> Result<(Token, Secret)> {
    let (token, secret) = Token::generate(TokenKind::Worker, None);
    let (token, tx) = (Token { creator_id: permit.actor().user_id(), ..token }, app.db.begin().await?);
    tx.insert(&token).await?;
    audit::record(&tx, &permit, json!({"token": token.id})).await?;
    tx.commit().await.map(|()| (token, secret))
}

pub async fn revoke_token(app: &App, permit: Permit<RevokeWorkerToken>, id: TokenId) -> Result<()> {
    let tx = app.db.begin().await?;
    tx.lock(worker_tokens().filter(token::Column::Id.eq(id))).await?;
    token::Entity::delete_by_id(id).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"token": id})).await?;
    tx.commit().await
}
