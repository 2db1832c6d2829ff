//! The server's side of the worker protocol. A worker holds a job by a lease that it keeps renewing.

pub mod admission;
pub mod api;
pub mod dispatch;
mod files;
pub mod lanes;
pub mod leases;
pub mod presence;
mod report;
mod start;

use sea_orm::QuerySelect;
use sea_orm::sea_query::LockType;
use terrace_model::id::LeaseId;
use terrace_model::lifecycle::Phase;

use crate::jobs::{self, Job};
use crate::platform::db::with_parent;
use crate::runs::queue::Queue;
use crate::runs::{self, Run};
use crate::{App, Error, Result};

/// A run's job with its rows locked.
struct Leased<'a> {
    queue: Queue<'a>,
    job: Job,
    run: Run,
    phase: Phase,
}

async fn find(app: &App, lease: LeaseId) -> Result<Job> {
    jobs::leased(lease).one(app.db.reader()).await?.ok_or(Error::LeaseLost)
}

/// A job whose lease a worker has shown, with a token of the job's own pool.
struct Held {
    lease: LeaseId,
    job: Job,
}

impl<'a> Leased<'a> {
    async fn lock(app: &'a App, job: &Job) -> Result<Self> {
        let ((workspace, _, phase), lease) = job.run().zip(job.lease_id).ok_or(Error::NotFound)?;
        let queue = Queue::open(app, workspace).await.map_err(|error| match error {
            Error::NotFound => Error::LeaseLost,
            other => other,
        })?;
        let both =
            with_parent(jobs::leased(lease), jobs::Column::RunId, (runs::entity::Entity, runs::entity::Column::Id));
        match both.lock(LockType::NoKeyUpdate).one(queue.tx.db()).await? {
            Some((job, Some(run))) => Ok(Self { queue, job, run, phase }),
            _ => Err(Error::LeaseLost),
        }
    }
}
