use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use terrace_server::site::organizations::{self, Summary};

use super::Admin;
use crate::failure::{Reply, page, redirect};
use crate::frame::Frame;
use crate::request::{Form, NoFields, or_none};
use crate::view::{Pager, Paging, Search};

#[derive(Template)]
#[template(path = "admin/organizations.html")]
struct ListPage {
    frame: Frame,
    search: String,
    own_email: String,
    summaries: Vec<Summary>,
    pager: Pager,
}

#[get("/app/admin/organizations")]
pub async fn list(admin: Admin, Query(search): Query<Search>, paging: Query<Paging>) -> Reply {
    let found = organizations::list(admin.app(), &admin.permit, &search.q, paging.of(50)).await?;
    let (frame, pager) = (admin.frame("organizations", "Organizations"), Pager::new(&found, &[("q", &search.q)]));
    page(&ListPage { frame, search: search.q, own_email: admin.visitor.person.email, summaries: found.items, pager })
}

#[post("/app/admin/organizations/{organization}/become-owner")]
pub async fn become_owner(admin: Admin, name: Path<String>, _: Form<NoFields>) -> Reply {
    organizations::become_owner(admin.app(), admin.permit.also()?, &name).await?;
    Ok(redirect("/app/admin/organizations"))
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct LimitFields {
    #[serde(deserialize_with = "or_none")]
    limit: Option<i64>,
}

#[post("/app/admin/organizations/{organization}/limit")]
pub async fn set_limit(admin: Admin, name: Path<String>, Form(form): Form<LimitFields>) -> Reply {
    organizations::limit(admin.app(), &admin.permit, &name, form.limit).await?;
    Ok(redirect("/app/admin/organizations"))
}
