use actix_web::web::{Data, Path};
use terrace_model::id::WorkspaceId;

use super::{Listed, Standing};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/previews", list, "Lists a template's newest hundred previews");
}

shape! {
    Preview is "previews" from (listed: &Listed) {
        /// Its workspace's.
        name: String = listed.preview.name,
        status: Standing = listed.preview.standing,
        pull_request_number: Option<i64> = listed.pull.as_ref().map(|pull| pull.number),
        last_error: Option<String> = listed.preview.problem,
    }
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<Preview>> {
    let present = |listed: &Listed| {
        Resource::new(listed.preview.id, Preview::of(listed))
            .maybe_with("workspace", "workspaces", listed.preview.workspace_id)
            .maybe_with("pull-request", "pull-requests", listed.preview.pull_id)
            .maybe_with("run", "runs", listed.run.as_ref().map(|run| run.id))
    };
    Ok(List::all(super::list(&app, &actor.permit(&app, *id).await?).await?.iter().map(present)))
}
