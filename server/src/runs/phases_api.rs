//! Plans, applies and their logs in the API.

use std::time::Duration;

use actix_web::web::{Data, Json, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, get};
use sea_orm::EntityTrait;
use serde::Deserialize;
use terrace_model::id::{ApplyId, PlanId, RunId};
use terrace_model::lifecycle::Phase;
use terrace_model::plan::Summary;

use super::{Entity, present};
use crate::access::actions::ReadRun;
use crate::access::{Actor, Bearer};
use crate::jsonapi::{Document, Query};
use crate::logs::Log;
use crate::platform::db::Require;
use crate::platform::links::Signed;
use crate::{App, Error, Result};

/// Proxies drop a request that stays silent for much longer.
const HOLD: Duration = Duration::from_secs(20);
const END_OF_TEXT: u8 = 0x03;

pub fn routes(config: &mut ServiceConfig) {
    config.service((plan, apply, plan_json, summary, log));
}

#[get("/plans/{id}")]
async fn plan(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>, request: HttpRequest) -> Result<Document> {
    read(&app, &actor, id.run(), Phase::Plan, &request).await
}

#[get("/applies/{id}")]
async fn apply(app: Data<App>, Bearer(actor): Bearer, id: Path<ApplyId>, request: HttpRequest) -> Result<Document> {
    read(&app, &actor, id.run(), Phase::Apply, &request).await
}

async fn read(app: &App, actor: &Actor, id: RunId, phase: Phase, request: &HttpRequest) -> Result<Document> {
    let permit = actor.permit::<ReadRun>(app, id).await?;
    let run = Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    Ok(Document::one(present::phase(app, &actor.links(app, request), &run, phase)))
}

#[get("/plans/{id}/json-output")]
async fn plan_json(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>) -> Result<HttpResponse> {
    let json = super::plan_json(&app, actor.permit(&app, id.run()).await?).await?;
    Ok(json.respond("application/json", &format!("{id}.json")))
}

#[get("/plans/{id}/summary")]
async fn summary(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>) -> Result<Json<Summary>> {
    super::summary(&app, &actor.permit(&app, id.run()).await?).await?.map(Json).ok_or(Error::NotFound)
}

#[derive(Deserialize)]
struct InPhase {
    phase: Phase,
}

/// Serves the log between STX and ETX, and holds the request while there is nothing new.
#[get("/signed/log/{phase}/{subject}/{expires}/{signature}")]
async fn log(app: Data<App>, at: Path<InPhase>, signed: Path<Signed<RunId>>, query: Query) -> Result<HttpResponse> {
    let run = signed.verify(&app, &format!("log/{}", at.phase))?;
    let offset = query.parsed("offset")?.unwrap_or(0);
    let mut changes = Log::new(run, at.phase).watch(&app);
    let mut bytes = loop {
        if let Some(bytes) = framed(&app, run, at.phase, offset).await? {
            break bytes;
        }
        if app.closing.run_until_cancelled(changes.wait(HOLD)).await != Some(true) {
            break Vec::new();
        }
    };
    bytes.truncate(query.parsed("limit")?.unwrap_or(usize::MAX));
    Ok(HttpResponse::Ok().content_type("text/plain; charset=utf-8").body(bytes))
}

/// `None` if more is to come, but none of it has yet.
async fn framed(app: &App, run: RunId, phase: Phase, offset: u64) -> Result<Option<Vec<u8>>> {
    // The CLIs drop the first three lines of an apply's log.
    let opening: &[u8] = if phase == Phase::Apply { b"\x02\n\n\n" } else { b"\x02" };
    // Asked before reading, so that the end marker never comes ahead of the last lines.
    let is_over = Entity::find_by_id(run).require(app.db.reader()).await?.progress().of(phase).is_over();
    let (source, start) = (Log::new(run, phase), offset.saturating_sub(opening.len() as u64));
    let text = source.read(app, start).await?;
    if text.is_empty() && !is_over {
        return Ok(None);
    }
    let mut bytes = [opening.get(offset as usize..).unwrap_or_default(), &text].concat();
    if is_over && start + text.len() as u64 == source.length(app).await? {
        bytes.push(END_OF_TEXT);
    }
    Ok(Some(bytes))
}
