use actix_web::web::{Path, Query};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::UserId;
use terrace_server::accounts::recovery::{self, Link};
use terrace_server::site::users::{self, Account, Change, Filter};

use super::Admin;
use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::Form;
use crate::view::{Pager, Paging, Search};

#[derive(Template)]
#[template(path = "admin/users.html")]
struct UsersPage {
    frame: Frame,
    search: String,
    accounts: Vec<Account>,
    pager: Pager,
    link: Option<String>,
    problem: Problem,
}

async fn render(admin: &Admin, search: Search, paging: &Paging, link: Option<String>, problem: Problem) -> Reply {
    let filter = Filter { search: search.q, ..Filter::default() };
    let page = users::list(admin.app(), &admin.permit, &filter, paging.of(50)).await?;
    let (frame, pager) = (admin.frame("users", "Users"), Pager::new(&page, &[("q", &filter.search)]));
    Ok(html(problem.status(), &UsersPage { frame, search: filter.search, accounts: page.items, pager, link, problem }))
}

#[get("/app/admin/users")]
pub async fn list(admin: Admin, Query(search): Query<Search>, paging: Query<Paging>) -> Reply {
    render(&admin, search, &paging, None, Problem::default()).await
}

#[derive(Deserialize)]
struct Fields {
    /// With none, it makes a link to reset the password.
    action: Option<Change>,
}

#[post("/app/admin/users/{id}")]
pub async fn change(
    admin: Admin,
    id: Path<UserId>,
    Query(search): Query<Search>,
    request: HttpRequest,
    Form(form): Form<Fields>,
) -> Reply {
    let (app, permit, paging) = (admin.app(), admin.visitor.actor().permit(admin.app(), *id).await?, Paging::default());
    let Some(action) = form.action else {
        let link = app.base_url(&request) + recovery::issue(app, permit, Link::ResetPassword).await?.expose();
        return render(&admin, search, &paging, Some(link), Problem::default()).await;
    };
    match users::change(app, permit, action).await {
        Ok(_) => Ok(redirect(format!("/app/admin/users?{}", request.query_string()))),
        Err(error) => render(&admin, search, &paging, None, Problem::of(error)?).await,
    }
}
