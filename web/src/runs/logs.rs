use actix_web::http::header::ContentDisposition;
use actix_web::web::{Path, Query};
use actix_web::{HttpResponse, get};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Phase;
use terrace_model::log::{Entry, Search};
use terrace_server::logs::Log;
use terrace_server::{Error, Result, workspaces};

use super::feed;
use crate::failure::Reply;
use crate::live;
use crate::request::{Here, Item};

const MOST_HITS: usize = 200;

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/events")]
pub async fn events(here: Here, item: Path<Item<RunId>>) -> Reply {
    let feed = feed::subscribe(here.visitor.app.clone(), here.child(item.id).await?).await?;
    let changes = live::changes(workspaces::watch(here.app(), &here.permit));
    let all = stream::select(changes.map(Some), feed.map(Some).chain(stream::iter([None])));
    Ok(live::respond(here.visitor, here.permit, all.scan((), |(), event| std::future::ready(event))))
}

#[derive(Deserialize)]
struct Which {
    id: RunId,
    phase: Phase,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Place {
    from: Option<u64>,
    before: Option<u64>,
    q: String,
}

/// Without a place, the log's end.
#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/logs/{phase}/lines")]
pub async fn window(here: Here, which: Path<Which>, place: Query<Place>) -> Reply {
    let log = Log::of(&here.child(which.id).await?, which.phase);
    Ok(HttpResponse::Ok().json(match place.from {
        Some(start) => log.window_from(here.app(), start).await?,
        None => log.window_before(here.app(), place.before.unwrap_or(u64::MAX)).await?,
    }))
}

/// Gives the offsets of the lines that have the text, and where to go on from if there may be more.
#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/logs/{phase}/search")]
pub async fn find(here: Here, which: Path<Which>, place: Query<Place>) -> Reply {
    let log = Log::of(&here.child(which.id).await?, which.phase);
    let (search, mut offset, mut hits) =
        (Search::new(&place.q).map_err(Error::from)?, place.from.unwrap_or(0), Vec::new());
    while let lines = log.lines(here.app(), offset).await?
        && !lines.is_empty()
    {
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if hits.len() == MOST_HITS {
                return Ok(HttpResponse::Ok().json(json!({"hits": hits, "next": offset})));
            }
            hits.extend(search.is_in(line).then_some(offset));
            offset += line.len() as u64;
        }
    }
    Ok(HttpResponse::Ok().json(json!({"hits": hits, "next": null})))
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/logs/{phase}")]
pub async fn download(here: Here, which: Path<Which>) -> Reply {
    let (log, app) = (Log::of(&here.child(which.id).await?, which.phase), here.visitor.app);
    let text = stream::try_unfold((app, 0), move |(app, offset)| async move {
        let lines = log.lines(&app, offset).await?;
        let text: String =
            lines.split_inclusive(|&byte| byte == b'\n').map(|line| Entry::read(line).text + "\n").collect();
        Result::<_>::Ok((!lines.is_empty()).then(|| (Bytes::from(text), (app, offset + lines.len() as u64))))
    });
    let name = ContentDisposition::attachment(format!("{}-{}.log", which.id, which.phase));
    Ok(HttpResponse::Ok().content_type("text/plain; charset=utf-8").insert_header(name).streaming(text))
}
