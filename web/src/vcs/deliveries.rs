use actix_web::web::Path;
use actix_web::{get, post};
use askama::Template;
use terrace_model::id::DeliveryId;
use terrace_server::vcs::deliveries::{self, Delivery, Explained};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, NoFields};

#[derive(Template)]
#[template(path = "vcs/delivery.html")]
struct DeliveryPage {
    frame: Frame,
    delivery: Delivery,
    payload: String,
    changes: Vec<Explained>,
    problem: Problem,
}

async fn render(member: &Member, id: DeliveryId, problem: Problem) -> Reply {
    let (app, permit) = (member.app(), member.child(id).await?);
    let (delivery, payload) = deliveries::read(app, &permit).await?;
    let (frame, changes) = (member.frame("vcs", "Delivery"), deliveries::explain(app, &permit, &delivery).await?);
    Ok(html(problem.status(), &DeliveryPage { frame, delivery, payload, changes, problem }))
}

#[get("/app/{organization}/deliveries/{id}")]
pub async fn show(member: Member, item: Path<Item<DeliveryId>>) -> Reply {
    render(&member, item.id, Problem::default()).await
}

#[post("/app/{organization}/deliveries/{id}")]
pub async fn redeliver(member: Member, item: Path<Item<DeliveryId>>, _: Form<NoFields>) -> Reply {
    match deliveries::redeliver(member.app(), member.child(item.id).await?).await {
        Ok(()) => Ok(redirect(member.path(format_args!("/deliveries/{}", item.id)))),
        Err(error) => render(&member, item.id, Problem::of(error)?).await,
    }
}
