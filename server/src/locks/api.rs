use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::WorkspaceId;

use crate::access::Bearer;
use crate::access::actions::ReadWorkspace;
use crate::jsonapi::*;
use crate::workspaces::present::{self, Workspace};
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.post("/workspaces/{id}/actions/lock", lock, "Locks a workspace");
    api.post("/workspaces/{id}/actions/unlock", unlock, "Gives up your lock");
    api.post(
        "/workspaces/{id}/actions/force-unlock",
        force_unlock,
        "Takes anyone's lock, or releases a held workspace",
    );
}

#[derive(Deserialize, JsonSchema)]
struct Lock {
    reason: Option<String>,
}

async fn lock(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
    body: Body<Lock>,
) -> Result<Document<Workspace>> {
    let permit = actor.permit::<ReadWorkspace>(&app, *id).await?;
    let reason = body.read(&app).await?.attributes.reason.unwrap_or_default();
    present::one(&app, &permit, &request, &super::lock(&app, permit.also()?, &reason).await?).await
}

async fn unlock(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
) -> Result<Document<Workspace>> {
    let permit = actor.permit::<ReadWorkspace>(&app, *id).await?;
    present::one(&app, &permit, &request, &super::unlock(&app, permit.also()?).await?).await
}

async fn force_unlock(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
) -> Result<Document<Workspace>> {
    let permit = actor.permit::<ReadWorkspace>(&app, *id).await?;
    present::one(&app, &permit, &request, &super::force_unlock(&app, permit.also()?, super::IfHeld::Release).await?)
        .await
}
