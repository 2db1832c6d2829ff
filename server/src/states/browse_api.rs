use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::diff::Attribute;
use terrace_model::id::{ResourceId, StateId, WorkspaceId};
use terrace_model::plan::Action;
use terrace_model::state::Object;

use super::index::{self, Entry};
use super::{StateVersion, browse};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::runs::review_api::{self, ResourceChange};
use crate::workspaces::Workspace;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get("/state-versions/{id}/resources", resources, "Lists a version's resources, with their secrets removed")
        .filtered(&["q", "filter[tainted]"]);
    api.get(
        "/state-versions/{id}/changes",
        changes,
        "Lists what differs from the version `since`, or from the one before",
    )
    .filtered(&["since", "filter[kind]", "filter[module]", "filter[address]", "q"]);
    api.get("/workspaces/{id}/resource-history", history, "Lists the versions that changed one resource")
        .filtered(&["address"]);
    api.get(
        "/organizations/{organization}/resources",
        search,
        "Finds current resources by address, in the states that you may read",
    )
    .filtered(&["q"]);
}

shape! {
    StateResource is "state-resources" from (object: &Object, attributes: &[Attribute]) {
        address: String = object.address,
        provider: String = object.provider,
        tainted: bool = object.tainted,
        deposed: Option<String> = object.deposed,
        dependencies: Vec<String> = object.dependencies,
        values: Vec<Attribute> = attributes,
    }

    ResourceEvent is "resource-events" from (entry: &Entry, version: Option<&StateVersion>) {
        /// `import` if the state gained it, and `forget` if the state lost it.
        action: Action = entry.action,
        tainted: bool = entry.tainted,
        created_at: Option<DateTime<Utc>> = version.map(|version| version.created_at),
    }

    FoundResource is "found-resources" from (entry: &Entry, workspace: Option<Workspace>) {
        address: String = entry.address,
        tainted: bool = entry.tainted,
        workspace_name: Option<String> = workspace.map(|workspace| workspace.name),
    }
}

async fn resources(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StateId>,
    query: Query,
    Paging(page): Paging,
) -> Result<List<StateResource>> {
    let permit = actor.permit(&app, *id).await?;
    let (state, only_tainted) = (browse::open(&app, &permit).await?, query.parsed("filter[tainted]")? == Some(true));
    Ok(List::page(state.search(&query.owned("q"), only_tainted, page).map(|object| {
        let name = format!("{}{}", object.address, object.deposed.as_deref().unwrap_or_default());
        Resource::new(
            ResourceId::derived(permit.workspace().id, &name),
            StateResource::of(object, &state.attributes(object)),
        )
    })))
}

async fn changes(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StateId>,
    query: Query,
    Paging(page): Paging,
) -> Result<List<ResourceChange>> {
    let to = actor.permit(&app, *id).await?;
    let from = match query.parsed("since")?.or(super::previous(&app, &to).await?.map(|version| version.id)) {
        Some(from) => Some(actor.permit(&app, from).await?),
        None => None,
    };
    let review = browse::compare(&app, from.as_ref(), &to).await?;
    let page = page.of(review.summary.matching(&review_api::filter(&query)?).collect());
    Ok(List::page(
        page.map(|(kind, change)| review_api::present(kind, change, &review.attributes(change).unwrap_or_default())),
    ))
}

async fn history(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    Paging(page): Paging,
) -> Result<List<ResourceEvent>> {
    let permit = actor.permit(&app, *id).await?;
    let address = query.text("address").ok_or_else(|| Error::Malformed("`address` is required.".to_owned()))?;
    Ok(List::page(index::history(&app, &permit, address, page).await?.map(|(entry, version)| {
        Resource::new(entry.number, ResourceEvent::of(&entry, version.as_ref()))
            .maybe_with("state-version", "state-versions", version.as_ref().map(|version| version.id))
            .maybe_with("run", "runs", version.and_then(|version| version.run_id))
    })))
}

async fn search(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    query: Query,
    Paging(page): Paging,
) -> Result<List<FoundResource>> {
    let found = index::search(&app, &actor.permit_organization(&app, &name).await?, &query.owned("q"), page).await?;
    let present = |(entry, workspace): (Entry, Option<Workspace>)| {
        Resource::new(ResourceId::derived(entry.workspace_id, &entry.address), FoundResource::of(&entry, workspace))
            .with("workspace", "workspaces", entry.workspace_id)
    };
    Ok(List::page(found.map(present)).uncounted())
}
