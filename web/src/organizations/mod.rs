//! Choosing and creating organizations, and their settings.

mod settings;

use actix_web::web::{Query, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_server::organizations::{self, Changes, Organization};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Member, Visitor};
use crate::view::{Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, enter, settings::show, settings::save, settings::change_token, settings::delete));
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    email: String,
}

#[derive(Template)]
#[template(path = "organizations/list.html")]
struct OrganizationsPage {
    frame: Frame,
    organizations: Vec<Organization>,
    may_create: bool,
    pager: Pager,
    form: Fields,
    problem: Problem,
}

fn path(organization: &Organization) -> String {
    format!("/app/{}/workspaces", organization.name)
}

async fn render(visitor: &Visitor, paging: &Paging, form: Fields, problem: Problem) -> Reply {
    let page = organizations::list(&visitor.app, &visitor.own().await?, "", paging.of(50)).await?;
    let (frame, pager) = (visitor.frame("Organizations", None), Pager::new(&page, &[]));
    let may_create = organizations::may_create(&visitor.app, &visitor.own().await?).await?;
    Ok(html(
        problem.status(),
        &OrganizationsPage { frame, may_create, organizations: page.items, pager, form, problem },
    ))
}

#[get("/app/organizations")]
async fn list(visitor: Visitor, paging: Query<Paging>) -> Reply {
    render(&visitor, &paging, Fields { email: visitor.person.email.clone(), ..Fields::default() }, Problem::default())
        .await
}

#[post("/app/organizations")]
async fn create(visitor: Visitor, paging: Query<Paging>, Form(form): Form<Fields>) -> Reply {
    let named = Changes { name: Some(form.name.clone()), email: Some(form.email.clone()), ..Default::default() };
    match organizations::create(&visitor.app, visitor.own().await?, named).await {
        Ok(organization) => Ok(redirect(path(&organization))),
        Err(error) => render(&visitor, &paging, form, Problem::of(error)?).await,
    }
}

#[get("/app/{organization}")]
async fn enter(member: Member) -> Reply {
    Ok(redirect(path(member.permit.organization())))
}
