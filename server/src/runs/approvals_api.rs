use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::id::RunId;

use super::api::Decision;
use super::approvals;
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.post("/runs/{id}/actions/approve", approve, "Approves a plan. It takes a person's own token");
    api.post("/runs/{id}/actions/reject", reject, "Rejects a plan, which ends its run");
    api.get("/runs/{id}/approvals", list, "Lists a plan's approvals");
}

shape! {
    Approval is "approvals" from (approval: &approvals::Approval) {
        username: String = approval.name,
        created_at: DateTime<Utc> = approval.at,
        /// False if they could no longer give it.
        counts: bool = approval.counts(),
    }
}

super::api::decisions!(approvals: approve, reject);

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<List<Approval>> {
    let permit = actor.permit(&app, *id).await?;
    let tally = approvals::tally(&app, &permit, &super::read(&app, &permit).await?.run).await?;
    let present = |one: &approvals::Approval| {
        Resource::new(format!("{id}-{}", one.user), Approval::of(one)).with("user", "users", one.user)
    };
    Ok(List::all(tally.iter().flat_map(|tally| &tally.approvals).map(present)))
}
