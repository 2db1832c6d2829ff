//! Hands waiting jobs to waiting workers. One task in each server looks at the queue for all of them, so an idle worker
//! costs no query, and a busy queue one transaction for many claims.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use sea_orm::sea_query::{Expr, LockBehavior, LockType};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use strum::VariantArray;
use terrace_model::dispatch::{self, Lane, Load, Taker};
use terrace_model::id::{LeaseId, PoolId};
use terrace_model::wire::{Claim, JobKind};
use tokio::sync::{Mutex, mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::lanes::{self, Limits};
use crate::background::report;
use crate::jobs::{self, Column, Entity, Job};
use crate::organizations::entity as organization;
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, now};
use crate::{App, Error, Result};

const HOLD: Duration = Duration::from_secs(20);
/// Finds jobs that the bus did not announce.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Summing up a queue takes time in proportion to its length, so the summary of a long one serves for a while.
const LONG_QUEUE: u64 = 500;
const SUMMARY_SERVES: Duration = Duration::from_millis(250);

/// Where claims arrive.
pub struct Lobby {
    door: mpsc::UnboundedSender<Waiter>,
    arrivals: Mutex<mpsc::UnboundedReceiver<Waiter>>,
    last_round: watch::Sender<Instant>,
}

struct Waiter {
    lease: LeaseId,
    taker: Taker,
    until: Instant,
    /// Only the dispatcher drops it, so that no claim ends while it is being granted.
    answer: oneshot::Sender<JobKind>,
}

impl Default for Lobby {
    fn default() -> Self {
        let (door, arrivals) = mpsc::unbounded_channel();
        Self { door, arrivals: Mutex::new(arrivals), last_round: watch::Sender::new(Instant::now()) }
    }
}

impl Lobby {
    /// Never much over [`LOOK_EVERY`], unless the dispatcher is stuck.
    pub(crate) fn unattended_for(&self) -> Duration {
        self.last_round.borrow().elapsed()
    }
}

/// Waits a while for a job. A repeated claim finds the job that the first one got.
pub(super) async fn claim(app: &App, lease: LeaseId, claim: Claim, pool: Option<PoolId>) -> Result<Option<JobKind>> {
    if let Some(job) = jobs::leased(lease).one(app.db.reader()).await? {
        return if job.pool_id == pool { Ok(Some(job.kind)) } else { Err(Error::LeaseLost) };
    }
    let kinds = JobKind::VARIANTS.iter().copied().filter(|kind| claim.kinds.contains(kind)).collect();
    let (taker, (answer, granted)) =
        (Taker { worker: claim.worker, pool, sandboxed: claim.sandboxed, kinds }, oneshot::channel());
    app.lobby.door.send(Waiter { lease, taker, until: Instant::now() + HOLD, answer }).ok();
    Ok(app.closing.run_until_cancelled(granted).await.and_then(Result::ok))
}

pub async fn run(app: &App) {
    let (mut arrivals, mut news) = (app.lobby.arrivals.lock().await, app.db.bus.subscribe(Topic::Jobs));
    let (mut ticks, mut waiting) = (tokio::time::interval(LOOK_EVERY), Vec::<Waiter>::new());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // The kinds of which no job waited at the last look, with no news since.
    let mut absent = BTreeSet::new();
    let mut long = None::<(Instant, Vec<Lane>, Limits)>;
    loop {
        tokio::select! {
            Some(waiter) = arrivals.recv() => waiting.push(waiter),
            _ = news.wait(Duration::MAX) => absent.clear(),
            time = ticks.tick() => {
                absent.clear();
                waiting.retain(|waiter| waiter.until > time && !waiter.answer.is_closed());
                app.presence.hear(waiting.iter().map(|waiter| waiter.taker.worker));
            }
        }
        app.lobby.last_round.send_replace(Instant::now());
        waiting.extend(std::iter::from_fn(|| arrivals.try_recv().ok()));
        let is_wanted = |kind: &JobKind| waiting.iter().any(|waiter| waiter.taker.kinds.contains(kind));
        let kinds: Vec<_> =
            JobKind::VARIANTS.iter().copied().filter(|kind| !absent.contains(kind) && is_wanted(kind)).collect();
        if kinds.is_empty() {
            continue;
        }
        let looking = async {
            if let Some((_, lanes, limits)) = long.as_ref().filter(|(at, ..)| at.elapsed() < SUMMARY_SERVES) {
                return hand_out(app, lanes, limits.clone(), &mut waiting).await;
            }
            absent.extend(kinds.iter().copied());
            let (mut lanes, limits) = lanes::waiting(app.db.reader(), &kinds).await?;
            absent.retain(|&kind| lanes.iter().all(|lane| lane.kind != kind));
            let before = waiting.len();
            hand_out(app, &lanes, limits.clone(), &mut waiting).await?;
            // Only a fresh look may hand out an assessment, or it could pass a run that was queued meanwhile.
            lanes.retain(|lane| lane.priority != jobs::ASSESSMENT_PRIORITY);
            let is_long_and_moving =
                lanes.iter().map(|lane| lane.length).sum::<u64>() > LONG_QUEUE && waiting.len() < before;
            long = is_long_and_moving.then(|| (Instant::now(), lanes, limits));
            Ok(())
        };
        report("handing out jobs", looking.await);
    }
}

async fn hand_out(app: &App, lanes: &[Lane], limits: Limits, waiting: &mut Vec<Waiter>) -> Result<()> {
    if lanes.is_empty() {
        return Ok(());
    }
    // A worker whose connection stalled repeats its claim, and hears only the answer to the newest.
    let mut leases = HashSet::new();
    waiting.reverse();
    waiting.retain(|waiter| !waiter.answer.is_closed() && leases.insert(waiter.lease));
    waiting.reverse();
    let takers = Vec::from_iter(waiting.iter().map(|waiter| &waiter.taker));
    let is_contested = !limits.is_empty() || lanes.iter().any(|lane| lane.organization != lanes[0].organization);
    let load = if is_contested { lanes::load(app.db.reader(), limits.clone()).await? } else { Load::default() };
    let mut allotted = dispatch::allot(lanes, &takers, load);
    if allotted.iter().all(Vec::is_empty) {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    if !limits.is_empty() {
        // Servers take turns at an organization that has a limit, and count again.
        let limited = organization::Entity::find().filter(organization::Column::Id.is_in(limits.keys().copied()));
        tx.lock_all(limited.order_by_asc(organization::Column::Id)).await?;
        allotted = dispatch::allot(lanes, &takers, lanes::load(tx.db(), limits).await?);
    }
    // A repeat of a claim may have reached another server.
    let asked = allotted.iter().flatten().map(|&index| waiting[index].lease);
    let earlier = Entity::find().filter(Column::LeaseId.is_in(asked)).all(tx.db()).await?;
    let mut granted: HashMap<_, _> = earlier.iter().filter_map(|job| Some((job.lease_id?, job.kind))).collect();
    let mut claimed = Vec::new();
    for (lane, indexes) in lanes.iter().zip(allotted) {
        let waiters = indexes.iter().map(|&index| &waiting[index]).filter(|one| !granted.contains_key(&one.lease));
        claimed.extend(grant(app, &tx, lane, waiters.collect()).await?);
    }
    tx.commit().await?;
    for (lease, job) in claimed {
        app.metrics.job_claimed(job.kind, job.queued_at);
        granted.insert(lease, job.kind);
    }
    for waiter in waiting.extract_if(.., |waiter| granted.contains_key(&waiter.lease)) {
        waiter.answer.send(granted[&waiter.lease]).ok();
    }
    Ok(())
}

async fn grant(app: &App, tx: &Tx, lane: &Lane, waiters: Vec<&Waiter>) -> Result<Vec<(LeaseId, Job)>> {
    let mut claimed = Vec::new();
    if waiters.is_empty() {
        return Ok(claimed);
    }
    let first = lanes::jobs_in(lane).limit(waiters.len() as u64);
    let jobs = first.lock_with_behavior(LockType::NoKeyUpdate, LockBehavior::SkipLocked).all(tx.db()).await?;
    for (waiter, job) in waiters.into_iter().zip(jobs) {
        Entity::update_many()
            .col_expr(Column::LeaseId, Expr::value(waiter.lease))
            .col_expr(Column::WorkerId, Expr::value(waiter.taker.worker))
            .col_expr(Column::LeaseExpiresAt, Expr::value(now() + app.settings.lease))
            .filter(Column::Id.eq(job.id))
            .exec(tx.db())
            .await?;
        claimed.push((waiter.lease, job));
    }
    Ok(claimed)
}
