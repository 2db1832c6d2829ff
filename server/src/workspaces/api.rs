use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, get, post, routes};
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::id::WorkspaceId;
use terrace_model::secret::Secret;

use super::present::{self, INCLUDES};
use super::{Changes, RemoteChanges};
use crate::access::actions::{CreateWorkspace, ListWorkspaces, ReadWorkspace, UpdateWorkspace};
use crate::access::{Action, Actor, Bearer, Permit};
use crate::jsonapi::{Body, Document, Input, Query, nullable};
use crate::organizations::Organization;
use crate::{App, Error, Result};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, read, update, force_delete, safe_delete));
}

/// A workspace has two addresses: its id, and its organization and name.
#[derive(Deserialize)]
struct Address {
    id: Option<WorkspaceId>,
    organization: Option<String>,
    name: Option<String>,
}

impl Address {
    async fn permit<A>(&self, app: &App, actor: &Actor) -> Result<Permit<A>>
    where
        A: Action<Target = terrace_model::id::kind::Workspace>,
    {
        match (self.id, &self.organization, &self.name) {
            (Some(id), ..) => actor.permit(app, id).await,
            (None, Some(organization), Some(name)) => actor.permit_workspace(app, organization, name).await,
            _ => Err(Error::NotFound),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Attributes {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    engine: Option<Engine>,
    #[serde(deserialize_with = "nullable")]
    terraform_version: Option<String>,
    #[serde(deserialize_with = "nullable")]
    working_directory: Option<String>,
    auto_apply: Option<bool>,
    queue_all_runs: Option<bool>,
    execution_mode: Option<String>,
    #[serde(deserialize_with = "nullable")]
    vcs_repo: Option<Option<VcsRepo>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct VcsRepo {
    identifier: Option<String>,
    #[serde(deserialize_with = "nullable")]
    branch: Option<String>,
    ingress_submodules: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    username: Option<String>,
    #[serde(deserialize_with = "nullable")]
    token: Option<Secret>,
    ssh_private_key: Option<Secret>,
    ssh_host_keys: Option<String>,
}

fn changes(input: Input<Attributes>, organization: &Organization) -> Result<Changes> {
    if input.related("project")?.is_some_and(|project| project != organization.default_project_id) {
        return Err(Error::NotFound);
    }
    let given = input.attributes;
    if given.execution_mode.is_some_and(|mode| mode != "remote") {
        return Err(Error::invalid("execution-mode", "The only execution mode is `remote`."));
    }
    let remote = |repo: VcsRepo| RemoteChanges {
        url: repo.identifier,
        branch: repo.branch,
        submodules: repo.ingress_submodules,
        username: repo.username,
        token: repo.token,
        ssh_private_key: repo.ssh_private_key,
        ssh_host_keys: repo.ssh_host_keys,
    };
    Ok(Changes {
        name: given.name,
        description: given.description,
        engine: given.engine,
        engine_version: given.terraform_version,
        working_directory: given.working_directory,
        auto_apply: given.auto_apply,
        queue_all_runs: given.queue_all_runs,
        remote: given.vcs_repo.map(|repo| repo.map(remote)),
    })
}

#[get("/organizations/{name}/workspaces")]
async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    request: HttpRequest,
) -> Result<Document> {
    let permit = actor.permit_organization::<ListWorkspaces>(&app, &name).await?;
    let page = super::list(&app, &permit, query.text("search[name]").unwrap_or_default(), query.page()?).await?;
    let included = present::included(&app, &permit, &page.items, &query.includes(INCLUDES)?).await?;
    let presenter = present::Presenter::load(&app, &permit, &request, &page.items).await?;
    Ok(Document::page(page.map(|workspace| presenter.workspace(&workspace))).including(included))
}

#[post("/organizations/{name}/workspaces")]
async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body,
) -> Result<Document> {
    let permit = actor.permit_organization::<CreateWorkspace>(&app, &name).await?;
    let (viewer, changes) = (permit.also::<ListWorkspaces>()?, changes(body.read(&app).await?, permit.organization())?);
    let workspace = super::create(&app, permit, changes).await?;
    Ok(Document::created(present::one(&app, &viewer, &request, &workspace).await?))
}

#[routes]
#[get("/workspaces/{id}")]
#[get("/organizations/{organization}/workspaces/{name}")]
async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Path<Address>,
    query: Query,
    request: HttpRequest,
) -> Result<Document> {
    let permit = at.permit::<ReadWorkspace>(&app, &actor).await?;
    let workspace = permit.workspace();
    let included =
        present::included(&app, &permit, std::slice::from_ref(workspace), &query.includes(INCLUDES)?).await?;
    Ok(Document::one(present::one(&app, &permit, &request, workspace).await?).including(included))
}

#[routes]
#[patch("/workspaces/{id}")]
#[patch("/organizations/{organization}/workspaces/{name}")]
async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Path<Address>,
    request: HttpRequest,
    body: Body,
) -> Result<Document> {
    let permit = at.permit::<UpdateWorkspace>(&app, &actor).await?;
    let (viewer, changes) = (permit.also::<ReadWorkspace>()?, changes(body.read(&app).await?, permit.organization())?);
    let workspace = super::update(&app, permit, changes).await?;
    Ok(Document::one(present::one(&app, &viewer, &request, &workspace).await?))
}

#[routes]
#[delete("/workspaces/{id}")]
#[delete("/organizations/{organization}/workspaces/{name}")]
async fn force_delete(app: Data<App>, Bearer(actor): Bearer, at: Path<Address>) -> Result<HttpResponse> {
    super::force_delete(&app, at.permit(&app, &actor).await?).await?;
    Ok(HttpResponse::NoContent().finish())
}

#[routes]
#[post("/workspaces/{id}/actions/safe-delete")]
#[post("/organizations/{organization}/workspaces/{name}/actions/safe-delete")]
async fn safe_delete(app: Data<App>, Bearer(actor): Bearer, at: Path<Address>) -> Result<HttpResponse> {
    super::safe_delete(&app, at.permit(&app, &actor).await?).await?;
    Ok(HttpResponse::NoContent().finish())
}
