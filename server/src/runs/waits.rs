//! What each waiting run waits for.

use std::fmt::{self, Display, Formatter};

use sea_orm::EntityTrait;
use terrace_model::approval;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Status;

use super::{Entity, Run, queue};
use crate::workers::presence::{self, Worker};
use crate::workspaces::Workspace;
use crate::{App, Result, accounts};

#[derive(Debug, Clone, PartialEq)]
pub enum Wait {
    Checkout,
    EarlierRun { id: RunId, number: i64 },
    Held { id: RunId, number: i64 },
    Lock { holder: String, reason: String },
    Confirmation,
    Approvals { missing: u32, is_confirmed: bool },
    FreeWorker,
    AnyWorker,
    SandboxedWorker,
    PlanningWorker { name: String },
    EngineToStop,
}

/// All that the waits of one workspace's runs depend on, read once.
pub(super) struct Obstacles {
    ahead: Option<Wait>,
    lock: Option<Wait>,
    workers: Vec<Worker>,
}

impl Obstacles {
    pub async fn load(app: &App, workspace: &Workspace) -> Result<Self> {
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
        Ok(Self { ahead, lock, workers: presence::online(app).await? })
    }

    pub fn wait(&self, run: &Run) -> Option<Wait> {
        let online = |suits: &dyn Fn(&Worker) -> bool| self.workers.iter().any(suits);
        match (run.status, run.setup.as_deref()) {
            (Status::PlanQueued, _) if run.is_rollback() => None,
            (Status::Fetching | Status::PlanQueued, _) if self.workers.is_empty() => Some(Wait::AnyWorker),
            (Status::Fetching, _) => Some(Wait::Checkout),
            (status, _) if run.lacks_approvals() => {
                Some(Wait::Approvals { missing: run.review.missing, is_confirmed: status == Status::Confirmed })
            }
            (Status::Pending | Status::Confirmed, _) => self.lock.clone().or_else(|| self.ahead.clone()),
            (Status::Planned | Status::PlannedAndSaved, _) => Some(Wait::Confirmation),
            (Status::ApplyQueued, Some(setup))
                if !setup.sandboxed && !online(&|worker| Some(worker.id) == setup.worker) =>
            {
                Some(Wait::PlanningWorker { name: setup.worker_name.clone() })
            }
            (Status::ApplyQueued, Some(setup)) if setup.sandboxed && !online(&|worker| worker.sandboxed) => {
                Some(Wait::SandboxedWorker)
            }
            (Status::PlanQueued | Status::ApplyQueued, _) => Some(Wait::FreeWorker),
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
            Self::Confirmation => write!(f, "someone to confirm or discard the plan."),
            Self::Approvals { missing, is_confirmed: true } => write!(f, "{}.", approval::in_words(*missing)),
            Self::Approvals { missing, .. } => {
                write!(f, "{}, and for someone to confirm the plan.", approval::in_words(*missing))
            }
            Self::FreeWorker => write!(f, "a free worker."),
            Self::AnyWorker => write!(f, "a worker. None is connected."),
            Self::SandboxedWorker => write!(f, "a worker with a sandbox. None is connected."),
            Self::PlanningWorker { name } => write!(f, "{name}, which planned without a sandbox and is not connected."),
            Self::EngineToStop => write!(f, "the engine to stop and save."),
        }
    }
}
