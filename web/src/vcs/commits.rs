//! A workspace's pull requests, and why each commit did or did not run.

use actix_web::get;
use actix_web::web::Query;
use askama::Template;
use terrace_server::platform::paging::PageRequest;
use terrace_server::vcs::decisions::{self, Decision};
use terrace_server::vcs::pulls::{self, Pull};

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::Here;
use crate::view::{self, Pager, Paging};

#[derive(Template)]
#[template(path = "vcs/commits.html")]
struct CommitsPage {
    frame: Frame,
    header: Header,
    pulls: Vec<Pull>,
    decisions: Vec<Decision>,
    pager: Pager,
}

#[get("/app/{organization}/workspaces/{workspace}/commits")]
pub async fn show(here: Here, paging: Query<Paging>) -> Reply {
    let ((frame, header), permit) = (here.frame("commits", "Commits").await?, here.permit.also()?);
    let pulls = pulls::list(here.app(), &permit, PageRequest::new(None, Some(10))).await?.items;
    let decisions = decisions::list(here.app(), &permit, paging.of(30)).await?;
    page(&CommitsPage { frame, header, pulls, pager: Pager::new(&decisions, &[]), decisions: decisions.items })
}
