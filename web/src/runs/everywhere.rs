//! The runs of a whole organization.

use actix_web::get;
use actix_web::web::Query;
use askama::Template;
use serde::Deserialize;
use terrace_model::lifecycle::Status;
use terrace_server::runs::{self, Filter, Group, Run};
use terrace_server::workspaces;

use crate::failure::{Reply, page};
use crate::frame::Frame;
use crate::request::Member;
use crate::view::{self, Pager, Paging};

const CHOICES: [(Shown, &str); 3] = [(Shown::All, "All"), (Shown::Unfinished, "Unfinished"), (Shown::Failed, "Failed")];

#[derive(Default, Clone, Copy, PartialEq, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Shown {
    #[default]
    All,
    Unfinished,
    Failed,
}

#[derive(Deserialize)]
struct Asked {
    #[serde(default)]
    show: Shown,
}

#[derive(Template)]
#[template(path = "runs/everywhere.html")]
struct ListPage {
    frame: Frame,
    organization: String,
    shown: Shown,
    /// Each with its workspace's name.
    runs: Vec<(Run, String)>,
    pager: Pager,
}

#[get("/app/{organization}/runs")]
pub async fn show(member: Member, asked: Query<Asked>, paging: Query<Paging>) -> Reply {
    let (app, permit) = (member.app(), member.permit.also()?);
    let filter = match asked.show {
        Shown::All => Filter::default(),
        Shown::Unfinished => Filter { group: Some(Group::NonFinal), ..Filter::default() },
        Shown::Failed => Filter { statuses: vec![Status::Errored.to_string()], ..Filter::default() },
    };
    let found = runs::list_all(app, &permit, &[], &filter, paging.of(25)).await?;
    let places = workspaces::by_ids(app, &permit, found.items.iter().map(|run| run.workspace_id)).await?;
    let name_of = |run: &Run| places.iter().find(|place| place.id == run.workspace_id).map(|place| place.name.clone());
    page(&ListPage {
        frame: member.frame("workspaces", "Runs"),
        organization: permit.organization().name.clone(),
        shown: asked.show,
        pager: Pager { is_counted: false, ..Pager::new(&found, &[("show", &asked.show.to_string())]) },
        runs: found.items.into_iter().filter_map(|run| name_of(&run).map(|name| (run, name))).collect(),
    })
}
