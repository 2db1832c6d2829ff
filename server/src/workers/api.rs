use actix_web::dev::Payload;
use actix_web::web::{self, Data, Json, Path};
use actix_web::{FromRequest, HttpRequest, HttpResponse, Scope, get, post, put};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use terrace_model::id::LeaseId;
use terrace_model::wire::{self, Artifact, Directive};

use super::{claim, files, leases, report, start};
use crate::access::bearer_token;
use crate::accounts::token::{self, TokenKind};
use crate::jsonapi::{Body, Query};
use crate::{App, Error, Result};

pub fn scope() -> Scope {
    web::scope(wire::BASE_PATH).service((hello, take, begin, renew, log, download, upload, upload_archive, finish))
}

/// The server, for a request that has shown a worker's token.
struct Admitted(Data<App>);

impl FromRequest for Admitted {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let (app, secret) = (Data::<App>::extract(request), bearer_token(request));
        Box::pin(async move {
            let (app, secret) = (app.await?, secret?);
            if secret != app.builtin_worker_token {
                let found = token::valid(TokenKind::Worker, &secret).one(app.db.reader()).await;
                let found = found.inspect_err(|_| app.stumble()).map_err(Error::from)?;
                token::note_use(&app, &found.ok_or(Error::Unauthorized)?).await;
            }
            Ok(Self(app))
        })
    }
}

async fn json<T: DeserializeOwned>(app: &App, body: Body) -> Result<T> {
    let bytes = body.bytes(app.settings.limits.plan()).await?;
    serde_json::from_slice(&bytes).map_err(|cause| Error::Malformed(format!("The body is not valid: {cause}.")))
}

fn done(_: ()) -> HttpResponse {
    HttpResponse::NoContent().finish()
}

#[get("/hello")]
async fn hello(Admitted(app): Admitted) -> Json<wire::Welcome> {
    Json(wire::Welcome { lease: app.settings.lease })
}

#[put("/leases/{lease}")]
async fn take(Admitted(app): Admitted, lease: Path<LeaseId>, body: Body) -> Result<Json<Option<wire::JobKind>>> {
    claim::claim(&app, *lease, &json(&app, body).await?).await.map(Json)
}

#[post("/leases/{lease}/start")]
async fn begin(Admitted(app): Admitted, lease: Path<LeaseId>, body: Body) -> Result<Json<wire::Job>> {
    start::start(&app, *lease, json(&app, body).await?).await.map(Json)
}

#[post("/leases/{lease}/renew")]
async fn renew(Admitted(app): Admitted, lease: Path<LeaseId>, body: Body) -> Result<Json<Directive>> {
    let renewed = leases::renew(&app, *lease, json(&app, body).await?).await;
    if matches!(renewed, Err(Error::Internal(_))) {
        app.stumble();
    }
    renewed.map(Json)
}

#[put("/leases/{lease}/log")]
async fn log(Admitted(app): Admitted, lease: Path<LeaseId>, query: Query, body: Body) -> Result<HttpResponse> {
    let bytes = body.bytes(app.settings.limits.plan()).await?;
    files::write_log(&app, *lease, query.parsed("offset")?.unwrap_or(0), &bytes).await.map(done)
}

#[get("/leases/{lease}/artifacts/{name}")]
async fn download(Admitted(app): Admitted, path: Path<(LeaseId, Artifact)>) -> Result<HttpResponse> {
    Ok(files::download(&app, path.0, path.1).await?.respond("application/octet-stream", path.1.into()))
}

#[put("/leases/{lease}/artifacts/{name}")]
async fn upload(Admitted(app): Admitted, path: Path<(LeaseId, Artifact)>, body: Body) -> Result<HttpResponse> {
    files::upload(&app, path.0, path.1, body).await.map(done)
}

#[put("/leases/{lease}/archives/{tip}")]
async fn upload_archive(Admitted(app): Admitted, path: Path<(LeaseId, usize)>, body: Body) -> Result<HttpResponse> {
    files::upload_archive(&app, path.0, path.1, body).await.map(done)
}

#[post("/leases/{lease}/finish")]
async fn finish(Admitted(app): Admitted, lease: Path<LeaseId>, body: Body) -> Result<HttpResponse> {
    report::finish(&app, *lease, json(&app, body).await?).await.map(done)
}
