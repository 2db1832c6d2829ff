//! The server's own work. Each task is safe to run on several servers at once.

use std::time::{Duration, Instant};

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use terrace_model::lifecycle::Status;

use crate::notifications::{self, deliveries};
use crate::platform::blobs;
use crate::platform::bus::Topic;
use crate::platform::outbox::{self, Event};
use crate::policies::{evaluator, judge};
use crate::tasks::call;
use crate::workers::{dispatch, leases, presence};
use crate::{
    App, Result, assessments, configurations, expiry, identity, maintenance, previews, registry, run_triggers, runs,
    schedules, states, vcs,
};

const SECOND: Duration = Duration::from_secs(1);
/// To other people's servers, which may hang.
const CALLS_AT_ONCE: usize = 200;

/// Runs until the server is closing.
pub async fn run(app: &App) {
    let settings = &app.settings;
    let tasks = [
        relay_bus(app).boxed_local(),
        dispatch::run(app).boxed_local(),
        deliver_events(app).boxed_local(),
        deliver_mail(app).boxed_local(),
        index_states(app).boxed_local(),
        vcs::errands::run(app).boxed_local(),
        watch_leases(app).boxed_local(),
        attend(app, Topic::Checks, "policies", evaluator::at_once(), judge::take, judge::judge).boxed_local(),
        attend(app, Topic::Checks, "run tasks", CALLS_AT_ONCE, call::take, call::call).boxed_local(),
        attend(app, Topic::Notifications, "notifying", CALLS_AT_ONCE, deliveries::take, deliveries::send).boxed_local(),
        every(app, presence::NOTED_EVERY, "noting workers", presence::write_down),
        every(app, settings.git_poll.min(SECOND), "polling", vcs::poll::request_due),
        every(app, 5 * SECOND, "deleting blobs", blobs::delete_released),
        every(app, (settings.cli_timeout / 4).min(2 * SECOND), "minding the CLIs", mind_clis),
        every(app, (settings.limits.task_time / 4).min(5 * SECOND), "minding run tasks", call::expire),
        every(app, (settings.assessment_interval / 4).min(10 * SECOND), "assessing", assessments::start_due),
        every(app, 5 * SECOND, "starting scheduled runs", schedules::start_due),
        every(app, 2 * SECOND, "minding short-lived workspaces", mind_environments),
        every(app, 30 * SECOND, "releasing run triggers", run_triggers::release::sweep),
        every(app, (settings.identity_key_life / 8).min(600 * SECOND), "tending keys", identity::keys::tend),
        every(app, 600 * SECOND, "housekeeping", keep_house),
    ];
    app.closing.run_until_cancelled(FuturesUnordered::from_iter(tasks).collect::<()>()).await;
}

fn every<'a>(
    app: &'a App,
    pause: Duration,
    name: &'a str,
    task: impl AsyncFn(&App) -> Result<()> + 'a,
) -> LocalBoxFuture<'a, ()> {
    Box::pin(async move {
        loop {
            report(name, Box::pin(task(app)).await);
            tokio::time::sleep(pause).await;
        }
    })
}

/// Takes each due piece of work when there is room for it, so that a slow one holds up no other.
async fn attend<T>(
    app: &App,
    topic: Topic,
    name: &str,
    at_once: usize,
    take: impl AsyncFn(&App) -> Result<Option<T>>,
    perform: impl AsyncFn(&App, T) -> Result<()>,
) {
    let mut arrivals = app.db.bus.subscribe(topic);
    let due = async_stream::stream! {
        loop {
            match take(app).await {
                Ok(Some(work)) => yield work,
                idle => {
                    report(name, idle.map(drop));
                    arrivals.wait(3 * SECOND).await;
                }
            }
        }
    };
    due.for_each_concurrent(at_once, async |work| report(name, Box::pin(perform(app, work)).await)).await;
}

pub(crate) fn report(name: &str, outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::error!("{name}: {:#}", error.into_cause());
    }
}

/// For one row of several, whose failure must not stop the rest. It may have been deleted meanwhile.
pub(crate) fn report_one(name: &str, row: impl std::fmt::Display, outcome: Result<()>) {
    if !matches!(outcome, Err(crate::Error::NotFound)) {
        report(&format!("{name} {row}"), outcome);
    }
}

async fn relay_bus(app: &App) {
    if let Some(redis) = &app.redis {
        redis.relay(&app.db.bus).await;
    }
}

async fn deliver_events(app: &App) {
    let mut arrivals = app.db.bus.subscribe(Topic::Outbox);
    loop {
        report("delivering events", outbox::deliver(app, |event| handle(app, event)).await);
        arrivals.wait(5 * SECOND).await;
        // A run changes several times in a moment, and one batch costs fewer commits than several.
        tokio::time::sleep(SECOND / 10).await;
    }
}

async fn deliver_mail(app: &App) {
    let mut arrivals = app.db.bus.subscribe(Topic::Mail);
    loop {
        report("delivering mail", crate::platform::mail::deliver(app).await);
        arrivals.wait(15 * SECOND).await;
    }
}

/// Apart from the outbox, where a large state would hold up everything else.
async fn index_states(app: &App) {
    let mut arrivals = app.db.bus.subscribe(Topic::States);
    loop {
        report("indexing states", states::index::catch_up(app).await);
        arrivals.wait(30 * SECOND).await;
    }
}

async fn handle(app: &App, event: Event) -> Result<()> {
    match event {
        Event::RunChanged { run, status } => {
            let Some(run) = runs::by_ids(app, [run]).await?.pop() else { return Ok(()) };
            vcs::pulls::follow(app, &run).await?;
            if status.is_final() {
                Box::pin(follow_end(app, &run)).await?;
            }
            let rests = status.is_final() || matches!(status, Status::Planned | Status::PlannedAndSaved);
            if rests { runs::tidy(app, &run).await } else { Ok(()) }
        }
        Event::RunSettled { run } => match runs::by_ids(app, [run]).await?.pop() {
            Some(run) => runs::tidy(app, &run).await,
            None => Ok(()),
        },
        Event::RollbackDue { run } => states::edits::plan_rollback(app, run).await,
        Event::Notable { run, step } => Box::pin(notifications::events::tell_of_run(app, run, step)).await,
    }
}

async fn follow_end(app: &App, run: &runs::Run) -> Result<()> {
    if run.is_assessment() {
        return assessments::findings::accept(app, run).await;
    } else if run.plan_only {
        return Ok(());
    }
    run_triggers::release::after(app, run).await?;
    expiry::after(app, run).await?;
    registry::uses::note(app, run).await?;
    states::reads::forget_unused(app, run).await?;
    assessments::look_again_after(app, run).await
}

async fn watch_leases(app: &App) {
    let pause = (app.settings.lease / 10).min(SECOND);
    loop {
        let began = Instant::now();
        tokio::time::sleep(pause).await;
        let answer = app.db.reader().ping().await;
        // A long gap means that this process was frozen or its database hung.
        if answer.is_err() || began.elapsed() > app.settings.lease / 2 {
            app.stumble();
        }
        report("expiring leases", leases::expire(app).await.inspect_err(|_| app.stumble()));
    }
}

async fn mind_clis(app: &App) -> Result<()> {
    runs::terminal::stop_waiting(app).await?;
    configurations::expire_unfinished(app).await?;
    states::write::forget_unfinished(app).await
}

async fn mind_environments(app: &App) -> Result<()> {
    previews::deploy::tend_due(app).await?;
    expiry::attend_due(app).await
}

async fn keep_house(app: &App) -> Result<()> {
    app.throttles.forget_idle();
    app.readings.run_pending_tasks();
    leases::forget_long_lost(app).await?;
    presence::forget_long_gone(app).await?;
    vcs::poll::forget_old(app).await?;
    deliveries::forget_old(app).await?;
    maintenance::retention::enforce(app).await
}
