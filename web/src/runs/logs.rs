use actix_web::http::header::ContentDisposition;
use actix_web::web::{Data, Path, Query};
use actix_web::{HttpResponse, get};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Phase;
use terrace_model::log::Entry;
use terrace_server::logs::Log;
use terrace_server::{App, Result, workspaces};

use crate::failure::Reply;
use crate::live;
use crate::request::{Here, Item};

/// A page opens on this much of a long log's end. The rest is in the download.
const OPENING_BYTES: u64 = 2 * 1024 * 1024;

/// How much of each log the page already has.
#[derive(Deserialize)]
struct Offsets {
    plan: Option<u64>,
    apply: Option<u64>,
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/events")]
pub async fn events(here: Here, item: Path<Item<RunId>>, offsets: Query<Offsets>) -> Reply {
    let permit = here.child(item.id).await?;
    let lines =
        |phase, offset| live::detached(follow(here.visitor.app.clone(), Log::of(&permit, phase), phase, offset));
    let logs = stream::select(lines(Phase::Plan, offsets.plan), lines(Phase::Apply, offsets.apply));
    let changes = live::changes(workspaces::watch(here.app(), &here.permit)).map(Ok);
    // After an error the browser connects again, with the offsets that it has reached.
    let all = stream::select(changes, logs).scan((), |(), event| std::future::ready(event.ok()));
    Ok(live::respond(here.visitor, here.permit, all))
}

fn follow(app: Data<App>, log: Log, phase: Phase, known: Option<u64>) -> impl Stream<Item = Result<Bytes>> {
    async_stream::try_stream! {
        let mut growth = log.watch(&app);
        let mut offset = match known {
            Some(offset) => offset,
            None => log.length(&app).await?.saturating_sub(OPENING_BYTES),
        };
        let mut skipped = known.is_none() && offset > 0;
        loop {
            let (entries, length) = read_lines(&app, log, offset).await?;
            if length == 0 {
                growth.wait(live::AT_LEAST_EVERY).await;
                continue;
            }
            offset += length;
            // After a skip, the first line is only the end of one.
            let lines = &entries[usize::from(skipped)..];
            yield live::event("log", &json!({"phase": phase, "end": offset, "skipped": skipped, "lines": lines}));
            skipped = false;
        }
    }
}

/// The next whole lines, and how many bytes they took. A line that is longer than a read comes in pieces.
async fn read_lines(app: &App, log: Log, offset: u64) -> Result<(Vec<Entry>, u64)> {
    let bytes = log.read(app, offset).await?;
    let length = bytes.iter().rposition(|&byte| byte == b'\n').map_or(bytes.len(), |last| last + 1);
    Ok((bytes[..length].split_inclusive(|&byte| byte == b'\n').map(Entry::read).collect(), length as u64))
}

#[derive(Deserialize)]
struct Which {
    id: RunId,
    phase: Phase,
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/logs/{phase}")]
pub async fn download(here: Here, which: Path<Which>) -> Reply {
    let (log, app) = (Log::of(&here.child(which.id).await?, which.phase), here.visitor.app);
    let text = stream::try_unfold((app, 0), move |(app, offset)| async move {
        let (entries, length) = read_lines(&app, log, offset).await?;
        let text: String = entries.iter().flat_map(|entry| [&entry.text, "\n"]).collect();
        Result::<_>::Ok((length > 0).then(|| (Bytes::from(text), (app, offset + length))))
    });
    let name = ContentDisposition::attachment(format!("{}-{}.log", which.id, which.phase));
    Ok(HttpResponse::Ok().content_type("text/plain; charset=utf-8").insert_header(name).streaming(text))
}
