//! Which of the waiting workers gets which of the waiting jobs.

use std::collections::HashMap;

use crate::id::{OrganizationId, PoolId, WorkerId};
use crate::wire::JobKind;

/// Waiting jobs that differ in nothing but their age.
#[derive(Debug, Clone)]
pub struct Lane {
    pub organization: OrganizationId,
    pub pool: Option<PoolId>,
    pub kind: JobKind,
    /// Lower goes first.
    pub priority: i32,
    pub needs_sandbox: bool,
    pub pinned_to: Option<WorkerId>,
    /// The id of its oldest job.
    pub oldest: i64,
    pub length: u64,
}

/// A free slot of a worker.
#[derive(Debug, Clone)]
pub struct Taker {
    pub worker: WorkerId,
    pub pool: Option<PoolId>,
    pub sandboxed: bool,
    pub kinds: Vec<JobKind>,
}

/// How much each organization has running, and may have.
#[derive(Debug, Default)]
pub struct Load {
    pub runs: HashMap<OrganizationId, u64>,
    pub checkouts: HashMap<OrganizationId, u64>,
    /// On plans and applies.
    pub limits: HashMap<OrganizationId, u64>,
}

impl Taker {
    fn suits(&self, lane: &Lane) -> bool {
        self.pool == lane.pool
            && self.kinds.contains(&lane.kind)
            && (self.sandboxed || !lane.needs_sandbox)
            && lane.pinned_to.is_none_or(|worker| worker == self.worker)
    }
}

impl Load {
    pub fn add(&mut self, organization: OrganizationId, kind: JobKind, count: u64) {
        let counts = if kind == JobKind::Checkout { &mut self.checkouts } else { &mut self.runs };
        *counts.entry(organization).or_default() += count;
    }

    fn running(&self, lane: &Lane) -> u64 {
        let counts = if lane.kind == JobKind::Checkout { &self.checkouts } else { &self.runs };
        counts.get(&lane.organization).copied().unwrap_or(0)
    }

    /// How many of the lane's jobs the limit lets start.
    pub fn room(&self, lane: &Lane) -> u64 {
        let limit = self.limits.get(&lane.organization).filter(|_| lane.kind != JobKind::Checkout);
        limit.map_or(lane.length, |limit| limit.saturating_sub(self.running(lane)).min(lane.length))
    }
}

/// For each lane, the indexes of its takers. Jobs go by priority, then to the organization with the fewest running,
/// then oldest first; and each to the first taker that suits it.
pub fn allot(lanes: &[Lane], takers: &[&Taker], mut load: Load) -> Vec<Vec<usize>> {
    let (mut open, mut free) = (Vec::from_iter(lanes.iter().cloned().enumerate()), Vec::from_iter(0..takers.len()));
    let mut allotted = vec![Vec::new(); lanes.len()];
    while !free.is_empty() {
        let urgency = |lane: &Lane| (lane.priority, load.running(lane), lane.oldest);
        let Some(next) = (0..open.len()).min_by_key(|&at| urgency(&open[at].1)) else { break };
        let (index, lane) = &mut open[next];
        match free.iter().position(|&taker| takers[taker].suits(lane)).filter(|_| load.room(lane) > 0) {
            Some(at) => {
                allotted[*index].push(free.remove(at));
                lane.length -= 1;
                load.add(lane.organization, lane.kind, 1);
            }
            None => drop(open.swap_remove(next)),
        }
    }
    allotted
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plans(organization: OrganizationId, oldest: i64, length: u64) -> Lane {
        let (pool, needs_sandbox, pinned_to) = Default::default();
        Lane { organization, pool, kind: JobKind::Plan, priority: 1, needs_sandbox, pinned_to, oldest, length }
    }

    fn taker() -> Taker {
        let kinds = vec![JobKind::Apply, JobKind::Plan, JobKind::Checkout];
        Taker { worker: WorkerId::generate(), pool: None, sandboxed: true, kinds }
    }

    #[test]
    fn applies_go_first_and_a_long_queue_starves_no_other_organization() {
        let (big, small) = (OrganizationId::generate(), OrganizationId::generate());
        let apply = Lane { kind: JobKind::Apply, priority: 0, ..plans(big, 900, 1) };
        let lanes = [plans(big, 1, 500), plans(small, 600, 2), apply];
        assert_eq!(allot(&lanes, &[&taker(); 5], Load::default()), [vec![2, 4], vec![1, 3], vec![0]]);
    }

    #[test]
    fn a_limit_counts_plans_and_applies_and_no_checkout() {
        let own = OrganizationId::generate();
        let load = Load { runs: [(own, 1)].into(), limits: [(own, 3)].into(), ..Load::default() };
        let lanes = [plans(own, 1, 9), Lane { kind: JobKind::Checkout, priority: 0, ..plans(own, 20, 4) }];
        let allotted = allot(&lanes, &[&taker(); 9], load);
        assert_eq!(Vec::from_iter(allotted.iter().map(Vec::len)), [2, 4]);
    }

    #[test]
    fn a_job_goes_only_to_its_pool_its_worker_and_a_sandbox_if_it_needs_one() {
        let (own, pool) = (OrganizationId::generate(), Some(PoolId::generate()));
        let (bare, agent, planner) = (Taker { sandboxed: false, ..taker() }, Taker { pool, ..taker() }, taker());
        let lanes = [
            Lane { pinned_to: Some(planner.worker), ..plans(own, 1, 5) },
            Lane { needs_sandbox: true, ..plans(own, 2, 5) },
            Lane { pool, ..plans(own, 3, 5) },
        ];
        assert_eq!(allot(&lanes, &[&bare, &agent, &planner], Load::default()), [vec![2], vec![], vec![1]]);
    }
}
