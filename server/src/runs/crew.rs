//! The workers that could take a waiting job, and why none has.

use sea_orm::EntityTrait;
use sea_orm::{ColumnTrait, ConnectionTrait, PaginatorTrait, QueryFilter, QuerySelect};
use terrace_model::id::{OrganizationId, PoolId, WorkerId};
use terrace_model::wire::JobKind;

use super::{Setup, Wait};
use crate::platform::db::Require;
use crate::workers::presence::{self, entity::Column};
use crate::{Result, jobs, organizations, pools};

/// Those of one pool, or the shared ones, that are connected and take one kind of job.
pub(super) struct Crew {
    pool: Option<String>,
    /// Each with whether it has a sandbox.
    workers: Vec<(WorkerId, bool)>,
}

impl Crew {
    pub async fn load(db: &impl ConnectionTrait, pool: Option<PoolId>, kind: JobKind) -> Result<Self> {
        let slots = if kind == JobKind::Checkout { Column::CheckoutSlots } else { Column::RunSlots };
        let able = presence::in_pool(pool).filter(presence::is_online()).filter(slots.gt(0));
        let workers = able.select_only().columns([Column::Id, Column::Sandboxed]).into_tuple().all(db).await?;
        Ok(Self { pool: pools::find(db, pool).await?.map(|pool| pool.name), workers })
    }

    pub fn absence(&self) -> Option<Wait> {
        self.workers.is_empty().then(|| Wait::AnyWorker { pool: self.pool.clone() })
    }

    /// For an apply, which needs a sandbox if its plan had one, and otherwise the worker that planned it.
    pub fn absence_after(&self, plan: &Setup) -> Option<Wait> {
        let suits = |&(id, sandboxed): &(_, bool)| if plan.sandboxed { sandboxed } else { Some(id) == plan.worker };
        match plan.sandboxed {
            _ if self.workers.iter().any(suits) => None,
            true => Some(Wait::SandboxedWorker { pool: self.pool.clone() }),
            false => Some(Wait::PlanningWorker { name: plan.worker_name.clone() }),
        }
    }

    pub fn all_busy(&self) -> Wait {
        Wait::FreeWorker { pool: self.pool.clone() }
    }
}

/// The organization's limit, if it has that many plans and applies running.
pub(super) async fn limit_reached(db: &impl ConnectionTrait, organization: OrganizationId) -> Result<Option<Wait>> {
    let Some(limit) = organizations::entity::Entity::find_by_id(organization).require(db).await?.concurrency_limit
    else {
        return Ok(None);
    };
    let own = jobs::running().filter(jobs::Column::OrganizationId.eq(organization));
    let running = own.filter(jobs::Column::Kind.ne(JobKind::Checkout)).count(db).await?;
    Ok((running >= limit as u64).then_some(Wait::Limit(limit)))
}
