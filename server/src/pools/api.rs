use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::PoolId;

use super::{Changes, Filter, Pool, agents, scope};
use crate::access::actions::{Browse, ReadPool};
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Result, workspaces};

const INCLUDES: &[&str] = &["workspaces"];
const FILTERS: &[&str] = &["q", "filter[allowed_workspaces][name]", "filter[allowed_projects][name]", "sort"];
const SCOPE: &[&str] = &["allowed-workspaces", "allowed-projects", "excluded-workspaces"];
/// In the `workspaces` relationship, which has no pages.
const MOST_USERS: u64 = 1000;

pub fn routes(api: &mut Routes) {
    let path = "/organizations/{organization}/agent-pools";
    api.get(path, list, "Lists agent pools").filtered(FILTERS).including(INCLUDES);
    api.post(path, create, "Creates an agent pool").relating(SCOPE);
    api.get("/agent-pools/{id}", read, "Reads an agent pool").including(INCLUDES);
    api.patch("/agent-pools/{id}", update, "Changes a pool's name, or who may use it").relating(SCOPE);
    api.delete("/agent-pools/{id}", delete, "Deletes a pool that nothing uses, and its tokens");
}

shape! {
    AgentPool is "agent-pools" from (pool: &Pool, online: i64) {
        name: String = pool.name,
        /// Whether every workspace that is not excluded may use it.
        organization_scoped: bool = pool.serves_all,
        /// Those that are connected.
        agent_count: i64 = online,
        created_at: DateTime<Utc> = pool.created_at,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct AgentPoolChanges {
    name: Option<String>,
    organization_scoped: Option<bool>,
}

/// The pool that an attribute names. Clients send an empty text for none.
pub(crate) fn named_by(field: &'static str, id: Option<String>) -> Result<Option<PoolId>> {
    id.filter(|id| !id.is_empty()).map(|id| id_in(field, &id)).transpose()
}

async fn changes(app: &App, body: Body<AgentPoolChanges>) -> Result<Changes> {
    let input = body.read(app).await?;
    let scope = scope::Changes {
        workspaces: input.related_ids(SCOPE[0])?,
        projects: input.related_ids(SCOPE[1])?,
        excluded: input.related_ids(SCOPE[2])?,
    };
    Ok(Changes { name: input.attributes.name, serves_all: input.attributes.organization_scoped, scope })
}

async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    pools: &[Pool],
) -> Result<Presented<AgentPool>> {
    let includes = Query::of(request)?.includes(INCLUDES)?;
    let (mut scopes, online) = tokio::try_join!(scope::of(app, permit, pools), agents::count_online(app, pools))?;
    let mut presented = Presented { resources: Vec::new(), included: Included::default() };
    for pool in pools {
        let (scope, users) =
            (scopes.remove(&pool.id).unwrap_or_default(), scope::users(app, permit, pool.id, MOST_USERS).await?);
        if includes.has("workspaces") {
            presented
                .included
                .add_all(workspaces::present::all(app, permit, request, &users, &Includes::default()).await?);
        }
        let resource = Resource::new(pool.id, AgentPool::of(pool, online.get(&pool.id).copied().unwrap_or(0)))
            .with("organization", "organizations", &permit.organization().name)
            .with_many("workspaces", "workspaces", users.iter().map(|workspace| workspace.id))
            .with_many(SCOPE[0], "workspaces", scope.workspaces.iter())
            .with_many(SCOPE[1], "projects", scope.projects.iter())
            .with_many(SCOPE[2], "workspaces", scope.excluded.iter());
        presented.resources.push(resource.addressable());
    }
    Ok(presented)
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<AgentPool>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let filter = Filter {
        search: query.owned("q"),
        workspace: query.parsed(FILTERS[1])?,
        project: query.parsed(FILTERS[2])?,
        order: query.parsed("sort")?.unwrap_or_default(),
    };
    let page = super::list(&app, &permit, &filter, page.0).await?;
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    request: HttpRequest,
    body: Body<AgentPoolChanges>,
) -> Result<Created<AgentPool>> {
    let permit = actor.permit_organization::<Browse>(&app, &name).await?;
    let pool = super::create(&app, permit.also()?, changes(&app, body).await?).await?;
    present(&app, &permit, &request, &[pool]).await?.one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PoolId>,
    request: HttpRequest,
) -> Result<Document<AgentPool>> {
    let permit = actor.permit(&app, *id).await?;
    present(&app, &permit, &request, &[super::read(&app, &permit).await?]).await?.one()
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PoolId>,
    request: HttpRequest,
    body: Body<AgentPoolChanges>,
) -> Result<Document<AgentPool>> {
    let permit = actor.permit::<ReadPool>(&app, *id).await?;
    let pool = super::update(&app, permit.also()?, changes(&app, body).await?).await?;
    present(&app, &permit, &request, &[pool]).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<PoolId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
