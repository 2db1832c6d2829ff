//! After an apply that may not have saved: what its log shows as made, but the state lacks.

use actix_web::web::{Data, Path};
use futures_util::TryStreamExt;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Phase;
use terrace_model::missing::{Creations, Missing};

use crate::access::actions::ListMissingResources;
use crate::access::{Bearer, Permit};
use crate::jsonapi::*;
use crate::logs::Log;
use crate::{App, Result, states};

pub async fn missing(app: &App, permit: &Permit<ListMissingResources>) -> Result<Vec<Missing>> {
    let (mut creations, mut log) = (Creations::default(), Log::new(permit.target(), Phase::Apply).stream(app));
    while let Some(bytes) = log.try_next().await? {
        creations.watch(&bytes);
    }
    let known = match permit.workspace().state_id {
        Some(state) => states::managed(app, state).await?,
        None => Vec::new(),
    };
    Ok(creations.missing_from(&known))
}

pub(crate) fn routes(api: &mut Routes) {
    api.get("/runs/{id}/missing-resources", list, "Lists what the apply's log shows as created and the state lacks");
}

shape! {
    MissingResource is "missing-resources" from (resource: &Missing) {
        address: String = resource.address,
        created: bool = resource.created,
        resource_id: Option<String> = resource.id,
        import_block: Option<String> = resource.import_block(),
    }
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<List<MissingResource>> {
    let missing = missing(&app, &actor.permit(&app, *id).await?).await?;
    Ok(List::all(missing.iter().map(|resource| Resource::new(&resource.address, MissingResource::of(resource)))))
}
