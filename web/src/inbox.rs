//! The home page.

use actix_web::web::{Path, ServiceConfig};
use actix_web::{get, post, routes};
use askama::Template;
use futures_util::{StreamExt, stream};
use terrace_model::id::MembershipId;
use terrace_server::inbox::{self, Item, Reason};
use terrace_server::members::invitations::{self, Invitation, Proof};
use terrace_server::workspaces;

use crate::failure::{Reply, page, redirect};
use crate::frame::Frame;
use crate::request::{Form, NoFields, Visitor};
use crate::{live, view};

/// Of each section.
const MOST_SHOWN: usize = 50;

pub fn routes(config: &mut ServiceConfig) {
    config.service((show, events, accept));
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct InboxPage {
    frame: Frame,
    organizations: Vec<String>,
    invitations: Vec<Invitation>,
    waiting: Vec<Item>,
    troubled: Vec<Item>,
    own: Vec<Item>,
}

#[routes]
#[get("/")]
#[get("/app")]
async fn show(visitor: Visitor) -> Reply {
    let (app, permit) = (&visitor.app, visitor.own().await?);
    let (places, invitations) = (inbox::places(app, &permit).await?, invitations::waiting(app, &permit).await?);
    if places.is_empty() && invitations.is_empty() {
        return Ok(redirect("/app/organizations"));
    }
    let (own, others): (_, Vec<_>) =
        inbox::read(app, &permit, &places).await?.into_iter().partition(|item| item.reason == Reason::Mine);
    let (waiting, troubled) = others
        .into_iter()
        .partition(|item| matches!(item.reason, Reason::Approve | Reason::Override | Reason::Confirm));
    let organizations = places.iter().map(|place| place.organization().name.clone()).collect();
    page(&InboxPage { frame: visitor.frame("Inbox", None), organizations, invitations, waiting, troubled, own })
}

#[get("/app/settings/events")]
async fn events(visitor: Visitor) -> Reply {
    let permit = visitor.own().await?;
    let places = inbox::places(&visitor.app, &permit).await?;
    let each = places.iter().map(|place| live::changes(workspaces::watch_all(&visitor.app, place)).boxed_local());
    let changes = stream::select_all(each).chain(stream::pending());
    Ok(live::respond(visitor, permit, changes))
}

#[post("/app/settings/invitations/{id}")]
async fn accept(visitor: Visitor, id: Path<MembershipId>, _: Form<NoFields>) -> Reply {
    let organization = invitations::accept(&visitor.app, visitor.own().await?, Proof::Address(*id)).await?;
    Ok(redirect(format!("/app/{organization}/workspaces")))
}
