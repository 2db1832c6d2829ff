use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use terrace_model::id::WorkspaceId;

use super::Filter;
use super::present::{self, INCLUDES, Placed, Run};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

const FILTERS: &[&str] = &[
    "filter[workspace_names]",
    "filter[agent_pool_names]",
    "filter[status]",
    "filter[status_group]",
    "filter[source]",
    "filter[operation]",
    "search[user]",
    "search[commit]",
    "search[basic]",
];

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/runs", of_workspace, "Lists a workspace's runs")
        .filtered(&FILTERS[1..])
        .including(INCLUDES);
    let summary = "Lists the organization's runs, without counting them";
    api.get("/organizations/{organization}/runs", of_organization, summary).filtered(FILTERS).including(INCLUDES);
    api.get("/organizations/{organization}/runs/queue", queue, "Lists the runs that have a worker or wait for one");
    api.get("/organizations/{organization}/capacity", capacity, "Counts the runs that have a worker or wait for one");
}

shape! {
    Capacity is "organization-capacity" from (pending: usize, running: usize) {
        pending: usize = pending,
        running: usize = running,
    }
}

fn filter(query: &Query) -> Result<Filter> {
    Ok(Filter {
        number: None,
        statuses: query.list("filter[status]")?,
        group: query.parsed("filter[status_group]")?,
        sources: query.list("filter[source]")?,
        operations: query.list("filter[operation]")?,
        pools: query.list("filter[agent_pool_names]")?,
        user: query.parsed("search[user]")?,
        commit: query.parsed("search[commit]")?,
        search: query.parsed("search[basic]")?,
    })
}

async fn of_workspace(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<Run>> {
    let permit = actor.permit(&app, *id).await?;
    let mut page = super::list(&app, &permit, &filter(&query)?, page.0).await?.map(Placed::from);
    Ok(present::all(&app, &permit, &request, std::mem::take(&mut page.items), &query.includes(INCLUDES)?)
        .await?
        .into_page(&page))
}

async fn of_organization(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<Run>> {
    let (permit, names) = (actor.permit_organization(&app, &name).await?, query.list("filter[workspace_names]")?);
    let mut page = super::list_all(&app, &permit, &names, &filter(&query)?, page.0).await?.map(Placed::from);
    let presented =
        present::all(&app, &permit, &request, std::mem::take(&mut page.items), &query.includes(INCLUDES)?).await?;
    Ok(presented.into_page(&page).uncounted())
}

async fn queue(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    page: Paging,
    request: HttpRequest,
) -> Result<List<Run>> {
    let permit = actor.permit_organization(&app, &name).await?;
    let page = page.0.of(super::with_jobs(&app, &permit).await?.into_iter().map(|(id, _)| id).zip(1..).collect());
    let runs = super::by_ids(&app, page.items.iter().map(|&(id, _)| id)).await?;
    let place = |&(id, position)| {
        Some(Placed { run: runs.iter().find(|run| run.id == id)?.clone(), wait: None, position: Some(position) })
    };
    Ok(present::all(&app, &permit, &request, page.items.iter().filter_map(place).collect(), &Includes::default())
        .await?
        .into_page(&page))
}

async fn capacity(app: Data<App>, Bearer(actor): Bearer, name: Path<String>) -> Result<Document<Capacity>> {
    let jobs = super::with_jobs(&app, &actor.permit_organization(&app, &name).await?).await?;
    let running = jobs.iter().filter(|&&(_, is_running)| is_running).count();
    Ok(Resource::new(&*name, Capacity::of(jobs.len() - running, running)).document())
}
