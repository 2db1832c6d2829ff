use actix_web::web::{self, Json, Path};
use actix_web::{HttpRequest, HttpResponse, Scope, delete, get, post, put};
use serde::de::DeserializeOwned;
use terrace_model::id::{LeaseId, WorkerId};
use terrace_model::limits::Limit;
use terrace_model::wire::{self, Artifact, Claim, Directive};

use super::admission::{self, Admitted};
use super::{dispatch, files, leases, presence, report, start};
use crate::jsonapi::{Body, Query};
use crate::{App, Error, Result};

pub fn scope() -> Scope {
    web::scope(wire::BASE_PATH).service((
        hello,
        take,
        begin,
        renew,
        log,
        download,
        upload,
        upload_archive,
        finish,
        leave,
    ))
}

pub async fn other_protocol() -> Result<HttpResponse> {
    Err(admission::incompatible("newer than the server", "the server first"))
}

async fn json<T: DeserializeOwned>(app: &App, body: Body) -> Result<T> {
    json_within(app.settings.limits.request(), body).await
}

async fn json_within<T: DeserializeOwned>(limit: Limit, body: Body) -> Result<T> {
    let bytes = body.bytes(limit).await?;
    serde_json::from_slice(&bytes).map_err(|cause| Error::Malformed(format!("The body is not valid: {cause}.")))
}

fn done(_: ()) -> HttpResponse {
    HttpResponse::NoContent().finish()
}

#[get("/hello")]
async fn hello(caller: Admitted, request: HttpRequest) -> Result<Json<wire::Welcome>> {
    admission::check_revision(&request).map(|()| Json(wire::Welcome { lease: caller.app.settings.lease }))
}

#[put("/leases/{lease}")]
async fn take(
    caller: Admitted,
    lease: Path<LeaseId>,
    request: HttpRequest,
    body: Body,
) -> Result<Json<Option<wire::JobKind>>> {
    admission::check_revision(&request)?;
    let claim: Claim = json(&caller.app, body).await?;
    let claim = Claim { worker: caller.worker(claim.worker), ..claim };
    presence::note(&caller.app, &claim, caller.pool, caller.app.address_of(&request)).await?;
    dispatch::claim(&caller.app, *lease, claim, caller.pool).await.map(Json)
}

#[post("/leases/{lease}/start")]
async fn begin(caller: Admitted, lease: Path<LeaseId>, body: Body) -> Result<Json<wire::Job>> {
    start::start(&caller.app, caller.job(*lease).await?, json(&caller.app, body).await?).await.map(Json)
}

#[post("/leases/{lease}/renew")]
async fn renew(caller: Admitted, lease: Path<LeaseId>, body: Body) -> Result<Json<Directive>> {
    let renewing =
        async { leases::renew(&caller.app, caller.job(*lease).await?, json(&caller.app, body).await?).await };
    let renewed = renewing.await;
    if matches!(renewed, Err(Error::Internal(_))) {
        caller.app.stumble();
    }
    renewed.map(Json)
}

#[put("/leases/{lease}/log")]
async fn log(caller: Admitted, lease: Path<LeaseId>, query: Query, body: Body) -> Result<HttpResponse> {
    let (held, offset) = (caller.job(*lease).await?, query.parsed("offset")?.unwrap_or(0));
    files::write_log(&caller.app, held, offset, &body.bytes(caller.app.settings.limits.plan()).await?).await.map(done)
}

#[get("/leases/{lease}/artifacts/{name}")]
async fn download(caller: Admitted, path: Path<(LeaseId, Artifact)>) -> Result<HttpResponse> {
    let file = files::download(&caller.app, caller.job(path.0).await?, path.1).await?;
    Ok(file.respond("application/octet-stream", path.1.into()))
}

#[put("/leases/{lease}/artifacts/{name}")]
async fn upload(caller: Admitted, path: Path<(LeaseId, Artifact)>, body: Body) -> Result<HttpResponse> {
    files::upload(&caller.app, caller.job(path.0).await?, path.1, body).await.map(done)
}

#[put("/leases/{lease}/archives/{tip}")]
async fn upload_archive(caller: Admitted, path: Path<(LeaseId, usize)>, body: Body) -> Result<HttpResponse> {
    files::upload_archive(&caller.app, caller.job(path.0).await?, path.1, body).await.map(done)
}

#[post("/leases/{lease}/finish")]
async fn finish(caller: Admitted, lease: Path<LeaseId>, body: Body) -> Result<HttpResponse> {
    let held = caller.job(*lease).await?;
    report::finish(&caller.app, held, json_within(caller.app.settings.limits.plan(), body).await?).await.map(done)
}

#[delete("/workers/{worker}")]
async fn leave(caller: Admitted, worker: Path<WorkerId>) -> Result<HttpResponse> {
    presence::note_exit(&caller.app, caller.worker(*worker), caller.pool).await.map(done)
}
