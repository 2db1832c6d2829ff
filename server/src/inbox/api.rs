use actix_web::web::Data;

use super::{Item, Reason};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/account/inbox", list, "Lists the plans that wait for you, what failed or is stuck, and your runs");
}

shape! {
    InboxItem is "inbox-items" from (item: &Item) {
        reason: Reason = item.reason,
        organization_name: String = item.organization,
        workspace_name: String = item.workspace.name,
    }
}

async fn list(app: Data<App>, Bearer(actor): Bearer, page: Paging) -> Result<List<InboxItem>> {
    let permit = actor.own(&app).await?;
    let present = |item: Item| {
        let run = item.run.as_ref().map(|run| run.id);
        let id = format!("{}-{}", item.reason, run.map_or(item.workspace.id.to_string(), |id| id.to_string()));
        Resource::new(id, InboxItem::of(&item))
            .with("workspace", "workspaces", item.workspace.id)
            .maybe_with("run", "runs", run)
    };
    Ok(List::page(page.0.of(super::read(&app, &permit, &super::places(&app, &permit).await?).await?).map(present)))
}
