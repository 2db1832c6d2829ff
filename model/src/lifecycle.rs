//! A run's lifecycle, with HCP Terraform's status names. Every change of status goes through [`next`].

use crate::text_enum;

text_enum! {
    pub enum Status {
        Fetching,
        Pending,
        PrePlanRunning,
        PlanQueued,
        Planning,
        PostPlanRunning,
        PostPlanAwaitingDecision,
        Planned,
        PlannedAndSaved,
        Confirmed,
        ApplyQueued,
        Applying,
        Applied,
        PlannedAndFinished,
        Discarded,
        Errored,
        Canceled,
    }
}

text_enum! {
    pub enum Phase { Plan, Apply }
}

text_enum! {
    pub enum PhaseStatus { Pending, Queued, Running, Finished, Errored, Canceled, Unreachable }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray)]
pub enum Event {
    /// The commit is packed.
    Fetch,
    /// The run's turn in the queue has come, and run tasks have their say first.
    CheckBeforePlan,
    /// The run's turn in the queue has come, or those tasks have passed.
    Admit,
    StartPlan,
    /// The plan's worker was lost, and another may try.
    RetryPlan,
    /// The plan is made, and policies or run tasks must pass it.
    CheckPlan,
    /// A mandatory policy failed, and someone may override it.
    AwaitOverride,
    /// The plan has changes and may be applied.
    AwaitConfirmation,
    /// The same, for a plan that waits outside the queue.
    Save,
    /// The plan is empty, or may never be applied.
    FinishAtPlan,
    Confirm,
    /// Nothing holds the confirmed run back any longer.
    Release,
    StartApply,
    FinishApply,
    Fail,
    Discard,
    /// It was meant to be applied, and will not be. A CLI that waits for the apply must see a failure.
    Refuse,
    /// A cancel took effect.
    Stop,
    /// The state moved after the plan was made.
    GoStale,
    /// The server was restored from a backup, so nobody knows how far the run got.
    Abandon,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub run: Status,
    pub plan: PhaseStatus,
    pub apply: PhaseStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("A run that is {} cannot be {}.", .from.to_string().replace('_', " "), .event.participle())]
pub struct Refused {
    pub from: Status,
    pub event: Event,
}

/// The page's buttons and the API's `actions` ask this too.
pub fn next(from: Progress, event: Event) -> Result<Progress, Refused> {
    let run = next_status(from.run, event).ok_or(Refused { from: from.run, event })?;
    let (plan, apply) = match run {
        Status::Fetching | Status::Pending | Status::PrePlanRunning => (PhaseStatus::Pending, PhaseStatus::Pending),
        Status::PlanQueued => (PhaseStatus::Queued, PhaseStatus::Pending),
        Status::Planning => (PhaseStatus::Running, PhaseStatus::Pending),
        Status::PostPlanRunning
        | Status::PostPlanAwaitingDecision
        | Status::Planned
        | Status::PlannedAndSaved
        | Status::Confirmed => (PhaseStatus::Finished, PhaseStatus::Pending),
        Status::ApplyQueued => (PhaseStatus::Finished, PhaseStatus::Queued),
        Status::Applying => (PhaseStatus::Finished, PhaseStatus::Running),
        Status::Applied => (PhaseStatus::Finished, PhaseStatus::Finished),
        Status::PlannedAndFinished => (PhaseStatus::Finished, PhaseStatus::Unreachable),
        // A phase that never ran ends `unreachable`; left `pending`, it would make a CLI wait forever.
        Status::Discarded | Status::Errored | Status::Canceled => {
            let cut_short = if run == Status::Errored { PhaseStatus::Errored } else { PhaseStatus::Canceled };
            match (from.plan, from.apply) {
                (_, PhaseStatus::Running) => (PhaseStatus::Finished, cut_short),
                (PhaseStatus::Finished, _) => (PhaseStatus::Finished, PhaseStatus::Unreachable),
                (PhaseStatus::Running, _) => (cut_short, PhaseStatus::Unreachable),
                _ => (PhaseStatus::Unreachable, PhaseStatus::Unreachable),
            }
        }
    };
    Ok(Progress { run, plan, apply })
}

fn next_status(from: Status, event: Event) -> Option<Status> {
    use {Event::*, Status::*};
    Some(match (from, event) {
        (Fetching, Fetch) => Pending,
        (Pending, CheckBeforePlan) => PrePlanRunning,
        (Pending | PrePlanRunning, Admit) | (Planning, RetryPlan) => PlanQueued,
        (PlanQueued, StartPlan) => Planning,
        (Planning, CheckPlan) => PostPlanRunning,
        (PostPlanRunning, AwaitOverride) => PostPlanAwaitingDecision,
        (Planning | PostPlanRunning | PostPlanAwaitingDecision, AwaitConfirmation) => Planned,
        (Planning | PostPlanRunning | PostPlanAwaitingDecision, Save) => PlannedAndSaved,
        (Planning | PostPlanRunning, FinishAtPlan) => PlannedAndFinished,
        (Planned | PlannedAndSaved, Confirm) => Confirmed,
        (Confirmed, Release) => ApplyQueued,
        (ApplyQueued, StartApply) => Applying,
        (Applying, FinishApply) => Applied,
        (Fetching | PrePlanRunning | Planning | PostPlanRunning | Confirmed | Applying, Fail) => Errored,
        (Fetching | Pending, Discard) | (PostPlanAwaitingDecision | Planned | PlannedAndSaved, Discard | GoStale) => {
            Discarded
        }
        // A CLI that waits on a run takes `discarded` for success.
        (PostPlanRunning | Confirmed | ApplyQueued, GoStale) | (Planned | Confirmed, Refuse) => Canceled,
        (
            Fetching | Pending | PrePlanRunning | PlanQueued | Planning | PostPlanRunning | Confirmed | ApplyQueued
            | Applying,
            Stop,
        ) => Canceled,
        (unfinished, Abandon) if !unfinished.is_final() => Errored,
        // No wildcard, so a new status or event does not compile until someone has placed it.
        (
            Fetching
            | Pending
            | PrePlanRunning
            | PlanQueued
            | Planning
            | PostPlanRunning
            | PostPlanAwaitingDecision
            | Planned
            | Confirmed
            | ApplyQueued
            | Applying
            | Applied
            | PlannedAndSaved
            | PlannedAndFinished
            | Discarded
            | Errored
            | Canceled,
            Fetch | CheckBeforePlan | Admit | StartPlan | RetryPlan | CheckPlan | AwaitOverride | AwaitConfirmation
            | FinishAtPlan | Confirm | Release | StartApply | FinishApply | Save | Fail | Discard | Refuse | Stop
            | GoStale | Abandon,
        ) => return None,
    })
}

impl Progress {
    pub const FETCHING: Self = Self { run: Status::Fetching, ..Self::PENDING };
    pub const PENDING: Self = Self { run: Status::Pending, plan: PhaseStatus::Pending, apply: PhaseStatus::Pending };

    pub fn allows(self, event: Event) -> bool {
        next(self, event).is_ok()
    }

    pub fn of(self, phase: Phase) -> PhaseStatus {
        match phase {
            Phase::Plan => self.plan,
            Phase::Apply => self.apply,
        }
    }
}

impl Status {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Applied | Self::PlannedAndFinished | Self::Discarded | Self::Errored | Self::Canceled)
    }

    pub fn unfinished() -> impl Iterator<Item = Self> {
        <Self as strum::VariantArray>::VARIANTS.iter().copied().filter(|status| !status.is_final())
    }

    /// Whether an engine may be running for it.
    pub fn is_executing(self) -> bool {
        matches!(self, Self::Planning | Self::Applying)
    }
}

impl PhaseStatus {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Queued | Self::Running)
    }
}

impl Event {
    fn participle(self) -> &'static str {
        match self {
            Self::Fetch => "fetched",
            Self::Admit | Self::RetryPlan | Self::Release => "queued",
            Self::StartPlan | Self::AwaitConfirmation | Self::Save | Self::FinishAtPlan => "planned",
            Self::CheckBeforePlan | Self::CheckPlan | Self::AwaitOverride => "checked",
            Self::Confirm => "confirmed",
            Self::StartApply | Self::FinishApply => "applied",
            Self::Fail | Self::Abandon => "failed",
            Self::Discard | Self::GoStale => "discarded",
            Self::Stop | Self::Refuse => "canceled",
        }
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    /// Every reachable step, as (from, event, to).
    fn steps() -> Vec<(Progress, Event, Progress)> {
        let (mut seen, mut steps, mut visited) = (vec![Progress::FETCHING], Vec::new(), 0);
        while let Some(&from) = seen.get(visited) {
            visited += 1;
            for (event, to) in Event::VARIANTS.iter().filter_map(|&event| Some((event, next(from, event).ok()?))) {
                steps.push((from, event, to));
                if !seen.contains(&to) {
                    seen.push(to);
                }
            }
        }
        steps
    }

    #[test]
    fn a_final_run_never_changes_and_leaves_no_phase_waiting() {
        for (from, _, to) in steps() {
            assert!(!from.run.is_final());
            assert_eq!(to.run.is_final(), to.plan.is_over() && to.apply.is_over(), "{to:?}");
        }
    }

    #[test]
    fn a_person_can_end_any_unfinished_run() {
        for (from, ..) in steps() {
            assert!(from.allows(Event::Stop) || from.allows(Event::Discard), "{from:?}");
        }
    }

    #[test]
    fn a_started_apply_is_never_queued_again() {
        assert!(steps().iter().filter(|(from, ..)| from.run == Status::Applying).all(|(.., to)| to.run.is_final()));
    }

    #[test]
    fn a_confirmed_run_that_goes_stale_is_canceled_before_its_apply() {
        let confirmed = Progress { run: Status::Confirmed, plan: PhaseStatus::Finished, apply: PhaseStatus::Pending };
        let ended = Progress { run: Status::Canceled, apply: PhaseStatus::Unreachable, ..confirmed };
        assert_eq!(next(confirmed, Event::GoStale), Ok(ended));
        assert_eq!(next(ended, Event::Confirm).unwrap_err().to_string(), "A run that is canceled cannot be confirmed.");
    }
}
