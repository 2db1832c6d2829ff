use actix_web::web::{Data, Path};
use terrace_model::id::{OutputId, ResourceId, StateId, WorkspaceId};
use terrace_model::state;

use super::output;
use super::present::{self, StateVersionOutput};
use crate::access::Bearer;
use crate::access::actions::ListStates;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/current-state-version-outputs", current, "Lists the current outputs");
    api.get("/state-versions/{id}/outputs", list, "Lists a version's outputs, even the sensitive ones");
    api.get("/state-version-outputs/{id}", reveal, "Reads an output, even a sensitive one");
    api.get("/workspaces/{id}/resources", resources, "Lists the resources in the current state");
}

shape! {
    WorkspaceResource is "resources" from (resource: &state::Resource, address: &str, state: StateId) {
        address: String = address,
        name: String = resource.name,
        module: String = module_of(resource).unwrap_or("root".to_owned()),
        provider: String = resource.provider_name(),
        provider_type: String = resource.kind,
        state_version_id: String = state.to_string(),
    }
}

/// `network.subnets`, for `module.network.module.subnets`.
fn module_of(resource: &state::Resource) -> Option<String> {
    Some(resource.module.as_ref()?.strip_prefix("module.")?.replace(".module.", "."))
}

async fn current(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<StateVersionOutput>> {
    Ok(List::all(output::current(&app, &actor.permit(&app, *id).await?).await?.iter().map(present::output)))
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<StateId>,
    page: Paging,
) -> Result<List<StateVersionOutput>> {
    Ok(List::page(
        page.0.of(output::reveal_all(&app, actor.permit(&app, *id).await?).await?).map(|one| present::output(&one)),
    ))
}

async fn reveal(app: Data<App>, Bearer(actor): Bearer, id: Path<OutputId>) -> Result<Document<StateVersionOutput>> {
    Ok(present::output(&output::reveal(&app, actor.permit(&app, *id).await?).await?).document())
}

async fn resources(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    page: Paging,
) -> Result<List<WorkspaceResource>> {
    let Some(version) = actor.permit::<ListStates>(&app, *id).await?.workspace().state_id else {
        return Ok(List::page(page.0.of(Vec::new())));
    };
    let resources = super::parsed(&app, version).await?.map(|state| state.resources).unwrap_or_default();
    let instances =
        resources.iter().flat_map(|resource| resource.addresses().map(move |(address, _)| (resource, address)));
    Ok(List::page(page.0.of(instances.collect()).map(|(resource, address)| {
        let address = module_of(resource).map_or(address.clone(), |module| format!("{module}.{address}"));
        Resource::new(ResourceId::derived(*id, &address), WorkspaceResource::of(resource, &address, version))
    })))
}
