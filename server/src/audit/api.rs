use actix_web::HttpResponse;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::{Event, Filter, Trail, trail};
use crate::access::actions::{AdministerSite, ReadAudit};
use crate::access::{Actor, Bearer};
use crate::jsonapi::*;
use crate::{App, Error, Result};

const FILTERS: &[&str] = &["format", "filter[actor]", "filter[action]", "filter[about]", "since", "until"];

pub fn routes(api: &mut Routes) {
    for path in ["/organizations/{organization}/audit-events", "/admin/audit-events"] {
        api.get(path, list, "Lists events, newest first, without counting them").filtered(&FILTERS[1..]);
        api.get(&format!("{path}/export"), export, "Downloads every event that matches, as csv or json")
            .filtered(FILTERS);
    }
    let summary = "Lists the events of the token's organization, in HCP Terraform's form";
    api.get("/organization/audit-trail", hcp_trail, summary).filtered(&["since"]);
}

shape! {
    AuditEvent is "audit-events" from (event: &Event) {
        created_at: DateTime<Utc> = event.at,
        organization: Option<String> = event.organization,
        actor_name: String = event.actor,
        token_id: Option<String> = event.token_id.map(|id| id.to_string()),
        address: Option<String> = event.address,
        action: String = event.action,
        target: String = event.target,
        target_name: String = event.target_name(),
        workspace: Option<String> = event.workspace,
        /// A change has `before` and `after`.
        details: Value = event.details,
    }
}

#[derive(serde::Deserialize)]
struct Place {
    organization: Option<String>,
}

async fn trail(app: &App, actor: &Actor, place: &Place) -> Result<Trail> {
    match &place.organization {
        Some(name) => actor.permit_organization::<ReadAudit>(app, name).await.map(Trail::from),
        None => actor.permit_site::<AdministerSite>(app).await.map(Trail::from),
    }
}

fn filter(query: &Query) -> Filter {
    let [actor, action, about, since, until] = std::array::from_fn(|at| query.owned(FILTERS[at + 1]));
    Filter { actor, action, about, since, until }
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    at: Path<Place>,
    query: Query,
    page: Paging,
) -> Result<List<AuditEvent>> {
    let present =
        |event: Event| Resource::new(event.id, AuditEvent::of(&event)).maybe_with("actor", "users", event.actor_id);
    Ok(List::page(super::list(&app, &trail(&app, &actor, &at).await?, &filter(&query), page.0).await?.map(present))
        .uncounted())
}

async fn export(app: Data<App>, Bearer(actor): Bearer, at: Path<Place>, query: Query) -> Result<HttpResponse> {
    let trail = trail(&app, &actor, &at).await?;
    super::export(app, trail, &filter(&query), query.parsed("format")?.unwrap_or_default()).await
}

async fn hcp_trail(app: Data<App>, Bearer(actor): Bearer, query: Query, page: Paging) -> Result<HttpResponse> {
    let unplaced = || Error::Denied("This takes an organization's token, or its audit token.".to_owned());
    let organization = actor.person().and_then(|person| person.service_of).ok_or_else(unplaced)?;
    let select =
        Trail::from(actor.permit::<ReadAudit>(&app, organization).await?).select(&app, &filter(&query)).await?;
    let mut page = page.0.fetch(app.db.reader(), select).await?;
    let present = |event: Event| {
        let (kind, action) = event.action.split_once('.').unwrap_or_default();
        let accessor = event.actor_id.map(|id| id.to_string());
        json!({
            "id": event.id.to_string(),
            "version": "0",
            "type": "Resource",
            "timestamp": event.at,
            "auth": {
                "type": if accessor.is_some() { "Client" } else { "System" },
                "accessor_id": accessor,
                "description": event.actor,
                "impersonator_id": null,
                "organization_id": organization,
            },
            "request": {"id": event.id.to_string(), "address": event.address},
            "resource": {"id": event.target, "type": kind, "action": action, "meta": event.details},
        })
    };
    let data: Vec<_> = trail::describe(&app, std::mem::take(&mut page.items)).await?.into_iter().map(present).collect();
    let pagination = json!({
        "current_page": page.request.number,
        "prev_page": page.previous(),
        "next_page": page.next(),
        "total_pages": page.pages(),
        "total_count": page.total,
    });
    Ok(HttpResponse::Ok().json(json!({"data": data, "pagination": pagination})))
}
