use actix_web::HttpRequest;
use actix_web::web::{Data, Path};
use terrace_model::id::WorkspaceId;

use super::sharing::{self, Edit};
use super::{Changes, present};
use crate::access::{Actor, Bearer};
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    let path = "/workspaces/{id}/relationships/remote-state-consumers";
    api.get(path, list, "Lists the workspaces that may read its outputs").filtered(&["show_only_configured"]);
    api.post(path, add, "Names more consumers");
    api.patch(path, replace, "Names these consumers and no others");
    api.delete(path, remove, "Stops naming these consumers");
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    Paging(page): Paging,
    request: HttpRequest,
) -> Result<List<present::Workspace>> {
    let permit = actor.permit(&app, *id).await?;
    let page = match query.parsed("show_only_configured")? {
        Some(true) => page.of(sharing::named(&app, &permit).await?),
        _ => sharing::list(&app, &permit, page).await?,
    };
    Ok(present::all(&app, &permit, &request, &page.items, &Includes::default()).await?.into_page(&page))
}

async fn edit(
    app: &App,
    actor: &Actor,
    id: WorkspaceId,
    body: Body<Members>,
    edit: fn(Vec<WorkspaceId>) -> Edit,
) -> Result<NoContent> {
    let permit = actor.permit(app, id).await?;
    let changes = Changes { consumers: Some(edit(body.ids(app).await?)), ..Default::default() };
    super::update(app, permit, changes).await.map(|_| Empty)
}

async fn add(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>, body: Body<Members>) -> Result<NoContent> {
    edit(&app, &actor, *id, body, Edit::Add).await
}

async fn replace(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<Members>,
) -> Result<NoContent> {
    edit(&app, &actor, *id, body, Edit::Replace).await
}

async fn remove(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<Members>,
) -> Result<NoContent> {
    edit(&app, &actor, *id, body, Edit::Remove).await
}
