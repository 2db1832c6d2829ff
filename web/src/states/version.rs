use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::id::{OutputId, StateId};
use terrace_model::state::Object;
use terrace_server::Error;
use terrace_server::access::Permit;
use terrace_server::access::actions::ReadState;
use terrace_server::platform::paging::Page;
use terrace_server::states::browse::{self, Opened};
use terrace_server::states::output::{self, Output};
use terrace_server::states::{self, Status, Traced};

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::{Form, Here, Item, NoFields};
use crate::view::{self, Pager, Paging};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    q: String,
    tainted: bool,
}

#[derive(Template)]
#[template(path = "states/version.html")]
struct VersionPage<'a> {
    frame: Frame,
    header: Header,
    traced: Traced,
    outputs: Vec<Output>,
    state: &'a Opened,
    search: &'a Search,
    tainted: usize,
    resources: Page<&'a Object>,
    pager: Pager,
}

pub async fn traced(here: &Here, permit: &Permit<ReadState>) -> Reply<Traced> {
    let version = states::read(here.app(), permit).await?;
    Ok(states::trace(here.app(), &here.permit.also()?, vec![version]).await?.pop().ok_or(Error::NotFound)?)
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}")]
pub async fn show(here: Here, item: Path<Item<StateId>>, search: Query<Search>, paging: Query<Paging>) -> Reply {
    let ((frame, header), permit) = (here.frame("states", "State").await?, here.child(item.id).await?);
    let (traced, outputs) = (traced(&here, &permit).await?, output::list(here.app(), &permit).await?);
    let state = browse::open(here.app(), &permit).await?;
    let resources = state.search(&search.q, search.tainted, paging.of(100));
    let pager = Pager::new(&resources, &[("q", &search.q), ("tainted", if search.tainted { "true" } else { "" })]);
    let tainted = state.objects().iter().filter(|object| object.tainted).count();
    page(&VersionPage { frame, header, traced, outputs, state: &state, search: &search, tainted, resources, pager })
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}/download")]
pub async fn download(here: Here, item: Path<Item<StateId>>) -> Reply {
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
pub async fn reveal(here: Here, item: Path<Item<OutputId>>, _: Form<NoFields>) -> Reply {
    let output = output::reveal(here.app(), here.child(item.id).await?).await?;
    let (frame, header) = here.frame("states", &output.name).await?;
    page(&OutputPage { frame, header, output })
}
