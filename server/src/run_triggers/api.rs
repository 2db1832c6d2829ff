use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::{RunTriggerId, WorkspaceId};

use super::Named;
use super::map::{self, Link};
use crate::access::actions::CreateRunTrigger;
use crate::access::{Bearer, InOrganization, Permit};
use crate::jsonapi::*;
use crate::{App, Error, Result, workspaces};

const INCLUDES: &[&str] = &["workspace", "sourceable"];
const DIRECTION: &str = "filter[run-trigger][type]";

pub fn routes(api: &mut Routes) {
    let path = "/workspaces/{id}/run-triggers";
    api.get(path, list, "Lists the `inbound` or the `outbound` triggers").filtered(&[DIRECTION]).including(INCLUDES);
    api.post(path, create, "Makes another workspace's applies start runs here").relating(&["sourceable"]);
    api.get("/run-triggers/{id}", read, "Reads a run trigger").including(INCLUDES);
    api.delete("/run-triggers/{id}", delete, "Deletes a run trigger");
    api.get(
        "/organizations/{organization}/workspace-links",
        links,
        "Lists which workspaces trigger, or read the outputs of, which",
    );
}

shape! {
    RunTrigger is "run-triggers" from (named: &Named) {
        sourceable_name: String = named.source,
        workspace_name: String = named.workspace,
        only_if_outputs_change: bool = named.trigger.needs_new_outputs,
        /// It has been set off, and waits for triggered runs upstream.
        waiting: bool = named.trigger.is_due,
        /// Why it started no run when it was last set off.
        last_error: Option<String> = named.trigger.problem,
        created_at: DateTime<Utc> = named.trigger.created_at,
    }

    WorkspaceLink is "workspace-links" from (link: &Link) {
        triggers: bool = link.has_trigger,
        /// When a run of `workspace` last read the outputs of `source`.
        read_at: Option<DateTime<Utc>> = link.read_at,
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct NewRunTrigger {
    only_if_outputs_change: Option<bool>,
}

async fn present<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    all: &[Named],
) -> Result<Presented<RunTrigger>> {
    let (includes, mut included) = (Query::of(request)?.includes(INCLUDES)?, Included::default());
    let ends =
        all.iter().flat_map(|one| [("sourceable", one.trigger.source_id), ("workspace", one.trigger.workspace_id)]);
    let asked = Vec::from_iter(ends.filter(|(name, _)| includes.has(name)).map(|(_, id)| id));
    if !asked.is_empty() {
        let found = workspaces::by_ids(app, permit, asked).await?;
        included.add_all(workspaces::present::all(app, permit, request, &found, &Includes::default()).await?);
    }
    let present = |one: &Named| {
        Resource::new(one.trigger.id, RunTrigger::of(one))
            .with("workspace", "workspaces", one.trigger.workspace_id)
            .with("sourceable", "workspaces", one.trigger.source_id)
            .addressable()
    };
    Ok(Presented { resources: all.iter().map(present).collect(), included })
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    page: Paging,
    request: HttpRequest,
) -> Result<List<RunTrigger>> {
    let permit = actor.permit(&app, *id).await?;
    let page =
        page.0.of(super::list(&app, &permit, query.parsed(DIRECTION)?.unwrap_or(super::Direction::Inbound)).await?);
    Ok(present(&app, &permit, &request, &page.items).await?.into_page(&page))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body<NewRunTrigger>,
) -> Result<Created<RunTrigger>> {
    let (permit, input) = (actor.permit::<CreateRunTrigger>(&app, *id).await?, body.read(&app).await?);
    let source =
        input.related("sourceable")?.ok_or_else(|| Error::invalid("", "The `sourceable` relationship is required."))?;
    let new =
        super::create(&app, permit.also()?, source, input.attributes.only_if_outputs_change == Some(true)).await?;
    present(&app, &permit, &request, &[new]).await?.one().map(Created)
}

async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<RunTriggerId>,
    request: HttpRequest,
) -> Result<Document<RunTrigger>> {
    let permit = actor.permit(&app, *id).await?;
    present(&app, &permit, &request, &[super::read(&app, &permit).await?]).await?.one()
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<RunTriggerId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn links(app: Data<App>, Bearer(actor): Bearer, name: Path<String>, page: Paging) -> Result<List<WorkspaceLink>> {
    let links = map::read(&app, &actor.permit_organization(&app, &name).await?).await?.links;
    Ok(List::page(page.0.of(links.into_iter().collect()).map(|((source, workspace), link)| {
        Resource::new(format!("{source}:{workspace}"), WorkspaceLink::of(&link))
            .with("source", "workspaces", source)
            .with("workspace", "workspaces", workspace)
    })))
}
