use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use terrace_model::id::TokenId;
use terrace_model::secret::Secret;
use terrace_server::accounts::token::Token;
use terrace_server::site::work::{self, Job, State, Worker};

use super::Admin;
use crate::failure::{Reply, page, redirect};
use crate::frame::Frame;
use crate::request::{Form, NoFields};
use crate::view::{Pager, Paging};

#[derive(Template)]
#[template(path = "admin/work.html")]
struct WorkPage {
    frame: Frame,
    workers: Vec<Worker>,
    jobs: Vec<Job>,
    pager: Pager,
    tokens: Vec<Token>,
    created: Option<Secret>,
}

async fn render(admin: &Admin, paging: &Paging, created: Option<Secret>) -> Reply {
    let (app, permit, frame) = (admin.app(), &admin.permit, admin.frame("workers", "Workers and queue"));
    let (workers, jobs, tokens) = tokio::try_join!(
        work::workers(app, permit),
        work::queue(app, permit, paging.of(50)),
        work::tokens(app, permit)
    )?;
    page(&WorkPage { frame, workers, pager: Pager::new(&jobs, &[]), jobs: jobs.items, tokens, created })
}

#[get("/app/admin/workers")]
pub async fn show(admin: Admin, paging: Query<Paging>) -> Reply {
    render(&admin, &paging, None).await
}

#[post("/app/admin/workers")]
pub async fn create_token(admin: Admin, _: Form<NoFields>) -> Reply {
    let (_, secret) = work::create_token(admin.app(), admin.permit.also()?).await?;
    render(&admin, &Paging::default(), Some(secret)).await
}

#[post("/app/admin/worker-tokens/{id}/revoke")]
pub async fn revoke_token(admin: Admin, id: Path<TokenId>, _: Form<NoFields>) -> Reply {
    work::revoke_token(admin.app(), admin.permit.also()?, *id).await?;
    Ok(redirect("/app/admin/workers"))
}
