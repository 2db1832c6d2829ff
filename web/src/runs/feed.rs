//! What the open pages of one run are sent. It is read and rendered once, however many they are.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use actix_web::web::Data;
use bytes::Bytes;
use futures_util::{Stream, stream};
use serde_json::json;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Phase;
use terrace_server::access::Permit;
use terrace_server::access::actions::ReadRun;
use terrace_server::logs::Log;
use terrace_server::runs::{self, review};
use terrace_server::{App, Result};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::broadcast::{self, Sender};

use super::progress::Progress;
use crate::live;

const PROGRESS_EVERY: Duration = Duration::from_millis(500);
/// Of a longer burst, only the end is sent. A page fetches what it lacks.
const LONGEST_BURST: u64 = 128 * 1024;

type Feeds = HashMap<RunId, Sender<Bytes>>;

fn feeds() -> MutexGuard<'static, Feeds> {
    static FEEDS: LazyLock<Mutex<Feeds>> = LazyLock::new(Mutex::default);
    FEEDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has every line that is written from now on. It ends if one is lost, and the page then connects again.
pub async fn subscribe(app: Data<App>, permit: Permit<ReadRun>) -> Result<impl Stream<Item = Bytes>> {
    let lengths =
        [Log::of(&permit, Phase::Plan).length(&app).await?, Log::of(&permit, Phase::Apply).length(&app).await?];
    let run = permit.target();
    let start = || {
        let sender = broadcast::channel(256).0;
        tokio::task::spawn_local(serve(app, permit, lengths, sender.clone()));
        sender
    };
    let receiver = feeds().entry(run).or_insert_with(start).subscribe();
    Ok(stream::unfold(receiver, async |mut receiver| match receiver.recv().await {
        Ok(event) => Some((event, receiver)),
        Err(RecvError::Closed | RecvError::Lagged(_)) => None,
    }))
}

async fn serve(app: Data<App>, permit: Permit<ReadRun>, [plan, apply]: [u64; 2], sender: Sender<Bytes>) {
    let deserted = async {
        loop {
            sender.closed().await;
            // Under the lock, so that nobody joins a feed that is ending.
            let mut feeds = feeds();
            if sender.receiver_count() == 0 {
                break feeds.remove(&permit.target());
            }
        }
    };
    let failed = tokio::select! {
        _ = deserted => return,
        failed = send_lines(&app, Log::of(&permit, Phase::Plan), Phase::Plan, plan, &sender) => failed,
        failed = send_lines(&app, Log::of(&permit, Phase::Apply), Phase::Apply, apply, &sender) => failed,
        failed = send_progress(&app, &permit, apply, &sender) => failed,
    };
    feeds().remove(&permit.target());
    failed.unwrap_or_else(|error| error.log_if_internal());
}

async fn send_lines(app: &App, log: Log, phase: Phase, mut offset: u64, sender: &Sender<Bytes>) -> Result<()> {
    let mut growth = log.watch(app);
    loop {
        let mut window = log.window_from(app, offset).await?;
        if window.length - window.end > LONGEST_BURST {
            window = log.window_before(app, window.length).await?;
        }
        if !window.lines.is_empty() {
            offset = window.end;
            sender.send(live::event("log", &json!({"phase": phase, "window": window}))).ok();
        }
        if window.lines.is_empty() || window.end == window.length {
            growth.wait(live::AT_LEAST_EVERY).await;
        }
    }
}

async fn send_progress(app: &App, permit: &Permit<ReadRun>, mut shown: u64, sender: &Sender<Bytes>) -> Result<()> {
    let (log, mut plan) = (Log::of(permit, Phase::Apply), None);
    let mut growth = log.watch(app);
    loop {
        if log.length(app).await? > shown {
            if plan.is_none() {
                let planned = runs::read(app, permit).await?.run.planned.as_deref().copied();
                plan = review::summary(app, permit).await?.zip(planned);
            }
            let activity = log.activity(app).await?;
            shown = activity.length;
            if let Some((summary, planned)) = plan.as_ref().filter(|_| !activity.operations.is_empty()) {
                let card = Progress::new(&activity, summary, *planned, None, "").to_string();
                sender.send(live::event("region", &card.into())).ok();
            }
            tokio::time::sleep(PROGRESS_EVERY).await;
        }
        growth.wait(live::AT_LEAST_EVERY).await;
    }
}
