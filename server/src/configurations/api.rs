use std::time::Duration;

use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, get, post, put};
use sea_orm::EntityTrait;
use serde::Deserialize;
use serde_json::json;
use terrace_model::id::{ConfigurationId, WorkspaceId};

use super::{Configuration, Entity, NewConfiguration};
use crate::access::Bearer;
use crate::jsonapi::{Body, Document, Query, Resource};
use crate::platform::db::Require;
use crate::platform::links::Signed;
use crate::{App, Result, accounts};

const UPLOAD: &str = "configuration";
const UPLOAD_TIME: Duration = Duration::from_secs(3600);

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, read, upload, download));
}

#[get("/workspaces/{id}/configuration-versions")]
async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>, query: Query) -> Result<Document> {
    let page = super::list(&app, &actor.permit(&app, *id).await?, query.page()?).await?;
    Ok(Document::page(page.map(|configuration| present(&configuration, None))))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Attributes {
    speculative: Option<bool>,
    auto_queue_runs: Option<bool>,
}

#[post("/workspaces/{id}/configuration-versions")]
async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body,
) -> Result<Document> {
    let permit = actor.permit(&app, *id).await?;
    let given: Attributes = body.read(&app).await?.attributes;
    let new = NewConfiguration {
        speculative: given.speculative.unwrap_or(false),
        auto_queue_runs: given.auto_queue_runs.unwrap_or(true),
    };
    let configuration = super::create(&app, permit, new).await?;
    let upload_url = actor.links(&app, &request).signed(UPLOAD, configuration.id, UPLOAD_TIME);
    Ok(Document::created(present(&configuration, Some(upload_url))))
}

#[get("/configuration-versions/{id}")]
async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<ConfigurationId>) -> Result<Document> {
    Ok(Document::one(present(&super::read(&app, &actor.permit(&app, *id).await?).await?, None)))
}

#[put("/signed/configuration/{subject}/{expires}/{signature}")]
async fn upload(app: Data<App>, signed: Path<Signed<ConfigurationId>>, body: Body) -> Result<HttpResponse> {
    let id = signed.verify(&app, UPLOAD)?;
    let creator = Entity::find_by_id(id).require(app.db.reader()).await?.creator_id;
    let permit = accounts::actor(&app, creator).await?.permit(&app, id).await?;
    super::upload(&app, permit, body.stream(app.settings.limits.archive())?).await?;
    Ok(HttpResponse::Ok().finish())
}

#[get("/configuration-versions/{id}/download")]
async fn download(app: Data<App>, Bearer(actor): Bearer, id: Path<ConfigurationId>) -> Result<HttpResponse> {
    let archive = super::download(&app, actor.permit(&app, *id).await?).await?;
    Ok(archive.respond("application/gzip", &format!("{id}.tar.gz")))
}

pub fn present(configuration: &Configuration, upload_url: Option<String>) -> Resource {
    let commit = configuration.git.as_ref().map(|commit| {
        json!({"sha": commit.sha, "branch": commit.branch, "message": commit.summary, "author": commit.author})
    });
    let attributes = json!({
        "status": configuration.status,
        "source": "tfe-api",
        "speculative": configuration.speculative,
        "auto-queue-runs": configuration.auto_queue_runs,
        "error-message": configuration.error,
        "upload-url": upload_url,
        "commit": commit,
        "created-at": configuration.created_at,
    });
    Resource::new("configuration-versions", configuration.id, attributes).addressable()
}
