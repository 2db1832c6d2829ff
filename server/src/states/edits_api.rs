use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::WorkspaceId;

use super::edits;
use crate::access::Bearer;
use crate::access::actions::{EditState, ListRuns};
use crate::jsonapi::*;
use crate::runs::Origin;
use crate::runs::present::{self, Run};
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.post(
        "/workspaces/{id}/state-edits",
        create,
        "Starts a run that changes only the state, and waits to be confirmed",
    );
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "NewStateEdit")]
struct Attributes {
    operation: edits::Operation,
    /// For all but `rollback`.
    address: Option<String>,
    /// For `move`.
    destination: Option<String>,
    /// For `import`.
    import_id: Option<String>,
    /// For `rollback`: the id of the version to go back to.
    state_version: Option<String>,
    message: Option<String>,
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body<Attributes>,
) -> Result<Created<Run>> {
    let permit = actor.permit::<EditState>(&app, *id).await?;
    let (given, reader) = (body.read(&app).await?.attributes, permit.also::<ListRuns>()?);
    let [address, destination, import_id, version, message] =
        [given.address, given.destination, given.import_id, given.state_version, given.message]
            .map(Option::unwrap_or_default);
    let edit = given.operation.with(address, destination, import_id, &version)?;
    let run = edits::start(&app, permit, edit, Origin::Api, &message).await?;
    present::all(&app, &reader, &request, vec![run.into()], &Includes::default()).await?.one().map(Created)
}
