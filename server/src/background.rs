//! The server's own work. Each task is safe to run on several servers at once.

use std::time::{Duration, Instant};

use terrace_model::lifecycle::Status;

use crate::platform::blobs;
use crate::platform::bus::Topic;
use crate::platform::outbox::{self, Event};
use crate::workers::{dispatch, leases, presence};
use crate::{App, Result, configurations, maintenance, runs, states, vcs};

const SECOND: Duration = Duration::from_secs(1);

/// Runs until the server is closing.
pub async fn run(app: &App) {
    let tasks = async {
        tokio::join!(
            relay_bus(app),
            dispatch::run(app),
            every(presence::NOTED_EVERY, "noting workers", || presence::write_down(app)),
            deliver_events(app),
            deliver_mail(app),
            index_states(app),
            vcs::errands::run(app),
            watch_leases(app),
            every(app.settings.git_poll.min(SECOND), "polling", || vcs::poll::request_due(app)),
            every(5 * SECOND, "deleting blobs", || blobs::delete_released(app)),
            every((app.settings.cli_timeout / 4).min(2 * SECOND), "minding the CLIs", || mind_clis(app)),
            every(600 * SECOND, "housekeeping", || keep_house(app)),
        )
    };
    app.closing.run_until_cancelled(tasks).await;
}

async fn every<F: Future<Output = Result<()>>>(pause: Duration, name: &str, task: impl Fn() -> F) {
    loop {
        report(name, task().await);
        tokio::time::sleep(pause).await;
    }
}

pub(crate) fn report(name: &str, outcome: Result<()>) {
    if let Err(error) = outcome {
        tracing::error!("{name}: {:#}", error.into_cause());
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
            let rests = status.is_final() || matches!(status, Status::Planned | Status::PlannedAndSaved);
            if rests { runs::tidy(app, &run).await } else { Ok(()) }
        }
        Event::RunSettled { run } => match runs::by_ids(app, [run]).await?.pop() {
            Some(run) => runs::tidy(app, &run).await,
            None => Ok(()),
        },
        Event::RollbackDue { run } => states::edits::plan_rollback(app, run).await,
    }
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

async fn keep_house(app: &App) -> Result<()> {
    app.throttles.forget_idle();
    app.readings.run_pending_tasks();
    leases::forget_long_lost(app).await?;
    presence::forget_long_gone(app).await?;
    vcs::poll::forget_old(app).await?;
    maintenance::retention::enforce(app).await
}
