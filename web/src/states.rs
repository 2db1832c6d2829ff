//! State versions and outputs.

use actix_web::web::{Path, Query, ServiceConfig};
use actix_web::{get, post};
use askama::Template;
use terrace_model::id::{OutputId, StateId};
use terrace_model::state::ManagedInstance;
use terrace_server::platform::paging::{Page, PageRequest};
use terrace_server::states::output::{self, Output};
use terrace_server::states::{self, StateVersion, Status};

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here, Item, NoFields};
use crate::view::{self, Pager, Paging};

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, show, download, reveal));
}

#[derive(Template)]
#[template(path = "states/list.html")]
struct ListPage {
    frame: Frame,
    header: Header,
    versions: Vec<StateVersion>,
    set_aside: Vec<StateVersion>,
    pager: Pager,
}

#[get("/app/{organization}/workspaces/{workspace}/states")]
async fn list(here: Here, paging: Query<Paging>) -> Reply {
    let ((frame, header), permit) = (here.frame("states", "States").await?, here.permit.also()?);
    let history = states::list(here.app(), &permit, paging.of(25)).await?;
    let set_aside = states::list_set_aside(here.app(), &permit, PageRequest::new(None, None)).await?.items;
    page(&ListPage { frame, header, pager: Pager::new(&history, &[]), versions: history.items, set_aside })
}

#[derive(Template)]
#[template(path = "states/version.html")]
struct VersionPage {
    frame: Frame,
    header: Header,
    version: StateVersion,
    outputs: Vec<Output>,
    resources: Page<ManagedInstance>,
    pager: Pager,
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}")]
async fn show(here: Here, item: Path<Item<StateId>>, paging: Query<Paging>) -> Reply {
    let ((frame, header), permit) = (here.frame("states", "State").await?, here.child(item.id).await?);
    let (version, outputs) = (states::read(here.app(), &permit).await?, output::list(here.app(), &permit).await?);
    let resources = paging.of(100).of(states::resources(here.app(), &permit).await?);
    page(&VersionPage { frame, header, version, outputs, pager: Pager::new(&resources, &[]), resources })
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}/download")]
async fn download(here: Here, item: Path<Item<StateId>>) -> Reply {
    let state = states::download(here.app(), here.child(item.id).await?).await?;
    Ok(state.respond("application/json", &format!("{}-{}.tfstate", here.permit.workspace().name, item.id)))
}

#[derive(Template)]
#[template(path = "states/output.html")]
struct OutputPage {
    frame: Frame,
    header: Header,
    output: Output,
}

/// A POST, so that no prefetch or crawl reveals a value and records that someone saw it.
#[post("/app/{organization}/workspaces/{workspace}/outputs/{id}")]
async fn reveal(here: Here, item: Path<Item<OutputId>>, _: Form<NoFields>) -> Reply {
    let output = output::reveal(here.app(), here.child(item.id).await?).await?;
    let (frame, header) = here.frame("states", &output.name).await?;
    page(&OutputPage { frame, header, output })
}
