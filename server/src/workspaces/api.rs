use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{WorkspaceId, kind};

use super::input::{self, WorkspaceChanges};
use super::present::{self, INCLUDES, Workspace};
use super::{Changes, Filter, Origin, Sharing};
use crate::access::actions::{Browse, ReadWorkspace, UpdateWorkspace};
use crate::access::{Action, Actor, Bearer, Permit};
use crate::jsonapi::*;
use crate::platform::client::Cli;
use crate::tags::{self, Wanted};
use crate::{App, Error, Result, projects};

const RELATIONSHIPS: &[&str] = &["project", "tags", "tag-bindings"];
const FILTERS: &[&str] = &[
    "search[name]",
    "search[wildcard-name]",
    "search[tags]",
    "search[exclude-tags]",
    "filter[tagged][0][key]",
    "filter[tagged][0][value]",
    "filter[project][id]",
    "filter[current-run][status]",
    "sort",
];

pub fn routes(api: &mut Routes) {
    api.get("/organizations/{organization}/workspaces", list, "Lists workspaces").filtered(FILTERS).including(INCLUDES);
    api.post("/organizations/{organization}/workspaces", create, "Creates a workspace").relating(RELATIONSHIPS);
    for path in ["/workspaces/{id}", "/organizations/{organization}/workspaces/{name}"] {
        api.get(path, read, "Reads a workspace").including(INCLUDES);
        api.patch(path, update, "Changes a workspace").relating(RELATIONSHIPS);
        api.delete(path, force_delete, "Deletes a workspace with its state, whatever that manages");
        api.post(&format!("{path}/actions/safe-delete"), safe_delete, "Deletes a workspace that manages nothing");
    }
    api.patch("/workspaces/{id}/relationships/ssh-key", assign_key, "Sets the key for private modules");
}

/// A workspace has two addresses: its id, and its organization and name.
#[derive(Deserialize)]
struct Address {
    id: Option<WorkspaceId>,
    organization: Option<String>,
    name: Option<String>,
}

impl Address {
    async fn permit<A: Action<Target = kind::Workspace>>(&self, app: &App, actor: &Actor) -> Result<Permit<A>> {
        match (self.id, &self.organization, &self.name) {
            (Some(id), ..) => actor.permit(app, id).await,
            (None, Some(organization), Some(name)) => actor.permit_workspace(app, organization, name).await,
            _ => Err(Error::NotFound),
        }
    }
}

fn filter(query: &Query) -> Result<Filter> {
    let tags = |name| Ok::<Vec<_>, Error>(query.list::<String>(name)?.iter().map(|tag| Wanted::typed(tag)).collect());
    Ok(Filter {
        search: query.owned("search[name]"),
        pattern: query.parsed("search[wildcard-name]")?,
        project: query.parsed("filter[project][id]")?,
        tags: tags("search[tags]")?.into_iter().chain(tags::api::wanted_in(query)).collect(),
        without_tags: tags("search[exclude-tags]")?,
        run_statuses: query.list("filter[current-run][status]")?,
        order: query.parsed("sort")?.unwrap_or_default(),
    })
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    Paging(page): Paging,
    request: HttpRequest,
) -> Result<List<Workspace>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = super::list(&app, &permit, &filter(&query)?, page).await?;
    Ok(present::all(&app, &permit, &request, &page.items, &query.includes(INCLUDES)?).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<WorkspaceChanges>,
) -> Result<Created<Workspace>> {
    let viewer = actor.permit_organization::<Browse>(&app, &name).await?;
    let cli = Cli::of(&request);
    let changes = input::changes(body.read(&app).await?, viewer.organization().execution, Sharing::default())?;
    let permit = super::permit_creation(&app, &viewer, changes.project).await?;
    // A CLI sends its version next, which means nothing to the other engine.
    let changes = Changes { engine: changes.engine.or(cli.map(|cli| cli.engine)), ..changes };
    let workspace = super::create(&app, permit, cli.map_or(Origin::Api, |_| Origin::Cli), changes).await?;
    Ok(Created(present::one(&app, &viewer, &request, &workspace).await?))
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Path<Address>,
    query: Query,
    request: HttpRequest,
) -> Result<Document<Workspace>> {
    let permit = at.permit::<ReadWorkspace>(&app, &actor).await?;
    present::all(&app, &permit, &request, std::slice::from_ref(permit.workspace()), &query.includes(INCLUDES)?)
        .await?
        .one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Path<Address>,
    request: HttpRequest,
    body: Body<WorkspaceChanges>,
) -> Result<Document<Workspace>> {
    let permit = at.permit::<UpdateWorkspace>(&app, &actor).await?;
    let (before, project) = (permit.workspace(), projects::of_workspace(&app, &permit).await?);
    let changes =
        input::changes(body.read(&app).await?, before.execution_in(&project, permit.organization()), before.sharing)?;
    present::one(&app, &permit, &request, &super::update(&app, permit.also()?, changes).await?).await
}

#[derive(Deserialize, JsonSchema)]
struct SshKeyAssignment {
    /// Null takes the key away.
    id: Option<String>,
}

async fn assign_key(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body<SshKeyAssignment>,
) -> Result<Document<Workspace>> {
    let permit = actor.permit::<UpdateWorkspace>(&app, *id).await?;
    let key = body.read(&app).await?.attributes.id.map(|id| id_in("id", &id)).transpose()?;
    let changes = Changes { ssh_key: Some(key), ..Default::default() };
    present::one(&app, &permit, &request, &super::update(&app, permit.also()?, changes).await?).await
}

async fn force_delete(app: Data<App>, Bearer(actor): Bearer, at: Path<Address>) -> Result<NoContent> {
    super::force_delete(&app, at.permit(&app, &actor).await?).await.map(|()| Empty)
}

async fn safe_delete(app: Data<App>, Bearer(actor): Bearer, at: Path<Address>) -> Result<NoContent> {
    super::safe_delete(&app, at.permit(&app, &actor).await?).await.map(|()| Empty)
}
