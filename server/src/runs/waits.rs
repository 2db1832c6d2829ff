//! What each waiting run waits for.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display, Formatter};

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::approval;
use terrace_model::id::{PoolId, RunId};
use terrace_model::lifecycle::Status;
use terrace_model::wire::JobKind;

use super::crew::{self, Crew};
use super::{Entity, Run, queue};
use crate::workspaces::Workspace;
use crate::{App, Result, accounts, jobs, repositories};

#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    Checkout,
    EarlierRun { id: RunId, number: i64 },
    Held { id: RunId, number: i64 },
    Lock { holder: String, reason: String },
    Confirmation,
    Checks,
    Override,
    Approvals { missing: u32, is_confirmed: bool },
    Limit(i32),
    FreeWorker { pool: Option<String> },
    AnyWorker { pool: Option<String> },
    SandboxedWorker { pool: Option<String> },
    PlanningWorker { name: String },
    EngineToStop,
}

/// All that the waits of one workspace's runs depend on, read once.
pub(super) struct Obstacles {
    ahead: Option<Wait>,
    lock: Option<Wait>,
    limit: Option<Wait>,
    /// Of each run that waits for a worker, the pool that its job is offered to.
    offers: HashMap<RunId, Option<PoolId>>,
    crews: HashMap<Option<PoolId>, Crew>,
    fetchers: Option<Crew>,
}

impl Obstacles {
    pub async fn load(app: &App, workspace: &Workspace, runs: &[Run]) -> Result<Self> {
        let db = app.db.reader();
        let first = match workspace.active_run_id {
            Some(id) => Entity::find_by_id(id).one(db).await?,
            None => queue::in_line(workspace.id).one(db).await?,
        };
        let ahead = first.map(|Run { id, number, .. }| match workspace.held {
            true => Wait::Held { id, number },
            false => Wait::EarlierRun { id, number },
        });
        let lock = match workspace.locked_by_user_id {
            Some(user) => {
                let holder = accounts::actor(app, Some(user)).await?.name();
                Some(Wait::Lock { holder, reason: workspace.lock_reason.clone() })
            }
            None => None,
        };
        let (mut limit, mut offers, mut crews, mut fetchers) = (None, HashMap::new(), HashMap::new(), None);
        if runs.iter().any(|run| matches!(run.status, Status::PlanQueued | Status::ApplyQueued)) {
            let queued = jobs::live_in(workspace.id).filter(jobs::Column::LeaseId.is_null()).all(db).await?;
            offers.extend(queued.iter().filter_map(|job| Some((job.run_id?, job.pool_id))));
            for &pool in HashSet::<_>::from_iter(offers.values()) {
                crews.insert(pool, Crew::load(db, pool, JobKind::Plan).await?);
            }
            limit = crew::limit_reached(db, workspace.organization_id).await?;
        }
        if let Some(id) = workspace.repository_id.filter(|_| runs.iter().any(|run| run.status == Status::Fetching)) {
            let pool = repositories::pool_of(db, &repositories::find(db, id).await?).await?;
            fetchers = Some(Crew::load(db, pool, JobKind::Checkout).await?);
        }
        Ok(Self { ahead, lock, limit, offers, crews, fetchers })
    }

    pub fn wait(&self, run: &Run) -> Option<Wait> {
        match (run.status, run.setup.as_deref()) {
            (Status::Fetching, _) => self.fetchers.as_ref().and_then(Crew::absence).or(Some(Wait::Checkout)),
            (status, _) if run.lacks_approvals() => {
                Some(Wait::Approvals { missing: run.review.missing, is_confirmed: status == Status::Confirmed })
            }
            (Status::PrePlanRunning | Status::PostPlanRunning, _) => Some(Wait::Checks),
            (Status::PostPlanAwaitingDecision, _) => Some(Wait::Override),
            (Status::Confirmed, _)
                if run.stages.contains(&terrace_model::gates::Stage::PreApply)
                    && self.lock.is_none()
                    && self.ahead.as_ref().and_then(Wait::run).is_none_or(|id| id == run.id) =>
            {
                Some(Wait::Checks)
            }
            (Status::Pending | Status::Confirmed, _) => self.lock.clone().or_else(|| self.ahead.clone()),
            (Status::Planned | Status::PlannedAndSaved, _) => Some(Wait::Confirmation),
            (Status::PlanQueued | Status::ApplyQueued, setup) => {
                let crew = self.crews.get(self.offers.get(&run.id)?)?;
                let plan = setup.filter(|_| run.status == Status::ApplyQueued);
                let absence = plan.map_or_else(|| crew.absence(), |plan| crew.absence_after(plan));
                absence.or_else(|| self.limit.clone()).or_else(|| Some(crew.all_busy()))
            }
            (Status::Planning | Status::Applying, _) => run.cancel_requested_at.map(|_| Wait::EngineToStop),
            _ => None,
        }
    }
}

impl Wait {
    /// The run that is in the way.
    pub fn run(&self) -> Option<RunId> {
        match self {
            Self::EarlierRun { id, .. } | Self::Held { id, .. } => Some(*id),
            _ => None,
        }
    }
}

impl Display for Wait {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str("Waiting for ")?;
        match self {
            Self::Checkout => write!(f, "the commit to be fetched."),
            Self::EarlierRun { number, .. } => write!(f, "run #{number} to finish."),
            Self::Held { number, .. } => write!(f, "someone to release the workspace, which run #{number} holds."),
            Self::Lock { holder, reason } if reason.is_empty() => write!(f, "{holder} to unlock the workspace."),
            Self::Lock { holder, reason } => write!(f, "{holder} to unlock the workspace: {reason}"),
            Self::Checks => write!(f, "its policies and run tasks to answer."),
            Self::Override => write!(f, "someone to override the failed policies, or to discard the plan."),
            Self::Confirmation => write!(f, "someone to confirm or discard the plan."),
            Self::Approvals { missing, is_confirmed: true } => write!(f, "{}.", approval::in_words(*missing)),
            Self::Approvals { missing, .. } => {
                write!(f, "{}, and for someone to confirm the plan.", approval::in_words(*missing))
            }
            Self::Limit(limit) => write!(f, "another run to finish: the organization may run {limit} at once."),
            Self::FreeWorker { pool: None } => write!(f, "a free worker."),
            Self::FreeWorker { pool: Some(pool) } => write!(f, "a free agent of the pool {pool}."),
            Self::AnyWorker { pool } => write!(f, "{}. None is connected.", a_worker(pool)),
            Self::SandboxedWorker { pool } => write!(f, "{} with a sandbox. None is connected.", a_worker(pool)),
            Self::PlanningWorker { name } => write!(f, "{name}, which planned without a sandbox and is not connected."),
            Self::EngineToStop => write!(f, "the engine to stop and save."),
        }
    }
}

fn a_worker(pool: &Option<String>) -> String {
    pool.as_ref().map_or("a worker".to_owned(), |pool| format!("an agent of the pool {pool}"))
}
