use actix_web::get;
use actix_web::web::Query;
use askama::Template;
use terrace_server::platform::paging::PageRequest;
use terrace_server::states::{self, Status, Traced};

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::view::{self, Pager, Paging};

#[derive(Template)]
#[template(path = "states/list.html")]
struct ListPage {
    frame: Frame,
    header: Header,
    versions: Vec<Traced>,
    set_aside: Vec<Traced>,
    pager: Pager,
}

#[get("/app/{organization}/workspaces/{workspace}/states")]
pub async fn list(here: Here, paging: Query<Paging>) -> Reply {
    let ((frame, header), permit, app) = (here.frame("states", "States").await?, here.permit.also()?, here.app());
    let history = states::list(app, &permit, paging.of(25)).await?;
    let set_aside = states::list_set_aside(app, &permit, PageRequest::new(None, None)).await?.items;
    let (pager, set_aside) = (Pager::new(&history, &[]), states::trace(app, &permit, set_aside).await?);
    page(&ListPage { frame, header, pager, versions: states::trace(app, &permit, history.items).await?, set_aside })
}
