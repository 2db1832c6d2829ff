use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpRequest, post};
use serde::Deserialize;
use terrace_model::id::WorkspaceId;

use crate::access::Bearer;
use crate::access::actions::ReadWorkspace;
use crate::jsonapi::{Body, Document};
use crate::{App, Result, workspaces};

pub fn routes(config: &mut ServiceConfig) {
    config.service(act);
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Change {
    Lock,
    Unlock,
    ForceUnlock,
}

#[derive(Deserialize)]
struct Reason {
    reason: Option<String>,
}

#[post("/workspaces/{id}/actions/{change}")]
async fn act(
    app: Data<App>,
    Bearer(actor): Bearer,
    path: Path<(WorkspaceId, Change)>,
    request: HttpRequest,
    body: Body,
) -> Result<Document> {
    let permit = actor.permit::<ReadWorkspace>(&app, path.0).await?;
    let reason = body.read::<Reason>(&app).await?.attributes.reason.unwrap_or_default();
    let workspace = match path.1 {
        Change::Lock => super::lock(&app, permit.also()?, &reason).await?,
        Change::Unlock => super::unlock(&app, permit.also()?).await?,
        Change::ForceUnlock => super::force_unlock(&app, permit.also()?).await?,
    };
    Ok(Document::one(workspaces::present::one(&app, &permit, &request, &workspace).await?))
}
