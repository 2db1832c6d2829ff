use actix_web::web::Path;
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::forge::PullState;
use terrace_model::id::PullId;
use terrace_server::access::actions::ReadPull;
use terrace_server::vcs::pulls::{self, Seen};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, Visitor};
use crate::view;

#[derive(Template)]
#[template(path = "vcs/pull.html")]
struct PullPage {
    frame: Frame,
    seen: Seen,
    problem: Problem,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    again: bool,
    sha: String,
}

async fn render(member: &Member, id: PullId, problem: Problem) -> Reply {
    let seen = pulls::read(member.app(), &member.child(id).await?).await?;
    let frame = member.frame("", &format!("Pull request #{}", seen.pull.number));
    Ok(html(problem.status(), &PullPage { frame, seen, problem }))
}

#[get("/app/{organization}/pulls/{id}")]
pub async fn show(member: Member, item: Path<Item<PullId>>) -> Reply {
    render(&member, item.id, Problem::default()).await
}

#[post("/app/{organization}/pulls/{id}")]
pub async fn plan(member: Member, item: Path<Item<PullId>>, Form(form): Form<Fields>) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    let asked =
        if form.again { pulls::plan_again(app, permit).await } else { pulls::allow(app, permit, &form.sha).await };
    match asked {
        Ok(()) => Ok(redirect(member.path(format_args!("/pulls/{}", item.id)))),
        Err(error) => render(&member, item.id, Problem::of(error)?).await,
    }
}

/// Statuses and comments link here, so that they outlast a rename.
#[get("/app/pulls/{id}")]
pub async fn short_link(visitor: Visitor, id: Path<PullId>) -> Reply {
    let permit = visitor.actor().permit::<ReadPull>(&visitor.app, *id).await?;
    pulls::read(&visitor.app, &permit).await?;
    Ok(redirect(format!("/app/{}/pulls/{id}", permit.organization().name)))
}
