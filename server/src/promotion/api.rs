use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::id::WorkspaceId;
use terrace_model::registry::Installed;

use super::Stage;
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/promotion", list, "Lists the stages that a workspace is among, first to last");
    api.patch("/workspaces/{id}/promotion", set_source, "Sets the stage before it, or with no `source` clears that")
        .relating(&["source"]);
    api.post("/workspaces/{id}/actions/promote", promote, "Starts a run of the commit that the stage before applied");
}

shape! {
    PromotionStage is "promotion-stages" from (stage: &Stage) {
        workspace_name: String = stage.workspace.name,
        /// The commit that it has applied.
        commit_sha: Option<String> = stage.applied.as_ref().map(|(_, commit)| commit.sha.clone()),
        modules: Vec<Installed> = Vec::from_iter(stage.applied.iter().flat_map(|(run, _)| &run.setup).flat_map(|setup| setup.modules.clone())),
        /// The commit that you could promote to it now.
        promotable_sha: Option<String> = stage.offered,
    }

    Promotion is "promotions" from (sha: &str) {
        commit_sha: String = sha,
    }
}

#[derive(Deserialize, JsonSchema)]
struct PromotionChanges {}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct NewPromotion {
    /// Whole, so that nothing but what was looked at is promoted.
    commit_sha: String,
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<PromotionStage>> {
    let present = |stage: &Stage| {
        Resource::new(stage.workspace.id, PromotionStage::of(stage))
            .with("workspace", "workspaces", stage.workspace.id)
            .maybe_with("applied-run", "runs", stage.applied.as_ref().map(|(run, _)| run.id))
    };
    Ok(List::all(super::stages(&app, &actor.permit(&app, *id).await?).await?.iter().map(present)))
}

async fn set_source(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<PromotionChanges>,
) -> Result<NoContent> {
    let permit = actor.permit(&app, *id).await?;
    super::set_source(&app, permit, body.read(&app).await?.related("source")?).await.map(|()| Empty)
}

async fn promote(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<NewPromotion>,
) -> Result<Created<Promotion>> {
    let (permit, sha) = (actor.permit(&app, *id).await?, body.read(&app).await?.attributes.commit_sha);
    let run = super::promote(&app, permit, &sha).await?;
    Ok(Resource::new(run.id, Promotion::of(sha.trim())).with("run", "runs", run.id).created())
}
