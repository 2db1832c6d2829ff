//! One workspace's runs, in one transaction that holds the workspace's row.
//! Whatever changes a run, the lock or the state goes through here, and [`Queue::commit`] then moves the queue on.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::json;
use terrace_model::gates::Stage;
use terrace_model::id::{RunId, WorkspaceId};
use terrace_model::lifecycle::{self, Event, Phase, PhaseStatus, Status};

use super::entity::{Column, Entity};
use super::{Origin, Run, saved, timeline};
use crate::access::Actor;
use crate::jobs::{self, EngineLock, Job, Placement};
use crate::logs::Log;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, appending, now};
use crate::platform::outbox;
use crate::workspaces::{self, Workspace};
use crate::{App, Result, audit, notifications, pools};

const STALE: &str = "The plan is stale: the state changed after it was made. Start a new run.";

pub struct Queue<'a> {
    pub app: &'a App,
    pub tx: Tx,
    pub workspace: Workspace,
    as_read: Workspace,
}

/// The runs that wait for their turn, oldest first.
pub fn in_line(workspace: WorkspaceId) -> Select<Entity> {
    Entity::find()
        .filter(Column::WorkspaceId.eq(workspace))
        .filter(Column::Status.is_in([Status::Fetching, Status::Pending]))
        .filter(Column::PlanOnly.eq(false))
        .filter(Column::SavePlan.eq(false))
        .order_by_asc(Column::Number)
}

impl<'a> Queue<'a> {
    pub async fn open(app: &'a App, workspace: WorkspaceId) -> Result<Self> {
        Self::within(app, app.db.begin().await?, workspace).await
    }

    pub async fn within(app: &'a App, tx: Tx, workspace: WorkspaceId) -> Result<Self> {
        let workspace = workspaces::lock(&tx, workspace).await?;
        Ok(Self::holding(app, tx, workspace))
    }

    /// The transaction has locked the workspace.
    pub fn holding(app: &'a App, tx: Tx, workspace: Workspace) -> Self {
        Self { app, tx, as_read: workspace.clone(), workspace }
    }

    pub async fn commit(self) -> Result<Workspace> {
        let (tx, workspace) = self.close().await?;
        tx.commit().await?;
        Ok(workspace)
    }

    /// Moves the queue on, and hands the transaction back.
    pub async fn close(mut self) -> Result<(Tx, Workspace)> {
        self.advance().await?;
        self.close_as_is().await
    }

    pub async fn close_as_is(mut self) -> Result<(Tx, Workspace)> {
        // The destroy's own changes are no sign of life.
        let is_activity = self.workspace.state_id != self.as_read.state_id && self.workspace.expiry.run.is_none();
        if let Some(later) = self.workspace.expiry.after_activity(now()).filter(|_| is_activity) {
            self.workspace.expire(later);
        }
        if let Some(id) = self.workspace.current_run_id().filter(|&id| Some(id) != self.as_read.current_run_id()) {
            let run = self.run(id).await?;
            (self.workspace.current_status, self.workspace.current_since) = (Some(run.status), Some(run.created_at));
        }
        if self.workspace != self.as_read {
            self.tx.save(&self.workspace).await?;
        }
        workspaces::announce(&self.tx, &self.workspace);
        Ok((self.tx, self.workspace))
    }

    pub async fn run(&self, id: RunId) -> Result<Run> {
        Entity::find_by_id(id).require(self.tx.db()).await
    }

    pub async fn step(&mut self, run: &mut Run, event: Event) -> Result<()> {
        self.transition(run, event, &Actor::System, None).await
    }

    /// Ends the run for a reason that its page and its log will give.
    pub async fn end(&mut self, run: &mut Run, event: Event, reason: impl Into<String>) -> Result<()> {
        run.reason = Some(reason.into());
        self.step(run, event).await
    }

    /// The only place where a run's status changes. It saves the whole run.
    pub async fn transition(&mut self, run: &mut Run, event: Event, actor: &Actor, note: Option<String>) -> Result<()> {
        // Its CLI would take `discarded` for success.
        let event = if run.awaits_terminal() && matches!(event, Event::Discard | Event::GoStale) {
            Event::Refuse
        } else {
            event
        };
        let (next, had_started) = (lifecycle::next(run.progress(), event)?, run.status.is_executing());
        (run.status, run.plan_status, run.apply_status, run.updated_at) = (next.run, next.plan, next.apply, now());
        run.polled_at = run.polled_at.filter(|_| event != Event::Confirm && !run.status.is_final()).map(|_| now());
        if event == Event::Confirm {
            run.confirmer_id = actor.user_id();
            run.review.sponsor = actor.sponsor().or(run.review.sponsor);
        }
        if run.status.is_final() {
            // What a task says after the apply is masked with them.
            let is_still_checked = run.status == Status::Applied && run.stages.contains(&Stage::PostApply);
            (run.sealed_overrides, run.sealed_variables) =
                (None, run.sealed_variables.take().filter(|_| is_still_checked));
            self.wind_up(run, had_started).await?;
            self.close_stages(run).await?;
            self.workspace.effective_run_id = run.took_effect().then_some(run.id).or(self.workspace.effective_run_id);
        }
        if self.as_read.current_run_id() == Some(run.id) {
            self.workspace.current_status = Some(run.status);
        }
        if matches!(run.origin, Origin::Promotion | Origin::Preview) && (event == Event::Release || run.took_effect()) {
            self.workspace.configuration_id = Some(run.configuration_id);
        }
        self.tx.save(run).await?;
        match event {
            Event::Admit if run.is_rollback() => {
                outbox::push(&self.tx, outbox::Event::RollbackDue { run: run.id }).await?
            }
            Event::Admit => self.enqueue(run, Phase::Plan).await?,
            Event::Release if run.options.edit.is_none() => self.enqueue(run, Phase::Apply).await?,
            _ => {}
        }
        self.record(run, actor, &format!("run.{}", run.status), note).await
    }

    /// The plan is made, and nothing stands in its way. Only one that can be applied has hashes.
    pub async fn finish_planning(&mut self, run: &mut Run) -> Result<()> {
        if run.hashes.is_none() {
            return self.step(run, Event::FinishAtPlan).await;
        }
        self.step(run, if run.save_plan { Event::Save } else { Event::AwaitConfirmation }).await?;
        self.expire_if_stale(run).await?;
        // A CLI's run is confirmed in `terminal`.
        if run.auto_apply && run.is_confirmable() && !run.origin.is_cli() {
            self.auto_confirm(run).await?;
        }
        Ok(())
    }

    pub async fn auto_confirm(&mut self, run: &mut Run) -> Result<()> {
        if self.end_if_unbacked(run).await? {
            return Ok(());
        }
        self.transition(run, Event::Confirm, &Actor::System, Some("Auto-apply is on.".to_owned())).await
    }

    /// Keeps other runs out after this one has ended, until its state arrives or a person releases the workspace.
    pub fn hold(&mut self, run: &mut Run) {
        run.unsaved = true;
        self.workspace.held = true;
        self.workspace.active_run_id = Some(run.id);
        (self.workspace.locked_by_user_id, self.workspace.locked_by_run_id) = (None, Some(run.id));
    }

    pub async fn note_engine_lock(&mut self, run: RunId, engine_lock: EngineLock) -> Result<()> {
        let tracked = jobs::of_run(run).filter(jobs::Column::EngineLock.ne(EngineLock::Unknown));
        let Some(job) = self.tx.lock_all(tracked).await?.pop() else { return Ok(()) };
        self.tx.save(&Job { engine_lock, ..job }).await?;
        if engine_lock == EngineLock::Released && self.workspace.is_held_by(run) {
            let mut run = self.run(run).await?;
            self.settle(&mut run, "The final state arrived, so the workspace was released.").await?;
        }
        Ok(())
    }

    /// The engine of a run that had been given up has saved after all.
    pub async fn settle(&mut self, run: &mut Run, note: &str) -> Result<()> {
        if self.workspace.is_held_by(run.id) {
            (self.workspace.held, run.unsaved) = (false, false);
            let (organization, details) = (Some(self.workspace.organization_id), json!({"run": run.id}));
            audit::record_event(
                &self.tx,
                &Actor::System,
                organization,
                "workspace.release",
                self.workspace.id,
                details,
            )
            .await?;
        }
        self.tx.save(run).await?;
        timeline::record(&self.tx, run.id, None, &Actor::System, Some(note.to_owned())).await
    }

    pub async fn expire_if_stale(&mut self, run: &mut Run) -> Result<()> {
        let moved = run.setup.as_ref().is_some_and(|setup| setup.state != self.workspace.state_id);
        if moved && run.progress().allows(Event::GoStale) {
            self.end(run, Event::GoStale, STALE).await?;
        }
        Ok(())
    }

    async fn advance(&mut self) -> Result<()> {
        saved::expire(self, self.workspace.state_id != self.as_read.state_id).await?;
        if let Some(id) = self.workspace.active_run_id {
            let mut run = self.run(id).await?;
            self.supersede(&mut run).await?;
            self.expire_if_stale(&mut run).await?;
            if run.status == Status::Confirmed
                && self.may_release(&mut run).await?
                && self.workspace.locked_by_user_id.is_none()
            {
                self.workspace.locked_by_run_id = Some(id);
                self.step(&mut run, Event::Release).await?;
                if run.options.edit.is_some() {
                    self.adopt_proposal(&mut run).await?;
                    saved::expire(self, true).await?;
                }
            }
            if !run.status.is_final() || self.workspace.held {
                return Ok(());
            }
            (self.workspace.active_run_id, self.workspace.locked_by_run_id) = (None, None);
        }
        if self.workspace.is_locked() {
            return Ok(());
        }
        // It goes ahead of those in line, any of which would make it stale.
        for mut run in saved::plans(self.workspace.id, &[Status::Confirmed]).all(self.tx.db()).await? {
            if !self.may_release(&mut run).await? {
                // If it waits only for its run tasks, it keeps its place.
                if run.status == Status::Confirmed && !run.lacks_approvals() {
                    return Ok(());
                }
                continue;
            }
            let workspace = &mut self.workspace;
            (workspace.active_run_id, workspace.locked_by_run_id) = (Some(run.id), Some(run.id));
            (workspace.latest_run_id, workspace.configuration_id) = (Some(run.id), Some(run.configuration_id));
            return self.step(&mut run, Event::Release).await;
        }
        // A first in line that is still fetching keeps its place.
        let first = in_line(self.workspace.id).one(self.tx.db()).await?;
        if let Some(mut run) = first.filter(|run| run.status == Status::Pending) {
            (self.workspace.active_run_id, self.workspace.locked_by_run_id) = (Some(run.id), Some(run.id));
            self.admit(&mut run).await?;
        }
        Ok(())
    }

    async fn enqueue(&self, run: &Run, phase: Phase) -> Result<()> {
        let placement = match (phase, run.setup.as_deref()) {
            (Phase::Apply, Some(setup)) if !setup.sandboxed && setup.worker.is_some() => {
                // If its pool is gone, so is the agent, and the run waits and says so.
                let pool = pools::find(self.tx.db(), setup.pool).await?.map(|pool| pool.id);
                Placement { pool, needs_sandbox: false, worker: setup.worker }
            }
            _ => {
                let pool = workspaces::execution(self.tx.db(), &self.workspace).await?.pool();
                Placement { pool, needs_sandbox: phase == Phase::Apply, worker: None }
            }
        };
        jobs::enqueue_run(&self.tx, &self.workspace, run, phase, placement).await
    }

    /// To the pool that the workspace has now.
    pub async fn requeue(&self, job: Job) -> Result<()> {
        let pool_id = match job.pinned_worker_id {
            Some(_) => job.pool_id,
            None => workspaces::execution(self.tx.db(), &self.workspace).await?.pool(),
        };
        Job { pool_id, ..job }.requeue(&self.tx).await
    }

    async fn wind_up(&self, run: &Run, had_started: bool) -> Result<()> {
        if !had_started {
            let unstarted = jobs::Entity::delete_many().filter(jobs::Column::StartedAt.is_null());
            unstarted.filter(jobs::Column::RunId.eq(run.id)).exec(self.tx.db()).await?;
        }
        if run.options.edit.is_some() {
            self.drop_proposal(run).await?;
        }
        // A CLI shows only logs, so the reason goes into the one that it is waiting for.
        let awaited = match (run.plan_status, run.apply_status, run.status) {
            (PhaseStatus::Unreachable, ..) => Phase::Plan,
            (PhaseStatus::Finished, PhaseStatus::Unreachable, Status::Canceled | Status::Errored) => Phase::Apply,
            _ => return Ok(()),
        };
        match &run.reason {
            Some(reason) => Log::new(run.id, awaited).say(self.app, &self.tx, &format!("Error: {reason}")).await,
            None => Ok(()),
        }
    }

    pub(super) async fn record(&self, run: &Run, actor: &Actor, action: &str, note: Option<String>) -> Result<()> {
        let (id, workspace, status) = (run.id, run.workspace_id, run.status);
        self.tx.notify(Topic::Log(id));
        self.tx.afterwards(move || tracing::info!(run_id = %id, workspace_id = %workspace, "The run is {status}"));
        let details = json!({"workspace": workspace, "hashes": run.hashes});
        let audited = (!run.is_assessment())
            .then(|| appending(&audit::row(actor, Some(self.workspace.organization_id), action, id, details)));
        let step = notifications::events::Step::of(&self.workspace, run, actor, action == "run.create");
        let notable = step.map(|step| outbox::pushing(&self.tx, outbox::Event::Notable { run: id, step }));
        let is_news = !matches!(status, Status::Fetching | Status::PlanQueued | Status::Planning | Status::ApplyQueued);
        let event = is_news.then(|| outbox::pushing(&self.tx, outbox::Event::RunChanged { run: id, status }));
        self.tx
            .append_all(
                appending(&timeline::moment(id, Some(status), actor, note)),
                [event, notable, audited].into_iter().flatten(),
            )
            .await
    }
}
