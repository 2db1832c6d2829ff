//! One resource with its history, and the search for one across workspaces.

use actix_web::get;
use actix_web::web::{Path, Query};
use askama::Template;
use serde::Deserialize;
use terrace_model::address;
use terrace_model::diff::Attribute;
use terrace_model::id::StateId;
use terrace_model::plan::Action;
use terrace_model::state::Object;
use terrace_server::states::index::{self, Entry};
use terrace_server::states::{self, StateVersion, browse};
use terrace_server::workspaces::Workspace;

use crate::changes::tree::Tree;
use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::request::{Here, Item, Member};
use crate::view::{self, Pager, Paging, Search};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Which {
    address: String,
}

#[derive(Template)]
#[template(path = "states/resource.html")]
struct ResourcePage<'a> {
    frame: Frame,
    header: Header,
    version: StateVersion,
    address: &'a str,
    /// With any that are deposed.
    objects: Vec<(&'a Object, Vec<Attribute>)>,
    history: Vec<(Entry, Option<StateVersion>)>,
    pager: Pager,
}

impl ResourcePage<'_> {
    /// The object that an edit would change.
    fn current(&self) -> Option<&Object> {
        let is_current = self.header.workspace.state_id == Some(self.version.id);
        self.objects.iter().map(|&(object, _)| object).find(|object| is_current && object.deposed.is_none())
    }

    fn is_managed(&self) -> bool {
        address::kind(self.address) != "data"
    }
}

#[get("/app/{organization}/workspaces/{workspace}/states/{id}/resource")]
pub async fn show(here: Here, item: Path<Item<StateId>>, which: Query<Which>, paging: Query<Paging>) -> Reply {
    let (app, permit, address) = (here.app(), here.child(item.id).await?, which.address.as_str());
    let (version, state) = (states::read(app, &permit).await?, browse::open(app, &permit).await?);
    let own = state.objects().iter().filter(|object| object.address == address);
    let objects = own.map(|object| (object, state.attributes(object))).collect();
    let history = index::history(app, &here.permit.also()?, address, paging.of(25)).await?;
    let ((frame, header), pager) =
        (here.frame("states", address).await?, Pager::new(&history, &[("address", address)]));
    page(&ResourcePage { frame, header, version, address, objects, history: history.items, pager })
}

#[derive(Template)]
#[template(path = "states/search.html")]
struct SearchPage {
    frame: Frame,
    q: String,
    found: Vec<(Entry, Option<Workspace>)>,
    pager: Pager,
}

#[get("/app/{organization}/resources")]
pub async fn search(member: Member, words: Query<Search>, paging: Query<Paging>) -> Reply {
    let found = index::search(member.app(), &member.permit.also()?, &words.q, paging.of(50)).await?;
    let pager = Pager { is_counted: false, ..Pager::new(&found, &[("q", &words.q)]) };
    page(&SearchPage { frame: member.frame("resources", "Resources"), q: words.q.clone(), found: found.items, pager })
}
