use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use strum::VariantArray;
use terrace_model::forge::Service;
use terrace_model::id::ConnectionId;
use terrace_server::access::actions::{CreateConnection, InspectConnection};
use terrace_server::pools::{self, Pool};
use terrace_server::vcs::connections::health::{self, Followed};
use terrace_server::vcs::connections::{self, Connection, Method};
use terrace_server::vcs::deliveries::{self, Delivery};

use super::set_up::Fields;
use crate::failure::{Problem, Reply, html, page, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, Pairs};
use crate::view::{Badge, Pager, Paging};

#[derive(Template)]
#[template(path = "vcs/list.html")]
struct ListPage {
    frame: Frame,
    connections: Vec<Connection>,
}

#[derive(Template)]
#[template(path = "vcs/connection.html")]
struct ConnectionPage {
    frame: Frame,
    connection: Connection,
    repositories: Vec<Followed>,
    deliveries: Vec<Delivery>,
    pools: Vec<Pool>,
    pager: Pager,
    problem: Problem,
}

fn badge(connection: &Connection) -> Badge {
    match connection.problem {
        _ if !connection.is_authorized() => Badge { tone: "attention", label: "Not authorized" },
        Some(_) => Badge { tone: "danger", label: "Not working" },
        None => Badge { tone: "success", label: "Connected" },
    }
}

#[get("/app/{organization}/vcs")]
pub async fn list(member: Member) -> Reply {
    let connections = connections::list(member.app(), &member.permit.also::<CreateConnection>()?.also()?).await?;
    page(&ListPage { frame: member.frame("vcs", "Version control"), connections })
}

pub async fn render(member: &Member, id: ConnectionId, paging: &Paging, problem: Problem) -> Reply {
    let (app, permit) = (member.app(), member.child::<InspectConnection>(id).await?);
    let (connection, page) =
        (connections::read(app, &permit.also()?).await?, deliveries::list(app, &permit, paging.of(20)).await?);
    let (frame, repositories) = (member.frame("vcs", &connection.name), health::repositories(app, &permit).await?);
    let (pager, mut pools) = (Pager::new(&page, &[]), pools::all(app, &permit).await?);
    pools.retain(|pool| pool.serves_all);
    Ok(html(
        problem.status(),
        &ConnectionPage { frame, connection, repositories, deliveries: page.items, pools, pager, problem },
    ))
}

#[get("/app/{organization}/vcs/{id}")]
pub async fn show(member: Member, item: Path<Item<ConnectionId>>, paging: Query<Paging>) -> Reply {
    render(&member, item.id, &paging, Problem::default()).await
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Deed {
    #[default]
    Save,
    Test,
    Delete,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Button {
    deed: Deed,
}

#[post("/app/{organization}/vcs/{id}")]
pub async fn change(member: Member, item: Path<Item<ConnectionId>>, Form(form): Form<Pairs>) -> Reply {
    let (app, id, here) = (member.app(), item.id, member.path(format_args!("/vcs/{}", item.id)));
    let done = match form.fields::<Button>()?.deed {
        Deed::Save => connections::update(app, member.child(id).await?, form.fields::<Fields>()?.changes())
            .await
            .map(|_| here + "#saved"),
        Deed::Test => health::test(app, member.child(id).await?).await.map(|()| here + "#works"),
        Deed::Delete => connections::delete(app, member.child(id).await?).await.map(|()| member.path("/vcs")),
    };
    match done {
        Ok(next) => Ok(redirect(next)),
        Err(error) => render(&member, id, &Paging::default(), Problem::of(error)?).await,
    }
}
