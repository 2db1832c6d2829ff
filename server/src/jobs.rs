//! The job queue. A job commits with the change that causes it, and its row lasts until its worker reports.

pub use entity::{Column, Entity, Model as Job};
use sea_orm::ActiveValue::NotSet;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, IntoActiveModel, QueryFilter, Select};
use terrace_model::id::{LeaseId, OrganizationId, PoolId, RepositoryId, RunId, WorkerId, WorkspaceId};
use terrace_model::lifecycle::Phase;
use terrace_model::wire::JobKind;

use crate::platform::bus::Topic;
use crate::platform::db::{Tx, now};
use crate::workspaces::Workspace;
use crate::{Error, Result, repositories};

/// How often a lost plan or checkout is tried again. An apply that has started never is.
pub const RETRIES: i32 = 2;
pub const ASSESSMENT_PRIORITY: i32 = 3;

terrace_model::text_enum! {
    /// An apply's engine locks before it changes anything, and unlocks only after its last save went through.
    pub enum EngineLock {
        NotTaken,
        Taken,
        Released,
        /// The job came from a backup, which may lack saves that the engine knows went through.
        Unknown,
    }
}

pub mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::*;
    use terrace_model::wire::JobKind;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "jobs")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub kind: JobKind,
        /// Lower goes first.
        pub priority: i32,
        pub organization_id: OrganizationId,
        pub workspace_id: Option<WorkspaceId>,
        pub run_id: Option<RunId>,
        pub repository_id: Option<RepositoryId>,
        /// Without one, it is for the shared workers.
        pub pool_id: Option<PoolId>,
        pub queued_at: DateTimeUtc,
        pub needs_sandbox: bool,
        pub pinned_worker_id: Option<WorkerId>,
        pub lease_id: Option<LeaseId>,
        pub worker_id: Option<WorkerId>,
        /// Cleared, with the lease kept, when an apply is lost: its worker may still deliver.
        pub lease_expires_at: Option<DateTimeUtc>,
        pub started_at: Option<DateTimeUtc>,
        pub token_digest: Option<String>,
        pub losses: i32,
        pub killed: bool,
        pub engine_lock: super::EngineLock,
    }

    crate::plain_entity!();
}

/// Where a job may run. A plan holds absolute paths, which only a sandbox makes the same everywhere.
pub struct Placement {
    pub pool: Option<PoolId>,
    pub needs_sandbox: bool,
    pub worker: Option<WorkerId>,
}

impl Job {
    fn new(kind: JobKind, organization_id: OrganizationId) -> Self {
        Self {
            id: 0,
            kind,
            priority: 0,
            organization_id,
            workspace_id: None,
            run_id: None,
            repository_id: None,
            pool_id: None,
            queued_at: now(),
            needs_sandbox: false,
            pinned_worker_id: None,
            lease_id: None,
            worker_id: None,
            lease_expires_at: None,
            started_at: None,
            token_digest: None,
            losses: 0,
            killed: false,
            engine_lock: EngineLock::NotTaken,
        }
    }

    pub fn run(&self) -> Option<(WorkspaceId, RunId, Phase)> {
        let phase = if self.kind == JobKind::Apply { Phase::Apply } else { Phase::Plan };
        Some((self.workspace_id?, self.run_id?, phase))
    }

    pub fn is_lost(&self) -> bool {
        self.lease_id.is_some() && self.lease_expires_at.is_none()
    }

    /// Offers the job to workers again, in its old place.
    pub async fn requeue(self, tx: &Tx) -> Result<()> {
        tx.notify(Topic::Jobs);
        let (lease_id, worker_id, lease_expires_at, started_at, token_digest) = Default::default();
        tx.save(&Self { lease_id, worker_id, lease_expires_at, started_at, token_digest, queued_at: now(), ..self })
            .await
    }

    pub async fn remove(&self, tx: &Tx) -> Result<()> {
        Entity::delete_by_id(self.id).exec(tx.db()).await?;
        // The repository's next checkout, or a job that a limit holds back, may be waiting for this one.
        tx.notify(Topic::Jobs);
        Ok(())
    }

    async fn enqueue(self, tx: &Tx) -> Result<i64> {
        tx.notify(Topic::Jobs);
        let row = entity::ActiveModel { id: NotSet, ..self.into_active_model() };
        Ok(Entity::insert(row).exec(tx.db()).await?.last_insert_id)
    }
}

/// Applies go first, then plans, then plans that can never be applied, then assessments.
pub async fn enqueue_run(
    tx: &Tx,
    workspace: &Workspace,
    run: &crate::runs::Run,
    phase: Phase,
    placement: Placement,
) -> Result<()> {
    let (kind, priority) = match phase {
        Phase::Apply => (JobKind::Apply, 0),
        Phase::Plan if run.is_assessment() => (JobKind::Plan, ASSESSMENT_PRIORITY),
        Phase::Plan => (JobKind::Plan, if run.plan_only { 2 } else { 1 }),
    };
    let job = Job {
        priority,
        workspace_id: Some(workspace.id),
        run_id: Some(run.id),
        pool_id: placement.pool,
        needs_sandbox: placement.needs_sandbox,
        pinned_worker_id: placement.worker,
        ..Job::new(kind, workspace.organization_id)
    };
    job.enqueue(tx).await.map(drop)
}

/// The id of a checkout that has not yet looked at the repository, and so will see its present tip.
pub async fn request_checkout(tx: &Tx, repository: RepositoryId) -> Result<i64> {
    let row = repositories::lock(tx, repository).await?;
    tx.save(&repositories::entity::Model { polled_at: now(), ..row.clone() }).await?;
    let waiting = Entity::find().filter(Column::RepositoryId.eq(repository)).filter(Column::StartedAt.is_null());
    match waiting.one(tx.db()).await? {
        Some(job) => Ok(job.id),
        None => {
            let (repository_id, pool_id) = (Some(repository), repositories::pool_of(tx.db(), &row).await?);
            Job { repository_id, pool_id, ..Job::new(JobKind::Checkout, row.organization_id) }.enqueue(tx).await
        }
    }
}

/// Offers the waiting jobs that match to another pool. One that needs the worker that planned it stays.
pub async fn redirect(tx: &Tx, which: Expr, pool: Option<PoolId>) -> Result<()> {
    let moving = Entity::update_many().col_expr(Column::PoolId, Expr::value(pool)).filter(which);
    let waiting = moving.filter(Column::LeaseId.is_null()).filter(Column::PinnedWorkerId.is_null());
    if waiting.exec(tx.db()).await?.rows_affected > 0 {
        tx.notify(Topic::Jobs);
    }
    Ok(())
}

/// Those that have a worker, and are not lost.
pub fn running() -> Select<Entity> {
    Entity::find().filter(Column::LeaseId.is_not_null()).filter(Column::LeaseExpiresAt.is_not_null())
}

pub fn leased(lease: LeaseId) -> Select<Entity> {
    Entity::find().filter(Column::LeaseId.eq(lease))
}

pub async fn lock_leased(tx: &Tx, lease: LeaseId) -> Result<Job> {
    tx.lock_all(leased(lease)).await?.pop().ok_or(Error::LeaseLost)
}

pub fn of_run(run: RunId) -> Select<Entity> {
    Entity::find().filter(Column::RunId.eq(run))
}

/// The workspace's jobs that wait for a worker or have one.
pub fn live_in(workspace: WorkspaceId) -> Select<Entity> {
    let not_lost = Condition::any().add(Column::LeaseId.is_null()).add(Column::LeaseExpiresAt.is_not_null());
    Entity::find().filter(Column::WorkspaceId.eq(workspace)).filter(not_lost)
}

pub async fn is_applying(tx: &Tx, workspace: WorkspaceId) -> Result<bool> {
    Ok(live_in(workspace).filter(Column::Kind.eq(JobKind::Apply)).one(tx.db()).await?.is_some())
}
