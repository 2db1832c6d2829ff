//! Each slot takes one job at a time. Checkouts have slots of their own, so they never wait behind an apply.

use std::sync::Arc;
use std::time::Duration;

use terrace_model::id::LeaseId;
use terrace_model::secret::Secret;
use terrace_model::wire::{Claim, Job, JobKind, Report};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tracing::{Instrument, Span, field};

use crate::client::{self, Lease};
use crate::heartbeat::Heartbeat;
use crate::job_dir::JobDir;
use crate::{Worker, blocking, checkout, run};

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
    let (config, busy) = (&worker.config, watch::Sender::new(0));
    let mut sorts =
        vec![(vec![JobKind::Apply, JobKind::Plan], config.slots), (vec![JobKind::Checkout], config.checkout_slots)];
    sorts.retain(|&(_, slots)| slots > 0);
    if config.once {
        sorts = vec![(sorts.into_iter().flat_map(|(kinds, _)| kinds).collect(), 1)];
    }
    let claim = Claim {
        worker: worker.work_dir.id,
        name: config.name.clone(),
        version: env!("CARGO_PKG_VERSION").to_owned(),
        life: std::process::id() ^ std::time::UNIX_EPOCH.elapsed()?.subsec_nanos(),
        sandboxed: worker.sandbox.is_on(),
        run_slots: config.slots,
        checkout_slots: config.checkout_slots,
        kinds: Vec::new(),
    };
    for (kinds, slots) in sorts {
        tasks.spawn(take_jobs(worker.clone(), Claim { kinds, ..claim.clone() }, slots, busy.clone()));
    }
    let out_of_time = async {
        tokio::select! {
            () = worker.drain.overdue.cancelled() => {}
            () = stop_when_idle(&worker, busy.subscribe()) => worker.drain.overdue.cancelled().await,
        }
        tokio::time::sleep(SAVING_TIME).await;
    };
    let outcome = tokio::select! {
        outcomes = tasks.join_all() => outcomes.into_iter().collect(),
        () = out_of_time => Err(anyhow::anyhow!("Some jobs are unfinished. Start this worker again to deliver them.")),
    };
    worker.server.take_leave(worker.work_dir.id).await;
    outcome
}

async fn stop_when_idle(worker: &Worker, mut busy: watch::Receiver<usize>) {
    let Some(longest) = worker.config.max_idle else { return };
    while *busy.borrow_and_update() > 0 || tokio::time::timeout(longest, busy.changed()).await.is_ok() {
        drop(busy.wait_for(|&jobs| jobs == 0).await);
    }
    tracing::info!("No job has come within --max-idle. Stopping.");
    worker.drain.begun.cancel();
}

/// Holds one claim for as long as any of its slots is free, so that the server's load does not grow with the slots.
async fn take_jobs(worker: Arc<Worker>, claim: Claim, slots: u16, busy: watch::Sender<usize>) -> anyhow::Result<()> {
    let free = Arc::new(Semaphore::new(slots.into()));
    let taking = async {
        while let Some(slot) = worker.drain.begun.run_until_cancelled(free.clone().acquire_owned()).await {
            let Some((lease, kind)) = next_job(&worker, &claim).await? else { break };
            let span = tracing::info_span!("job", %kind, run_id = field::Empty);
            let (doer, busy) = (worker.clone(), busy.clone());
            busy.send_modify(|jobs| *jobs += 1);
            let doing = async move {
                if let Err(error) = perform(&doer, &lease).await {
                    tracing::error!("A {kind} job was left unfinished: {error:#}");
                }
                busy.send_modify(|jobs| *jobs -= 1);
                drop(slot);
            };
            tokio::spawn(doing.instrument(span));
            if worker.config.once {
                break;
            }
        }
        Ok(())
    };
    let outcome = taking.await;
    drop(free.acquire_many(slots.into()).await);
    outcome
}

/// `None` once the worker is stopping.
async fn next_job(worker: &Worker, claim: &Claim) -> anyhow::Result<Option<(Lease, JobKind)>> {
    // The same id each time, in case a server that was stopping granted the claim and did not say so.
    let lease = worker.server.lease(LeaseId::generate());
    while let Some(claimed) = worker.drain.begun.run_until_cancelled(lease.claim(claim)).await {
        if let Some(kind) = claimed? {
            return Ok(Some((lease, kind)));
        }
    }
    // The server may have granted the claim just as it was dropped.
    drop(tokio::time::timeout(Duration::from_secs(1), lease.finish(&Report::Abandoned)).await);
    Ok(None)
}

async fn perform(worker: &Arc<Worker>, lease: &Lease) -> anyhow::Result<()> {
    let (heartbeat, engine_token) = (Heartbeat::start(lease.clone()), Secret::token("trj_"));
    let dir = worker.work_dir.job(lease.id);
    // Made before the start, so that a restarted worker knows of the lease. A full disk shows again in the job.
    drop(dir.create());
    let report = match lease.start(&engine_token).await {
        Ok(Job::Checkout(job)) => checkout::perform(worker, lease, *job).await,
        Ok(Job::Run(job)) => {
            Span::current().record("run_id", field::display(job.run));
            run::perform(worker, lease, &heartbeat, &dir, *job, engine_token).await?
        }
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
