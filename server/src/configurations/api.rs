use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use sea_orm::EntityTrait;
use serde::Deserialize;
use terrace_model::git;
use terrace_model::id::{ConfigurationId, WorkspaceId};

use super::{Configuration, Entity, NewConfiguration, Status};
use crate::access::actions::UploadConfiguration;
use crate::access::{Bearer, Permit};
use crate::jsonapi::*;
use crate::platform::client::{Backend, Cli};
use crate::platform::db::Require;
use crate::platform::links::Signed;
use crate::{App, Error, Result, accounts, members};

const UPLOAD: &str = "configuration";
const INCLUDES: &[&str] = &["ingress_attributes"];

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/configuration-versions", list, "Lists configuration versions").including(INCLUDES);
    api.post("/workspaces/{id}/configuration-versions", create, "Creates a version, and gives its `upload-url`");
    api.put("/signed/configuration/{subject}/{expires}/{signature}", upload, "The `upload-url`: takes a .tar.gz");
    api.get("/configuration-versions/{id}", read, "Reads a configuration version").including(INCLUDES);
    api.get("/configuration-versions/{id}/download", download, "Downloads its archive");
    api.post(
        "/configuration-versions/{id}/actions/archive",
        retire,
        "Deletes the files of a version that is not in use",
    );
}

shape! {
    ConfigurationVersion is "configuration-versions" from (configuration: &Configuration, upload_url: Option<String>) {
        status: Status = configuration.status,
        source: String = configuration.backend.map_or("tfe-api", Backend::source),
        speculative: bool = configuration.speculative,
        provisional: bool = configuration.provisional,
        auto_queue_runs: bool = configuration.auto_queue_runs,
        error_message: Option<String> = configuration.error,
        /// Only in the answer that creates it.
        upload_url: Option<String> = upload_url,
        commit: Option<Commit> = configuration.git.as_deref().map(Commit::of),
        created_at: DateTime<Utc> = configuration.created_at,
    }

    Commit from (commit: &git::Commit) {
        sha: String = commit.sha,
        branch: String = commit.branch,
        message: String = commit.summary,
        author: String = commit.author,
    }

    IngressAttributes is "ingress-attributes" from (commit: &git::Commit) {
        commit_sha: String = commit.sha,
        branch: String = commit.branch,
        commit_message: String = commit.summary,
        commit_url: Option<String> = commit.url,
        tag: Option<String> = commit.tag,
        is_pull_request: bool = commit.proposal.is_some(),
        pull_request_number: Option<i64> = commit.proposal.as_ref().map(|pull| pull.number),
        pull_request_title: Option<String> = commit.proposal.as_ref().map(|pull| pull.title.clone()),
        pull_request_url: Option<String> = commit.proposal.as_ref().map(|pull| pull.url.clone()),
    }
}

fn ingress_id(configuration: &Configuration) -> String {
    configuration.id.to_string().replacen("cv", "ia", 1)
}

fn present(configuration: &Configuration, upload_url: Option<String>) -> Resource<ConfigurationVersion> {
    let ingress = configuration.git.as_ref().map(|_| ingress_id(configuration));
    Resource::new(configuration.id, ConfigurationVersion::of(configuration, upload_url))
        .maybe_with("ingress-attributes", IngressAttributes::TYPE, ingress)
        .addressable()
}

fn present_all(configurations: &[Configuration], includes: &Includes) -> Presented<ConfigurationVersion> {
    let ingress =
        |one: &Configuration| Some(Resource::new(ingress_id(one), IngressAttributes::of(one.git.as_deref()?)));
    let mut included = Included::default();
    included.add(configurations.iter().filter(|_| includes.has("ingress_attributes")).filter_map(ingress));
    Presented { resources: configurations.iter().map(|one| present(one, None)).collect(), included }
}

pub fn include(configurations: &[Configuration], includes: &Includes, included: &mut Included) {
    included.add_all(present_all(configurations, includes));
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    page: Paging,
) -> Result<List<ConfigurationVersion>> {
    let page = super::list(&app, &actor.permit(&app, *id).await?, page.0).await?;
    Ok(present_all(&page.items, &query.includes(INCLUDES)?).into_page(&page))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct NewConfigurationVersion {
    speculative: Option<bool>,
    provisional: Option<bool>,
    /// True by default: the upload starts a run.
    auto_queue_runs: Option<bool>,
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body<NewConfigurationVersion>,
) -> Result<Created<ConfigurationVersion>> {
    let (permit, given) = (actor.permit(&app, *id).await?, body.read(&app).await?.attributes);
    let new = NewConfiguration {
        speculative: given.speculative.unwrap_or(false),
        provisional: given.provisional.unwrap_or(false),
        auto_queue_runs: given.auto_queue_runs.unwrap_or(true),
        backend: Cli::of(&request).map(|cli| cli.backend),
    };
    let configuration = super::create(&app, permit, new).await?;
    let upload_url = actor.links(&app, &request).signed(UPLOAD, configuration.id, app.settings.cli_timeout);
    Ok(present(&configuration, Some(upload_url)).created())
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConfigurationId>,
    query: Query,
) -> Result<Document<ConfigurationVersion>> {
    present_all(&[super::read(&app, &actor.permit(&app, *id).await?).await?], &query.includes(INCLUDES)?).one()
}

async fn upload(app: Data<App>, signed: Path<Signed<ConfigurationId>>, body: Body) -> Result<Stored> {
    let id = signed.verify(&app, UPLOAD)?;
    let made = Entity::find_by_id(id).require(app.db.reader()).await?;
    let permit: Permit<UploadConfiguration> = accounts::actor(&app, made.creator_id).await?.permit(&app, id).await?;
    if !members::still_belongs(app.db.reader(), permit.workspace().organization_id, made.sponsor_id).await? {
        return Err(Error::NotFound);
    }
    super::upload(&app, permit, body.stream(app.settings.limits.archive())?).await.map(|()| Empty)
}

async fn download(app: Data<App>, Bearer(actor): Bearer, id: Path<ConfigurationId>) -> Result<HttpResponse> {
    let archive = super::download(&app, actor.permit(&app, *id).await?).await?;
    Ok(archive.respond("application/gzip", &format!("{id}.tar.gz")))
}

async fn retire(app: Data<App>, Bearer(actor): Bearer, id: Path<ConfigurationId>) -> Result<Accepted> {
    super::retire(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
