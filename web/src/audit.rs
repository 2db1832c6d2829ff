//! The audit trail of an organization, or of the whole site.

use actix_web::web::{Query, ServiceConfig};
use actix_web::{HttpRequest, routes};
use askama::Template;
use serde::Deserialize;
use terrace_server::access::actions::ReadAudit;
use terrace_server::audit::{self, Event, Filter, Format, Trail};

use crate::admin::Admin;
use crate::failure::{Problem, Reply, html};
use crate::frame::Frame;
use crate::request::{Member, Visitor};
use crate::view::{Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((show, export));
}

#[derive(Template)]
#[template(path = "audit.html")]
struct AuditPage {
    frame: Frame,
    filter: Filter,
    query: String,
    events: Vec<Event>,
    pager: Pager,
    problem: Problem,
}

async fn open(request: &HttpRequest) -> Reply<(Frame, Trail, Visitor)> {
    if request.match_info().get("organization").is_none() {
        let admin = Admin::of(request).await?;
        return Ok((admin.frame("audit", "Audit trail"), admin.permit.into(), admin.visitor));
    }
    let member = Member::of(request).await?;
    Ok((member.frame("audit", "Audit trail"), member.permit.also::<ReadAudit>()?.into(), member.visitor))
}

#[routes]
#[get("/app/admin/audit")]
#[get("/app/{organization}/audit")]
async fn show(request: HttpRequest, Query(filter): Query<Filter>, paging: Query<Paging>) -> Reply {
    let (frame, trail, visitor) = open(&request).await?;
    let (page, problem) = match audit::list(&visitor.app, &trail, &filter, paging.of(50)).await {
        Ok(page) => (page, Problem::default()),
        Err(error) => (paging.of(50).of(Vec::new()), Problem::of(error)?),
    };
    let Filter { actor, action, about, since, until } = &filter;
    let set = [("actor", actor), ("action", action), ("about", about), ("since", since), ("until", until)]
        .map(|(name, text)| (name, text.as_str()));
    let (pager, query) =
        (Pager { is_counted: false, ..Pager::new(&page, &set) }, serde_urlencoded::to_string(set).unwrap_or_default());
    Ok(html(problem.status(), &AuditPage { frame, filter, query, events: page.items, pager, problem }))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    format: Format,
}

#[routes]
#[get("/app/admin/audit/export")]
#[get("/app/{organization}/audit/export")]
async fn export(request: HttpRequest, filter: Query<Filter>, file: Query<File>) -> Reply {
    let (_, trail, visitor) = open(&request).await?;
    Ok(audit::export(visitor.app, trail, &filter, file.format).await?)
}
