//! Serves a log as the CLIs and SDKs read it: by offset, between STX and ETX.

use std::time::Duration;

use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use sea_orm::EntityTrait;
use serde::Deserialize;
use terrace_model::id::{RunId, UserId};
use terrace_model::lifecycle::Phase;

use super::{Entity, Run};
use crate::access::actions::ReadRun;
use crate::jsonapi::Query;
use crate::logs::Log;
use crate::platform::db::Require;
use crate::platform::links::Signed;
use crate::{App, Result, accounts};

/// Proxies drop a request that stays silent for much longer.
const HOLD: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
pub struct InPhase {
    phase: Phase,
    reader: UserId,
}

/// Holds the request while there is nothing new.
pub async fn read(
    app: Data<App>,
    at: Path<InPhase>,
    signed: Path<Signed<RunId>>,
    query: Query,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let (run, base) = (signed.verify(&app, &format!("log/{}/{}", at.phase, at.reader))?, app.base_url(&request));
    let offset = query.parsed("offset")?.unwrap_or(0);
    let mut changes = Log::new(run, at.phase).watch(&app);
    let mut bytes = loop {
        accounts::actor(&app, Some(at.reader)).await?.permit::<ReadRun>(&app, run).await?;
        // Read before the log, so that the end marker never comes ahead of the last lines.
        let run = Entity::find_by_id(run).require(app.db.reader()).await?;
        if let Some(bytes) = framed(&app, &run, at.phase, &base, offset).await? {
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
async fn framed(app: &App, run: &Run, phase: Phase, base: &str, offset: u64) -> Result<Option<Vec<u8>>> {
    let (opening, source, is_over) =
        (opening(run, phase, base), Log::for_clients(run, phase), run.progress().of(phase).is_over());
    let start = offset.saturating_sub(opening.len() as u64);
    let text = source.read(app, start).await?;
    if text.is_empty() && !is_over {
        return Ok(None);
    }
    let mut bytes = [after(&opening, offset), &text].concat();
    if is_over && let Some(past_the_end) = (start + text.len() as u64).checked_sub(source.length(app).await?) {
        bytes.extend(after(&closing(run, phase), past_the_end));
    }
    Ok(Some(bytes))
}

fn after(text: &str, offset: u64) -> &[u8] {
    text.as_bytes().get(offset as usize..).unwrap_or_default()
}

fn opening(run: &Run, phase: Phase, base: &str) -> String {
    match phase {
        // The CLIs drop the first three lines of an apply's log.
        Phase::Apply if run.origin.is_cli() && run.review.announced.is_some() => {
            format!("\x02\n\n\nThis plan needs approval. Reviewers can give it at {base}/app/runs/{}\n", run.id)
        }
        Phase::Apply => "\x02\n\n\n".to_owned(),
        // The link that a CLI prints always starts with https.
        Phase::Plan if run.origin.is_cli() && base.starts_with("http:") => {
            format!("\x02This run is at {base}/app/runs/{}\n", run.id)
        }
        Phase::Plan => "\x02".to_owned(),
    }
}

/// An apply whose worker was lost or killed cannot say so in its log, and a CLI shows nothing else.
fn closing(run: &Run, phase: Phase) -> String {
    match &run.reason {
        Some(reason) if run.unsaved && phase == Phase::Apply => {
            format!("\nError: {reason} The state may lack what it did.\n\x03")
        }
        _ => "\x03".to_owned(),
    }
}
