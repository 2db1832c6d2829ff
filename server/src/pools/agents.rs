//! A pool's agents, and what each is doing.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde_json::json;
use terrace_model::id::{PoolId, RunId};
use terrace_model::text_enum;
use terrace_model::wire::JobKind;

use super::Pool;
use crate::access::actions::{DeleteAgent, InspectPool, ReadAgent};
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Require, lower};
use crate::platform::paging::{Page, PageRequest};
use crate::workers::presence::entity::{Column, Entity};
use crate::workers::presence::{self, Worker};
use crate::{App, Error, Result, audit, jobs, workspaces};

text_enum! {
    /// `unknown` means that it has gone silent without taking its leave.
    #[schemars(rename = "AgentStatus")]
    pub enum Status { Idle, Busy, Unknown, Exited }
}

pub struct Agent {
    pub worker: Worker,
    pub jobs: Vec<Task>,
}

pub struct Task {
    pub kind: JobKind,
    pub run: Option<RunId>,
    pub workspace: Option<String>,
    pub started_at: Option<DateTime<Utc>>,
}

impl Agent {
    pub fn status(&self) -> Status {
        match self.worker.is_online() {
            true if self.jobs.is_empty() => Status::Idle,
            true => Status::Busy,
            false if self.worker.has_exited() => Status::Exited,
            false => Status::Unknown,
        }
    }
}

/// Those that are connected come first.
pub async fn list(
    app: &App,
    permit: &Permit<InspectPool>,
    seen_since: Option<DateTime<Utc>>,
    page: PageRequest,
) -> Result<Page<Agent>> {
    let own =
        presence::in_pool(Some(permit.target())).apply_if(seen_since, |all, at| all.filter(Column::SeenAt.gte(at)));
    let ordered = own.order_by_desc(Expr::from(presence::is_online())).order_by_asc(lower(Column::Name));
    let mut page = page.fetch(app.db.reader(), ordered.order_by_asc(Column::Id)).await?;
    let items = with_jobs(app, permit, std::mem::take(&mut page.items)).await?;
    Ok(Page { items, request: page.request, total: page.total })
}

pub async fn read(app: &App, permit: &Permit<ReadAgent>) -> Result<Agent> {
    let worker = Entity::find_by_id(permit.target().worker()).require(app.db.reader()).await?;
    with_jobs(app, permit, vec![worker]).await?.pop().ok_or(Error::NotFound)
}

/// Only its record: with a token, it can connect again.
pub async fn delete(app: &App, permit: Permit<DeleteAgent>) -> Result<()> {
    let tx = app.db.begin().await?;
    let worker = tx.lock(Entity::find_by_id(permit.target().worker())).await?;
    let has_job = jobs::running().filter(jobs::Column::WorkerId.eq(worker.id)).one(tx.db()).await?.is_some();
    if worker.is_online() || has_job {
        return Err(Error::conflict("The agent is connected or has a job. Stop it first."));
    }
    Entity::delete_by_id(worker.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"name": worker.name, "pool": worker.pool_id})).await?;
    tx.commit().await
}

/// Of pools that a permit led to.
pub async fn count_online(app: &App, pools: &[Pool]) -> Result<HashMap<PoolId, i64>> {
    let online =
        Entity::find().filter(Column::PoolId.is_in(pools.iter().map(|pool| pool.id))).filter(presence::is_online());
    let counted = online.select_only().column(Column::PoolId).expr(Column::Id.count()).group_by(Column::PoolId);
    Ok(counted.into_tuple().all(app.db.reader()).await?.into_iter().collect())
}

pub async fn count_waiting_jobs(app: &App, permit: &Permit<InspectPool>) -> Result<u64> {
    let own = jobs::Entity::find().filter(jobs::Column::PoolId.eq(permit.target()));
    Ok(own.filter(jobs::Column::LeaseId.is_null()).count(app.db.reader()).await?)
}

async fn with_jobs<A: InOrganization>(app: &App, permit: &Permit<A>, workers: Vec<Worker>) -> Result<Vec<Agent>> {
    let held = jobs::running().filter(jobs::Column::WorkerId.is_in(workers.iter().map(|worker| worker.id)));
    let held = held.filter(jobs::Column::OrganizationId.eq(permit.organization().id));
    let held = held.order_by_asc(jobs::Column::Id).all(app.db.reader()).await?;
    let places = workspaces::by_ids(app, permit, held.iter().filter_map(|job| job.workspace_id)).await?;
    let task = |job: &jobs::Job| Task {
        kind: job.kind,
        run: job.run_id,
        workspace: places.iter().find(|place| Some(place.id) == job.workspace_id).map(|place| place.name.clone()),
        started_at: job.started_at,
    };
    let agent = |worker: Worker| Agent {
        jobs: held.iter().filter(|job| job.worker_id == Some(worker.id)).map(task).collect(),
        worker,
    };
    Ok(workers.into_iter().map(agent).collect())
}
