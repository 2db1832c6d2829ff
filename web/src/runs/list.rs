use actix_web::get;
use actix_web::web::Query;
use askama::Template;
use terrace_server::runs::{self, Listed};

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::view::{self, Pager, Paging};

#[derive(Template)]
#[template(path = "runs/list.html")]
struct ListPage {
    frame: Frame,
    header: Header,
    runs: Vec<Listed>,
    pager: Pager,
}

#[get("/app/{organization}/workspaces/{workspace}/runs")]
pub async fn show(here: Here, paging: Query<Paging>) -> Reply {
    let (frame, header) = here.frame("runs", "Runs").await?;
    let runs = runs::list(here.app(), &here.permit.also()?, &Default::default(), paging.of(25)).await?;
    page(&ListPage { frame, header, pager: Pager::new(&runs, &[]), runs: runs.items })
}
