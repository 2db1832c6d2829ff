//! Runs that a newer commit, or the end of their workspace, has made pointless.

use sea_orm::{ColumnTrait, QueryFilter};
use terrace_model::id::RunId;
use terrace_model::lifecycle::{Event, Status};

use super::queue::{self, Queue};
use super::{Column, Origin, Run, timeline};
use crate::Result;
use crate::access::Actor;
use crate::platform::db::now;

const OF_COMMITS: [Origin; 3] = [Origin::Push, Origin::Preview, Origin::Promotion];

impl Queue<'_> {
    /// Of the pushes that would wait for a person, only the newest is kept. A plan under way is left to finish.
    pub(super) async fn supersede(&mut self, active: &mut Run) -> Result<()> {
        if !self.workspace.supersedes || self.workspace.latest_run_id == Some(active.id) {
            return Ok(());
        }
        let mut pushes =
            queue::in_line(self.workspace.id).filter(Column::Origin.is_in(OF_COMMITS)).all(self.tx.db()).await?;
        let Some(newest) = pushes.pop().filter(|newest| newest.number > active.number) else { return Ok(()) };
        let is_waiting = OF_COMMITS.contains(&active.origin)
            && matches!(active.status, Status::Planned | Status::PostPlanAwaitingDecision);
        for run in pushes.iter_mut().filter(|run| !run.auto_apply).chain(is_waiting.then_some(active)) {
            self.end(run, Event::Discard, format!("Run #{}, of a newer commit, replaced this one.", newest.number))
                .await?;
        }
        Ok(())
    }

    /// Discards the runs that wait in line or for a person. Says whether one is left that is still at work.
    pub(crate) async fn discard_waiting(&mut self, reason: &str) -> Result<bool> {
        let mut all = queue::in_line(self.workspace.id).all(self.tx.db()).await?;
        if let Some(id) = self.workspace.active_run_id {
            all.push(self.run(id).await?);
        }
        for run in all.iter_mut().filter(|run| run.is_discardable() || run.status == Status::Confirmed) {
            self.end_waiting(run, reason).await?;
        }
        Ok(all.iter().any(|run| !run.status.is_final()))
    }

    /// For a run that no engine is at work on. Once it is confirmed, it can only be canceled.
    pub(crate) async fn end_waiting(&mut self, run: &mut Run, reason: &str) -> Result<()> {
        self.end(run, if run.is_discardable() { Event::Discard } else { Event::Stop }, reason).await
    }

    /// Cancels a plan, unless it has ended.
    pub(crate) async fn withdraw(&mut self, id: RunId, reason: &str) -> Result<()> {
        let mut run = self.run(id).await?;
        if !run.is_cancelable() {
            return Ok(());
        }
        run.cancel_requested_at = Some(now());
        if !run.status.is_executing() {
            return self.end(&mut run, Event::Stop, reason).await;
        }
        self.tx.save(&run).await?;
        timeline::record(&self.tx, id, None, &Actor::System, Some(reason.to_owned())).await
    }
}
