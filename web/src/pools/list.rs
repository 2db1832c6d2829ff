use std::collections::HashMap;

use actix_web::web::Query;
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::PoolId;
use terrace_server::access::actions::CreatePool;
use terrace_server::pools::{self, Changes, Filter, Pool, agents};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Member};
use crate::view::{Pager, Paging};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
}

#[derive(Template)]
#[template(path = "pools/list.html")]
struct ListPage {
    frame: Frame,
    pools: Vec<Pool>,
    online: HashMap<PoolId, i64>,
    pager: Pager,
    form: Fields,
    problem: Problem,
}

async fn render(member: &Member, paging: &Paging, form: Fields, problem: Problem) -> Reply {
    let permit = member.permit.also::<CreatePool>()?.also()?;
    let page = pools::list(member.app(), &permit, &Filter::default(), paging.of(50)).await?;
    let (frame, online) =
        (member.frame("agents", "Agent pools"), agents::count_online(member.app(), &page.items).await?);
    Ok(html(
        problem.status(),
        &ListPage { frame, pager: Pager::new(&page, &[]), pools: page.items, online, form, problem },
    ))
}

#[get("/app/{organization}/agents")]
pub async fn show(member: Member, paging: Query<Paging>) -> Reply {
    render(&member, &paging, Fields::default(), Problem::default()).await
}

#[post("/app/{organization}/agents")]
pub async fn create(member: Member, Form(form): Form<Fields>) -> Reply {
    let changes = Changes { name: Some(form.name.clone()), ..Changes::default() };
    match pools::create(member.app(), member.permit.also()?, changes).await {
        Ok(pool) => Ok(redirect(member.path(format_args!("/agents/{}", pool.id)))),
        Err(error) => render(&member, &Paging::default(), form, Problem::of(error)?).await,
    }
}
