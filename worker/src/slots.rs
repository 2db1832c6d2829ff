//! Each slot takes one job at a time. Checkouts have slots of their own, so they never wait behind an apply.

use std::sync::Arc;
use std::time::Duration;

use terrace_model::id::LeaseId;
use terrace_model::secret::Secret;
use terrace_model::wire::{Claim, Job, JobKind, Report};
use tokio::task::JoinSet;

use crate::client::{self, Lease};
use crate::heartbeat::Heartbeat;
use crate::job_dir::JobDir;
use crate::{Worker, blocking, checkout, run};

const CHECKOUT_SLOTS: usize = 2;
/// How long interrupted engines get to save before the worker leaves them to their supervisors.
const SAVING_TIME: Duration = Duration::from_secs(120);

pub async fn run(mut worker: Worker) -> anyhow::Result<()> {
    match worker.drain.begun.run_until_cancelled(worker.server.greet()).await {
        Some(greeted) => greeted?,
        None => return Ok(()),
    }
    tracing::info!("Worker {} is taking jobs from {}", worker.config.name, worker.server.base_url());
    let (worker, mut tasks) = (Arc::new(worker), JoinSet::new());
    for lease in worker.work_dir.unfinished()? {
        tasks.spawn(resume(worker.clone(), lease));
    }
    let (runs, checkouts) = (vec![JobKind::Apply, JobKind::Plan], vec![JobKind::Checkout]);
    let slots = match worker.config.once {
        true => vec![[runs, checkouts].concat()],
        false => [vec![runs; worker.config.slots], vec![checkouts; CHECKOUT_SLOTS]].concat(),
    };
    for kinds in slots {
        tasks.spawn(take_jobs(worker.clone(), kinds));
    }
    let out_of_time = async {
        worker.drain.overdue.cancelled().await;
        tokio::time::sleep(SAVING_TIME).await;
    };
    tokio::select! {
        outcomes = tasks.join_all() => outcomes.into_iter().collect(),
        () = out_of_time => anyhow::bail!("Some jobs are unfinished. Start this worker again to deliver them."),
    }
}

async fn take_jobs(worker: Arc<Worker>, kinds: Vec<JobKind>) -> anyhow::Result<()> {
    let (name, sandboxed) = (worker.config.name.clone(), worker.sandbox.is_on());
    let claim = Claim { worker: worker.work_dir.id, name, sandboxed, kinds };
    loop {
        let lease = worker.server.lease(LeaseId::generate());
        let Some(claimed) = worker.drain.begun.run_until_cancelled(lease.claim(&claim)).await else {
            // The server may have granted the claim just as it was dropped.
            drop(tokio::time::timeout(Duration::from_secs(1), lease.finish(&Report::Abandoned)).await);
            return Ok(());
        };
        let Some(kind) = claimed? else { continue };
        if let Err(error) = perform(&worker, &lease).await {
            tracing::error!("A {kind} job was left unfinished: {error:#}");
        }
        if worker.config.once {
            return Ok(());
        }
    }
}

async fn perform(worker: &Arc<Worker>, lease: &Lease) -> anyhow::Result<()> {
    let (heartbeat, engine_token) = (Heartbeat::start(lease.clone()), Secret::token("trj_"));
    let dir = worker.work_dir.job(lease.id);
    // Made before the start, so that a restarted worker knows of the lease. A full disk shows again in the job.
    drop(dir.create());
    let report = match lease.start(&engine_token).await {
        Ok(Job::Checkout(job)) => checkout::perform(worker, lease, *job).await,
        Ok(Job::Run(job)) => run::perform(worker, lease, &heartbeat, &dir, *job, engine_token).await?,
        Err(client::Error::LeaseLost) => Report::Abandoned,
        Err(error) => return Err(error.into()),
    };
    conclude(worker, lease, dir, report).await
}

/// Delivers what an earlier life of this worker left behind.
async fn resume(worker: Arc<Worker>, id: LeaseId) -> anyhow::Result<()> {
    let (lease, dir) = (worker.server.lease(id), worker.work_dir.job(id));
    let heartbeat = Heartbeat::start(lease.clone());
    let resuming = async {
        let report = match worker.work_dir.kept_report(id) {
            Some(report) => report,
            None => run::recover(&worker, &lease, &heartbeat, &dir).await?,
        };
        conclude(&worker, &lease, dir, report).await
    };
    match resuming.await {
        Ok(()) => tracing::info!("Delivered the job of {id}, from before this worker started"),
        Err(error) => tracing::error!("Cannot deliver the job of {id}: {error:#}"),
    }
    Ok(())
}

/// The files go first, so that a run that has ended has none. The report waits on disk meanwhile.
async fn conclude(worker: &Worker, lease: &Lease, dir: JobDir, report: Report) -> anyhow::Result<()> {
    let is_kept = worker.work_dir.keep_report(lease.id, &report).is_ok();
    if !is_kept {
        // Then the files are all that a restarted worker could tell the outcome from.
        lease.finish(&report).await?;
    }
    blocking(move || dir.remove())
        .await
        .unwrap_or_else(|error| tracing::error!("Cannot remove a job's files: {error:#}"));
    if is_kept {
        lease.finish(&report).await?;
    }
    worker.work_dir.forget_report(lease.id);
    Ok(())
}
