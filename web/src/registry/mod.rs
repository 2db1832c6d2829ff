//! The module registry: its list, each module's page, and what its managers change.

mod manage;
mod show;

use actix_web::get;
use actix_web::web::{Query, ServiceConfig};
use askama::Template;
use terrace_server::access::actions::CreateModule;
use terrace_server::registry::{self, Filter, Module};

use crate::failure::{Reply, page};
use crate::frame::Frame;
use crate::request::Member;
use crate::view::{Pager, Paging, Search};

pub fn routes(config: &mut ServiceConfig) {
    config.service((
        list,
        manage::blank,
        manage::create,
        show::show,
        manage::settings,
        manage::save,
        manage::set_offer,
    ));
    config.service((manage::add_version, manage::change_version, manage::delete));
}

#[derive(Template)]
#[template(path = "registry/list.html")]
struct ListPage {
    frame: Frame,
    modules: Vec<Module>,
    pager: Pager,
    search: String,
}

#[get("/app/{organization}/modules")]
async fn list(member: Member, Query(Search { q: search }): Query<Search>, paging: Query<Paging>) -> Reply {
    let filter = Filter { search: search.clone(), ..Filter::default() };
    let found = registry::list(member.app(), &member.permit.also()?, &filter, paging.of(50)).await?;
    let (frame, pager) = (member.frame("modules", "Modules"), Pager::new(&found, &[("q", &search)]));
    page(&ListPage { frame, pager, modules: found.items, search })
}
