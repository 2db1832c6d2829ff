//! After an apply that may not have saved: what its log shows as made, but the state lacks.

use actix_web::get;
use actix_web::web::{Data, Path, ServiceConfig};
use futures_util::TryStreamExt;
use serde_json::json;
use terrace_model::id::RunId;
use terrace_model::lifecycle::Phase;
use terrace_model::missing::{Creations, Missing};

use crate::access::actions::ListMissingResources;
use crate::access::{Bearer, Permit};
use crate::jsonapi::{Document, Resource};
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

pub(crate) fn routes(config: &mut ServiceConfig) {
    config.service(list);
}

#[get("/runs/{id}/missing-resources")]
async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<Document> {
    let present = |resource: &Missing| {
        let attributes = json!({
            "address": resource.address,
            "created": resource.created,
            "resource-id": resource.id,
            "import-block": resource.import_block(),
        });
        Resource::new("missing-resources", &resource.address, attributes)
    };
    Ok(Document::all(missing(&app, &actor.permit(&app, *id).await?).await?.iter().map(present).collect()))
}
