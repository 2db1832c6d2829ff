//! How a run passes its stages. Its stages and checks change only while its workspace is locked.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::gates::{Stage, Verdict, Weight};
use terrace_model::id::{CheckId, RunId};
use terrace_model::lifecycle::{Event, Status};
use terrace_model::names;

use super::stage::Override;
use super::{Check, RunStage, check, stage};
use crate::access::Permit;
use crate::access::actions::OverridePolicies;
use crate::platform::Json;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, now};
use crate::runs::queue::Queue;
use crate::runs::{self, Run, timeline};
use crate::{App, Error, Result, audit, policies, tasks};

/// Changes checks that are still running, and moves their run on. Says whether all of them were.
pub async fn answer(app: &App, run: RunId, ids: &[CheckId], mut change: impl FnMut(&mut Check)) -> Result<bool> {
    let Some(run) = runs::by_ids(app, [run]).await?.pop() else { return Ok(false) };
    let mut queue = Queue::open(app, run.workspace_id).await?;
    let running = check::Entity::find().filter(check::Column::Status.eq(Verdict::Running));
    let mut checks = queue.tx.lock_all(running.filter(check::Column::Id.is_in(ids.iter().copied()))).await?;
    for check in &mut checks {
        change(check);
        check.updated_at = now();
        if !check.status.is_open() {
            (check.due_at, check.deadline) = (None, None);
        }
        queue.tx.save(check).await?;
    }
    if let Some(check) = checks.first() {
        let mut run = queue.run(run.id).await?;
        queue.weigh(&mut run, check.stage).await?;
    }
    queue.commit().await.map(|_| checks.len() == ids.len())
}

/// Lets a plan go on although mandatory policies failed. Someone must still confirm it.
pub async fn override_policies(app: &App, permit: Permit<OverridePolicies>, reason: &str) -> Result<()> {
    let reason = names::paragraph("comment", reason, 2000)?;
    let mut queue = Queue::open(app, permit.workspace().id).await?;
    let mut run = queue.run(permit.target()).await?;
    if run.status != Status::PostPlanAwaitingDecision {
        return Err(Error::conflict("The run is not waiting for an override."));
    } else if reason.is_empty() {
        return Err(Error::invalid("comment", "An override needs a reason: give it as the comment."));
    }
    let failed = queue.checks(run.id, Stage::PostPlan).await?.into_iter().filter(|one| one.weight() != Weight::Nothing);
    let details =
        json!({"reason": reason, "policy_sets": Vec::from_iter(failed.map(|one| one.name)), "hashes": run.hashes});
    audit::record(&queue.tx, &permit, details).await?;
    timeline::record(&queue.tx, run.id, None, permit.actor(), Some(format!("Overrode the policies: {reason}"))).await?;
    let overridden = Some(Json(Override { by: permit.actor().name(), reason }));
    let stage = queue.stage(run.id, Stage::PostPlan).await?;
    queue.tx.save(&RunStage { status: Verdict::Passed, overridden, updated_at: now(), ..stage }).await?;
    // Its CLI has gone, and whoever overrides need not be someone who may apply.
    (run.auto_apply, run.polled_at) = (false, None);
    queue.finish_planning(&mut run).await?;
    queue.commit().await.map(drop)
}

fn is_checked(run: &Run) -> bool {
    run.options.edit.is_none() && !run.is_assessment()
}

impl Queue<'_> {
    /// For a new run. The CLIs look for its stages at once.
    pub(crate) async fn bind_checks(&mut self, run: &mut Run) -> Result<()> {
        if is_checked(run) {
            let checks = tasks::attachments::checks_for(&self.tx, run).await?;
            self.add_checks(run, checks).await?;
        }
        self.bind_policies(run).await
    }

    /// Also when the plan starts, so that a run that has waited meets the sets that were attached meanwhile.
    pub(crate) async fn bind_policies(&mut self, run: &mut Run) -> Result<()> {
        if !is_checked(run) {
            return Ok(());
        }
        let mut sets = policies::links::sets_over(self.tx.db(), &self.workspace).await?;
        if run.stages.contains(&Stage::PostPlan) {
            let bound = self.checks(run.id, Stage::PostPlan).await?;
            sets.retain(|set| bound.iter().all(|check| check.policy_set_id != Some(set.id)));
        }
        let checks = sets
            .into_iter()
            .map(|set| Check { policy_set_id: Some(set.id), ..Check::new(run.id, Stage::PostPlan, set.name) });
        let checks = checks.collect();
        self.add_checks(run, checks).await
    }

    async fn add_checks(&mut self, run: &mut Run, checks: Vec<Check>) -> Result<()> {
        for check in &checks {
            if run.stages.insert(check.stage) {
                self.tx
                    .insert(&RunStage {
                        id: stage::id(run.id, check.stage),
                        run_id: run.id,
                        stage: check.stage,
                        status: Verdict::Pending,
                        overridden: None,
                        created_at: now(),
                        started_at: None,
                        updated_at: now(),
                    })
                    .await?;
                self.tx.save(run).await?;
            }
            self.tx.insert(check).await?;
        }
        Ok(())
    }

    /// The run's turn has come.
    pub(crate) async fn admit(&mut self, run: &mut Run) -> Result<()> {
        if !run.stages.contains(&Stage::PrePlan) {
            return self.step(run, Event::Admit).await;
        }
        self.step(run, Event::CheckBeforePlan).await?;
        self.open_stage(run.id, Stage::PrePlan).await
    }

    /// The plan is made.
    pub(crate) async fn check_plan(&mut self, run: &mut Run) -> Result<()> {
        if !run.stages.contains(&Stage::PostPlan) {
            return self.finish_planning(run).await;
        }
        self.step(run, Event::CheckPlan).await?;
        self.open_stage(run.id, Stage::PostPlan).await
    }

    /// The first time that this is asked, it starts the stage.
    pub(crate) async fn passes_before_apply(&mut self, run: &Run) -> Result<bool> {
        if !run.stages.contains(&Stage::PreApply) {
            return Ok(true);
        }
        match self.stage(run.id, Stage::PreApply).await?.status {
            Verdict::Pending => self.open_stage(run.id, Stage::PreApply).await.map(|()| false),
            status => Ok(status == Verdict::Passed),
        }
    }

    /// The run has ended.
    pub(crate) async fn close_stages(&self, run: &Run) -> Result<()> {
        let closed = |status| match status {
            Verdict::Pending => Verdict::Unreachable,
            Verdict::Running => Verdict::Canceled,
            Verdict::AwaitingOverride => Verdict::Failed,
            ended => ended,
        };
        for &at in run.stages.iter() {
            let stage = self.stage(run.id, at).await?;
            if at == Stage::PostApply && run.status == Status::Applied {
                self.open_stage(run.id, at).await?;
            } else if closed(stage.status) != stage.status {
                self.tx.save(&RunStage { status: closed(stage.status), updated_at: now(), ..stage }).await?;
                for check in self.checks(run.id, at).await?.into_iter().filter(|check| check.status.is_open()) {
                    let (status, due_at, deadline) = (closed(check.status), None, None);
                    self.tx.save(&Check { status, due_at, deadline, updated_at: now(), ..check }).await?;
                }
            }
        }
        Ok(())
    }

    async fn open_stage(&self, run: RunId, at: Stage) -> Result<()> {
        let (status, started_at, updated_at) = (Verdict::Running, Some(now()), now());
        self.tx.save(&RunStage { status, started_at, updated_at, ..self.stage(run, at).await? }).await?;
        for check in self.checks(run, at).await? {
            let deadline = check.task_id.map(|_| now() + self.app.settings.limits.task_time);
            self.tx.save(&Check { status, started_at, updated_at, due_at: started_at, deadline, ..check }).await?;
        }
        self.tx.notify(Topic::Checks);
        Ok(())
    }

    async fn weigh(&mut self, run: &mut Run, at: Stage) -> Result<()> {
        let checks = self.checks(run.id, at).await?;
        let status = Verdict::of(checks.iter().map(Check::weight), run.hashes.is_some());
        if status == Verdict::Running {
            return Ok(());
        }
        self.tx.save(&RunStage { status, updated_at: now(), ..self.stage(run.id, at).await? }).await?;
        match (at, status) {
            (Stage::PrePlan, Verdict::Passed) => self.step(run, Event::Admit).await,
            (Stage::PostPlan, Verdict::Passed) => self.finish_planning(run).await,
            (Stage::PostPlan, Verdict::AwaitingOverride) => self.step(run, Event::AwaitOverride).await,
            // The commit releases a confirmed run.
            (Stage::PreApply, Verdict::Passed) => Ok(()),
            (Stage::PostApply, _) => self.tx.save(&Run { sealed_variables: None, ..run.clone() }).await,
            _ => {
                let blocking = checks.iter().filter(|check| check.weight() != Weight::Nothing);
                let names = Vec::from_iter(blocking.map(|check| check.name.as_str())).join(", ");
                self.end(run, Event::Fail, format!("A mandatory check did not pass: {names}.")).await
            }
        }
    }

    async fn stage(&self, run: RunId, at: Stage) -> Result<RunStage> {
        stage::Entity::find_by_id(stage::id(run, at)).require(self.tx.db()).await
    }

    async fn checks(&self, run: RunId, at: Stage) -> Result<Vec<Check>> {
        let own = check::Entity::find().filter(check::Column::RunId.eq(run)).filter(check::Column::Stage.eq(at));
        Ok(own.order_by_asc(check::Column::Name).all(self.tx.db()).await?)
    }
}
