use actix_web::get;
use askama::Template;
use terrace_server::access::actions::WriteVariables;
use terrace_server::platform::paging::PageRequest;
use terrace_server::pools::{self, Pool};
use terrace_server::runs::{self, Listed};
use terrace_server::self_service::{self, Provenance};
use terrace_server::states::output::{self, Output};
use terrace_server::tags::{Binding, Tags};
use terrace_server::workspaces;

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::{live, view};

#[derive(Template)]
#[template(path = "workspaces/overview.html")]
struct OverviewPage {
    frame: Frame,
    header: Header,
    runs: Vec<Listed>,
    /// `None` for someone who may not read them.
    outputs: Option<Vec<Output>>,
    tags: Vec<Binding>,
    pool: Option<Pool>,
    provenance: Option<Provenance>,
}

#[get("/app/{organization}/workspaces/{workspace}")]
pub async fn show(here: Here) -> Reply {
    let ((frame, header), permit) = (here.frame("overview", "Overview").await?, &here.permit);
    let runs =
        runs::list(here.app(), &permit.also()?, &Default::default(), PageRequest::new(None, Some(5))).await?.items;
    let tags = Tags::of_workspaces(here.app(), permit, std::slice::from_ref(permit.workspace())).await?;
    page(&OverviewPage {
        provenance: self_service::provenance(here.app(), permit).await?,
        pool: pools::of_workspace(here.app(), permit, header.mode).await?,
        frame,
        header,
        runs,
        tags: tags.effective(permit.workspace()).cloned().collect(),
        outputs: match permit.also() {
            Ok(permit) => Some(output::current(here.app(), &permit).await?),
            Err(_) => None,
        },
    })
}

#[get("/app/{organization}/workspaces/{workspace}/events")]
pub async fn events(here: Here) -> Reply {
    let changes = workspaces::watch(here.app(), &here.permit);
    Ok(live::respond(here.visitor, here.permit, live::changes(changes)))
}
