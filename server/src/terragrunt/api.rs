use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::id::ConnectionId;

use super::Discovery;
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::vcs::picker::Picker;
use crate::workspaces::{self, Origin, present};
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    let summary = "Gives each Terragrunt unit of a repository a workspace, and lists them in dependency order";
    api.post("/oauth-clients/{id}/terragrunt-workspaces", discover, summary).relating(&["project"]);
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct TerragruntDiscovery {
    /// `owner/name`.
    identifier: String,
    branch: String,
    /// Each workspace is called this, and then its unit's directory.
    name_prefix: String,
    engine: Option<Engine>,
}

async fn discover(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ConnectionId>,
    request: HttpRequest,
    body: Body<TerragruntDiscovery>,
) -> Result<List<present::Workspace>> {
    let viewer = actor.permit(&app, *id).await?;
    let (picker, input) = (Picker::new(&app, &viewer).await?, body.read(&app).await?);
    let permit = workspaces::permit_creation(&app, &viewer.on_organization()?, input.related("project")?).await?;
    let TerragruntDiscovery { identifier, branch, name_prefix: prefix, engine } = input.attributes;
    let all =
        super::discover(&app, &picker, permit, Origin::Api, Discovery { identifier, branch, prefix, engine }).await?;
    Ok(List::all(present::all(&app, &viewer, &request, &all, &Includes::default()).await?.resources))
}
