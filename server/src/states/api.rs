use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, Responder, get, post, put};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures_util::stream;
use serde::Deserialize;
use terrace_model::id::{OutputId, StateId, WorkspaceId};

use super::present::{self, UPLOAD_RAW, UPLOAD_RENDERED};
use super::write::{self, Announcement};
use super::{StateVersion, entity, output};
use crate::access::actions::{ListStates, ReadState, WriteState};
use crate::access::{Actor, Bearer};
use crate::jsonapi::{Body, Document, Query};
use crate::platform::links::Signed;
use crate::{App, Error, Result};

/// Without this header an engine saves only at the end of an apply. It saves no more often than this in any case.
const SNAPSHOT_INTERVAL: (&str, &str) = ("X-Terraform-Snapshot-Interval", "20");

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, current, create, read, upload, upload_rendering, download, download_rendering));
    config.service((current_outputs, outputs, reveal));
}

#[get("/state-versions")]
async fn list(app: Data<App>, Bearer(actor): Bearer, query: Query, request: HttpRequest) -> Result<Document> {
    let required = |name| query.text(name).ok_or_else(|| Error::Malformed(format!("`{name}` is required.")));
    let (organization, name) = (required("filter[organization][name]")?, required("filter[workspace][name]")?);
    let permit = actor.permit_workspace(&app, organization, name).await?;
    let page = match query.text("filter[status]") {
        None | Some("finalized") => super::list(&app, &permit, query.page()?).await?,
        Some("discarded") => super::list_set_aside(&app, &permit, query.page()?).await?,
        Some(_) => return Err(Error::Malformed("`filter[status]` must be `finalized` or `discarded`.".to_owned())),
    };
    let links = actor.links(&app, &request);
    Ok(Document::page(page.map(|version| present::version(&links, &version))))
}

#[get("/workspaces/{id}/current-state-version")]
async fn current(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    request: HttpRequest,
) -> Result<impl Responder> {
    let version = super::current(&app, &actor.permit::<ListStates>(&app, *id).await?).await?;
    show(&app, &actor, version.ok_or(Error::NotFound)?, &query, &request).await
}

#[get("/state-versions/{id}")]
async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StateId>,
    query: Query,
    request: HttpRequest,
) -> Result<impl Responder> {
    let version = super::read(&app, &actor.permit::<ReadState>(&app, *id).await?).await?;
    show(&app, &actor, version, &query, &request).await
}

async fn show(
    app: &App,
    actor: &Actor,
    version: StateVersion,
    query: &Query,
    request: &HttpRequest,
) -> Result<impl Responder + use<>> {
    let mut resource = present::version(&actor.links(app, request), &version);
    let mut included = Vec::new();
    if query.includes(&["outputs"])?.has("outputs") {
        included = output::of_states(app, [version.id]).await?;
        resource = resource.with_many("outputs", "state-version-outputs", included.iter().map(|output| output.id));
    }
    Ok(Document::one(resource)
        .including(included.iter().map(present::output))
        .customize()
        .insert_header(SNAPSHOT_INTERVAL))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Attributes {
    serial: i64,
    md5: String,
    lineage: Option<String>,
    force: Option<bool>,
    state: Option<String>,
    json_state: Option<String>,
}

#[post("/workspaces/{id}/state-versions")]
async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body,
) -> Result<impl Responder> {
    let permit = actor.permit::<WriteState>(&app, *id).await?;
    let given: Attributes = body.read_within(app.settings.limits.inline_state()).await?.attributes;
    let (state, rendering) = (decode(&app, "state", given.state)?, decode(&app, "json-state", given.json_state)?);
    let (lineage, force) = (given.lineage.unwrap_or_default(), given.force == Some(true));
    let mut version =
        write::announce(&app, &permit, Announcement { serial: given.serial, md5: given.md5, lineage, force }).await?;
    if let Some(state) = state {
        version = write::upload(&app, version.id, stream::iter([Ok(state)])).await?;
    }
    if let Some(rendering) = rendering {
        write::upload_rendering(&app, version.id, stream::iter([Ok(rendering)])).await?;
    }
    let resource = present::announced(&actor.links(&app, &request), &version);
    Ok(Document::created(resource).customize().insert_header(SNAPSHOT_INTERVAL))
}

fn decode(app: &App, field: &'static str, text: Option<String>) -> Result<Option<Bytes>> {
    let Some(mut text) = text.filter(|text| !text.is_empty()) else { return Ok(None) };
    // The `base64` command wraps its lines.
    text.retain(|c| !c.is_ascii_whitespace());
    let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::invalid(field, format!("`{field}` is not base64.")))?;
    app.settings.limits.state().check(bytes.len() as u64)?;
    Ok(Some(bytes.into()))
}

#[put("/signed/state/{subject}/{expires}/{signature}")]
async fn upload(app: Data<App>, signed: Path<Signed<StateId>>, body: Body) -> Result<HttpResponse> {
    write::upload(&app, signed.verify(&app, UPLOAD_RAW)?, body.stream(app.settings.limits.state())?).await?;
    Ok(HttpResponse::Ok().insert_header(SNAPSHOT_INTERVAL).finish())
}

#[put("/signed/json-state/{subject}/{expires}/{signature}")]
async fn upload_rendering(app: Data<App>, signed: Path<Signed<StateId>>, body: Body) -> Result<HttpResponse> {
    write::upload_rendering(&app, signed.verify(&app, UPLOAD_RENDERED)?, body.stream(app.settings.limits.state())?)
        .await?;
    Ok(HttpResponse::Ok().insert_header(SNAPSHOT_INTERVAL).finish())
}

#[get("/state-versions/{id}/download")]
async fn download(app: Data<App>, Bearer(actor): Bearer, id: Path<StateId>) -> Result<HttpResponse> {
    let state = super::download(&app, actor.permit(&app, *id).await?).await?;
    Ok(state.respond("application/json", &format!("{id}.tfstate")))
}

#[get("/state-versions/{id}/json-download")]
async fn download_rendering(app: Data<App>, Bearer(actor): Bearer, id: Path<StateId>) -> Result<HttpResponse> {
    let rendering = super::download_from(&app, entity::rendered(*id), actor.permit(&app, *id).await?).await?;
    Ok(rendering.respond("application/json", &format!("{id}.json")))
}

#[get("/workspaces/{id}/current-state-version-outputs")]
async fn current_outputs(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<Document> {
    let found = output::current(&app, &actor.permit(&app, *id).await?).await?;
    Ok(Document::all(found.iter().map(present::output).collect()))
}

#[get("/state-versions/{id}/outputs")]
async fn outputs(app: Data<App>, Bearer(actor): Bearer, id: Path<StateId>, query: Query) -> Result<Document> {
    let found = output::list(&app, &actor.permit(&app, *id).await?).await?;
    Ok(Document::page(query.page()?.of(found).map(|one| present::output(&one))))
}

#[get("/state-version-outputs/{id}")]
async fn reveal(app: Data<App>, Bearer(actor): Bearer, id: Path<OutputId>) -> Result<Document> {
    Ok(Document::one(present::output(&output::reveal(&app, actor.permit(&app, *id).await?).await?)))
}
