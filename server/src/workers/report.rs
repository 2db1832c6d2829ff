//! What follows from the end of a job, whether its worker reported it or was lost.

use std::collections::BTreeSet;

use sea_orm::EntityTrait;
use terrace_model::id::LeaseId;
use terrace_model::lifecycle::{Event, Phase};
use terrace_model::plan::Counts;
use terrace_model::registry::Installed;
use terrace_model::wire::{Artifact, Hashes, Report};

use super::{Held, Leased};
use crate::access::Actor;
use crate::jobs::{self, EngineLock, Job};
use crate::logs::Log;
use crate::platform::db::Require;
use crate::platform::{Json, blobs, outbox};
use crate::runs::entity::artifact;
use crate::runs::timeline;
use crate::vcs::checkouts;
use crate::{App, Error, Result, configurations, registry, repositories};

pub(super) async fn finish(app: &App, Held { lease, job }: Held, report: Report) -> Result<()> {
    let outcome = match report {
        Report::CheckedOut(_) | Report::Planned { .. } | Report::Applied { .. } => "finished",
        Report::Failed { .. } | Report::Unsaved { .. } => "failed",
        Report::Abandoned => "abandoned",
    };
    Box::pin(conclude(app, &job, lease, report)).await?;
    if let Some(started_at) = job.started_at {
        app.metrics.job_finished(job.kind, outcome, started_at);
    }
    Ok(())
}

async fn conclude(app: &App, job: &Job, lease: LeaseId, report: Report) -> Result<()> {
    match (job.run(), report) {
        (Some(_), report) => {
            let mut leased = Leased::lock(app, job).await?;
            leased.accept(report).await?;
            match leased.run.plan_only {
                // It held no turn, so its end frees none.
                true => leased.queue.close_as_is().await?.0.commit().await,
                false => leased.queue.commit().await.map(drop),
            }
        }
        (None, report) if checkouts::deserves_another_try(app, job, lease, &report).await? => {
            lose_checkout(app, job, lease).await
        }
        (None, Report::CheckedOut(answer)) => checkouts::conclude(app, job, lease, Ok(&answer)).await,
        (None, Report::Failed { message, .. }) => checkouts::conclude(app, job, lease, Err(&message)).await,
        (None, _) => lose_checkout(app, job, lease).await,
    }
}

pub(super) async fn lose_checkout(app: &App, job: &Job, lease: LeaseId) -> Result<()> {
    if job.started_at.is_some() && job.losses >= jobs::RETRIES {
        return checkouts::conclude(app, job, lease, Err("The checkout lost its worker three times.")).await;
    }
    let tx = app.db.begin().await?;
    let job = jobs::lock_leased(&tx, lease).await?;
    let repository = repositories::find(tx.db(), job.repository_id.ok_or(Error::NotFound)?).await?;
    let pool_id = repositories::pool_of(tx.db(), &repository).await?;
    Job { losses: job.losses + i32::from(job.started_at.is_some()), pool_id, ..job }.requeue(&tx).await?;
    blobs::release(&tx, lease).await?;
    tx.commit().await
}

impl Leased<'_> {
    async fn accept(&mut self, report: Report) -> Result<()> {
        let abandoned = matches!(report, Report::Abandoned);
        if self.job.started_at.is_none() || abandoned && self.phase == Phase::Plan {
            return self.lose().await;
        }
        self.job.remove(&self.queue.tx).await?;
        let report = self.corrected(report);
        if self.run.status.is_final() {
            return self.accept_late(report).await;
        }
        let Self { queue, run, .. } = self;
        let failure = if run.cancel_requested_at.is_some() { Event::Stop } else { Event::Fail };
        match (self.phase, report) {
            (Phase::Plan, Report::Planned { .. }) if failure == Event::Stop => queue.step(run, Event::Stop).await,
            (Phase::Plan, Report::Planned { engine_version, has_changes, counts, hashes, modules }) => {
                self.note_modules(modules).await?;
                self.accept_plan(engine_version, has_changes, counts, hashes).await
            }
            (Phase::Apply, Report::Applied { counts }) => {
                // The log has no event for these, and an apply that succeeds has done them all.
                let planned = run.planned.as_deref().copied().unwrap_or_default();
                run.applied = Some(Json(Counts {
                    import: planned.import,
                    moved: planned.moved,
                    forget: planned.forget,
                    ..counts
                }));
                let source =
                    configurations::entity::Entity::find_by_id(run.configuration_id).require(queue.tx.db()).await?;
                if let Some(commit) = source.git.filter(|_| run.options.is_whole()) {
                    queue.workspace.baseline = commit.0.sha;
                }
                queue.step(run, Event::FinishApply).await
            }
            (_, Report::Failed { message, counts }) => {
                run.applied = counts.map(Json);
                let canceled = "The run was canceled. Whatever it had finished is in the state.";
                queue.end(run, failure, if failure == Event::Stop { canceled.to_owned() } else { message }).await
            }
            (Phase::Apply, Report::Unsaved { message }) => {
                queue.hold(run);
                queue.end(run, failure, message).await
            }
            (Phase::Apply, Report::Abandoned) => {
                queue.end(run, failure, "The worker stopped before the apply began. Nothing was changed.").await
            }
            _ => Err(Error::conflict("The report does not fit the job.")),
        }
    }

    /// What the engine's own calls showed outweighs what its worker believes.
    fn corrected(&self, report: Report) -> Report {
        let forgotten = || "The worker lost its record of the apply.".to_owned();
        match (self.job.engine_lock, report) {
            (EngineLock::Unknown, _) => {
                Report::Unsaved { message: "The worker came back, but the backup may lack what it saved.".to_owned() }
            }
            (EngineLock::Taken, Report::Failed { message, .. }) => Report::Unsaved { message },
            (EngineLock::Taken, Report::Abandoned) => Report::Unsaved { message: forgotten() },
            (EngineLock::Released, Report::Abandoned) => Report::Failed { message: forgotten(), counts: None },
            (_, report) => report,
        }
    }

    async fn note_modules(&mut self, installed: BTreeSet<Installed>) -> Result<()> {
        let Self { queue, run, .. } = self;
        let Some(setup) = run.setup.as_mut() else { return Ok(()) };
        setup.modules.extend(installed);
        setup.deprecations = registry::uses::warnings(queue.tx.db(), run.organization_id, &setup.modules).await?;
        for warning in &setup.deprecations {
            let line = terrace_model::log::event(&format!("Warning: {warning}"));
            Log::new(run.id, Phase::Plan).say(queue.app, &queue.tx, &line).await?;
        }
        Ok(())
    }

    async fn accept_plan(
        &mut self,
        engine_version: String,
        has_changes: bool,
        counts: Counts,
        hashes: Option<Hashes>,
    ) -> Result<()> {
        let Self { queue, run, .. } = self;
        if let Some(setup) = &mut run.setup {
            setup.engine_version = engine_version;
        }
        if run.options.edit.is_some() {
            return queue.offer_proposal(run).await;
        }
        (run.has_changes, run.planned) = (has_changes, Some(Json(counts)));
        if run.plan_only || !has_changes && !run.options.allow_empty_apply {
            return queue.check_plan(run).await;
        }
        let stored =
            async |name| Ok::<_, Error>(artifact(run.id, name).find(queue.tx.db()).await?.map(|blob| blob.sha256));
        let stored = stored(Artifact::PlanFile)
            .await?
            .zip(stored(Artifact::Tree).await?)
            .map(|(plan, tree)| Hashes { plan, tree });
        if stored.is_none() || stored != hashes {
            return queue.end(run, Event::Fail, "The plan's files did not arrive as the worker made them.").await;
        }
        run.hashes = hashes.map(Json);
        queue.open_review(run).await?;
        queue.check_plan(run).await
    }

    /// The run has already ended, by a force-cancel or because its worker seemed lost. Its status stays.
    async fn accept_late(&mut self, report: Report) -> Result<()> {
        let Self { queue, run, .. } = self;
        outbox::push(&queue.tx, outbox::Event::RunSettled { run: run.id }).await?;
        let (counts, note) = match (self.phase, report) {
            (Phase::Apply, Report::Applied { counts }) => {
                (Some(counts), "The worker came back: the apply had succeeded.")
            }
            (Phase::Apply, Report::Failed { counts, .. }) => {
                (counts, "The worker came back: the apply had stopped and saved.")
            }
            (Phase::Apply, Report::Abandoned) => (None, "The worker came back: the apply had not begun."),
            (Phase::Apply, Report::Unsaved { message }) => {
                return timeline::record(&queue.tx, run.id, None, &Actor::System, Some(message)).await;
            }
            _ => return Ok(()),
        };
        run.applied = counts.map(Json);
        queue.settle(run, note).await
    }

    /// Nobody is working on the job any longer.
    pub(super) async fn lose(&mut self) -> Result<()> {
        let Self { queue, job, run, phase } = self;
        match (job.started_at, *phase) {
            (None, _) => queue.requeue(job.clone()).await,
            (Some(_), Phase::Apply) => {
                // The row stays, so that the engine can still save and a restarted worker can still deliver.
                queue.tx.save(&Job { lease_expires_at: None, ..job.clone() }).await?;
                if run.status.is_final() {
                    return Ok(());
                }
                if job.engine_lock == EngineLock::Released {
                    return queue.end(run, Event::Fail, "The worker was lost. The engine had saved its state.").await;
                }
                queue.hold(run);
                queue.end(run, Event::Fail, "The worker was lost during the apply.").await
            }
            (Some(_), Phase::Plan) if run.status.is_final() => {
                job.remove(&queue.tx).await?;
                outbox::push(&queue.tx, outbox::Event::RunSettled { run: run.id }).await
            }
            (Some(_), Phase::Plan) if run.cancel_requested_at.is_some() => {
                job.remove(&queue.tx).await?;
                queue.step(run, Event::Stop).await
            }
            (Some(_), Phase::Plan) if job.losses >= jobs::RETRIES => {
                let reason = "The plan lost its worker three times.";
                job.remove(&queue.tx).await?;
                Log::new(run.id, Phase::Plan).say(queue.app, &queue.tx, &format!("\nError: {reason}")).await?;
                queue.end(run, Event::Fail, reason).await
            }
            (Some(_), Phase::Plan) => {
                let note = "The worker was lost. The plan starts again.";
                queue.requeue(Job { losses: job.losses + 1, ..job.clone() }).await?;
                Log::new(run.id, Phase::Plan).say(queue.app, &queue.tx, &format!("\n{note}\n")).await?;
                queue.transition(run, Event::RetryPlan, &Actor::System, Some(note.to_owned())).await
            }
        }
    }
}
