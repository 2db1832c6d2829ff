//! The files and the log that pass between a worker and the server. A lease reaches only its own job's.

use sea_orm::EntityTrait;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Phase;
use terrace_model::wire::Artifact;

use super::{Held, Leased};
use crate::jsonapi::Body;
use crate::logs::Log;
use crate::platform::Download;
use crate::platform::blobs::Blob;
use crate::platform::db::Require;
use crate::runs::entity::artifact;
use crate::states::proposal::Proposal;
use crate::vcs::checkouts;
use crate::{App, Error, Result, configurations, jobs, runs, states};

const LOG_ENDING: u64 = 16 << 20;

pub(super) async fn download(app: &App, Held { job, .. }: Held, name: Artifact) -> Result<Download> {
    let (_, run, phase) = job.run().ok_or(Error::NotFound)?;
    let run = runs::entity::Entity::find_by_id(run).require(app.db.reader()).await?;
    let slot = match (phase, name) {
        (Phase::Plan, Artifact::Configuration) => configurations::entity::archive(run.configuration_id),
        (_, Artifact::PriorState) => {
            states::entity::raw(run.setup.and_then(|setup| setup.state).ok_or(Error::NotFound)?)
        }
        (Phase::Plan, Artifact::PriorSummary) => {
            artifact(runs::last_applied(app, run.workspace_id).await?, Artifact::Summary)
        }
        (Phase::Apply, Artifact::PlanFile | Artifact::Tree | Artifact::Secrets) => artifact(run.id, name),
        _ => return Err(Error::NotFound),
    };
    app.blobs.download(&slot.require(app.db.reader()).await?).await
}

pub(super) async fn upload(app: &App, Held { job, .. }: Held, name: Artifact, body: Body) -> Result<()> {
    let limits = &app.settings.limits;
    let (workspace, run, phase) = job.run().ok_or(Error::NotFound)?;
    let limit = match (phase, name) {
        (Phase::Plan, Artifact::Tree) => limits.archive(),
        (
            Phase::Plan,
            Artifact::PlanFile
            | Artifact::PlanJson
            | Artifact::Summary
            | Artifact::Diffs
            | Artifact::Graph
            | Artifact::RedactedPlan
            | Artifact::Secrets,
        ) => limits.plan(),
        (Phase::Plan, Artifact::ProposedState) => limits.state(),
        (Phase::Plan, Artifact::Lint) => limits.request(),
        // The only copy of a state is not refused for being a little over the limit that kept it from being saved.
        (Phase::Apply, Artifact::ErroredState) => limits.inline_state(),
        _ => return Err(Error::NotFound),
    };
    let blob = app.blobs.store(body.stream(limit)?).await?;
    if name == Artifact::ProposedState {
        let proposing = propose(app, &job, run, &blob).await;
        app.blobs.delete(blob.object).await?;
        return proposing;
    }
    let keeping = async {
        if name == Artifact::ErroredState {
            return states::errored::recover(app, workspace, run, &blob).await;
        }
        let Leased { queue, .. } = Leased::lock(app, &job).await?;
        artifact(run, name).attach(&queue.tx, &blob, workspace).await?;
        queue.tx.commit().await
    };
    app.blobs.unless_refused(&blob, keeping.await).await
}

async fn propose(app: &App, job: &jobs::Job, run: RunId, state: &Blob) -> Result<()> {
    let run = runs::entity::Entity::find_by_id(run).require(app.db.reader()).await?;
    let base = run.setup.as_ref().filter(|_| run.options.edit.is_some()).ok_or(Error::NotFound)?.state;
    let proposal = Proposal::prepare(app, &run, base, state).await?;
    let keeping = async {
        let Leased { mut queue, mut run, .. } = Leased::lock(app, job).await?;
        queue.propose(&mut run, &proposal).await?;
        queue.tx.commit().await
    };
    proposal.unless_refused(app, keeping.await).await
}

pub(super) async fn upload_archive(app: &App, Held { lease, job }: Held, tip: usize, body: Body) -> Result<()> {
    job.repository_id.ok_or(Error::NotFound)?;
    let blob = app.blobs.store(body.stream(app.settings.limits.archive())?).await?;
    let keeping = async {
        let tx = app.db.begin().await?;
        jobs::lock_leased(&tx, lease).await?;
        checkouts::archive(lease, tip).attach(&tx, &blob, lease).await?;
        tx.commit().await
    };
    app.blobs.unless_refused(&blob, keeping.await).await
}

pub(super) async fn write_log(app: &App, Held { lease, .. }: Held, offset: u64, bytes: &[u8]) -> Result<()> {
    // A worker cuts its own log. This stops only one that does not, so it leaves room for each try and its end.
    let longest = app.settings.limits.log.saturating_add(LOG_ENDING).saturating_mul(jobs::RETRIES as u64 + 1);
    if offset.saturating_add(bytes.len() as u64) > longest {
        return Err(Error::conflict("The log is far over the limit of --max-log-size."));
    }
    let tx = app.db.begin().await?;
    let (_, run, phase) = jobs::lock_leased(&tx, lease).await?.run().ok_or(Error::NotFound)?;
    Log::new(run, phase).write_at(app, &tx, offset, bytes).await?;
    tx.commit().await
}
