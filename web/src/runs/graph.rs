//! A plan's graph as a picture. What is open and what is chosen are in the address, so it needs no script.

use std::collections::BTreeSet;

use actix_web::get;
use actix_web::web::{Path, Query};
use askama::Template;
use serde::{Deserialize, Serialize};
use terrace_model::address;
use terrace_model::id::RunId;
use terrace_model::plan::graph::{Graph, Node};
use terrace_server::runs::{self, Run, review};

use crate::failure::{Reply, page};
use crate::frame::{Frame, Header};
use crate::picture::{self, Layout};
use crate::request::{Here, Item};
use crate::view;

const MOST_NODES: usize = 120;
const MOST_EDGES: usize = 1200;
/// A graph up to this size starts with its modules open.
const SMALL: usize = 30;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Choice {
    /// Modules, with spaces between.
    open: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    focus: String,
}

#[derive(Template)]
#[template(path = "runs/graph.html")]
struct GraphPage<'a> {
    frame: Frame,
    header: Header,
    run: Run,
    whole: &'a Graph,
    picture: Graph,
    layout: Layout,
    open: BTreeSet<&'a str>,
    focus: String,
    dependents: Vec<&'a Node>,
    left_out: usize,
}

impl GraphPage<'_> {
    fn link(&self, open: &BTreeSet<&str>, focus: &str) -> String {
        let choice = Choice { open: Some(Vec::from_iter(open.iter().copied()).join(" ")), focus: focus.to_owned() };
        format!("?{}", serde_urlencoded::to_string(choice).unwrap_or_default())
    }

    fn toggle(&self, module: &str) -> String {
        self.link(&(&self.open ^ &BTreeSet::from([module])), &self.focus)
    }

    fn choose(&self, block: &str) -> String {
        self.link(&self.open, if block == self.focus { "" } else { block })
    }

    /// Those whose parents are open.
    fn modules(&self) -> Vec<&str> {
        let is_offered =
            |module: &&str| module.rsplit_once(".module.").is_none_or(|(parent, _)| self.open.contains(parent));
        self.whole.modules().into_iter().filter(is_offered).collect()
    }

    fn is_lit(&self, node: &Node) -> bool {
        let mut lit = self.dependents.iter().map(|one| &one.address).chain([&self.focus]);
        self.focus.is_empty() || lit.any(|one| address::is_within(one, &node.address))
    }

    /// Its name and the line below it, cut to fit.
    fn labels(&self, node: &Node) -> (String, String) {
        let (module, name) = address::split(&node.address);
        let doing = match (node.action, node.changes) {
            (None, _) => "No change".to_owned(),
            (Some(_), count) if node.is_module() => format!("{count} change{}", if count == 1 { "" } else { "s" }),
            (Some(action), 1) => view::action(&action).1.to_owned(),
            (Some(action), count) => format!("{} ×{count}", view::action(&action).1),
        };
        picture::labels(name, &if module.is_empty() { doing } else { format!("{doing} · {module}") })
    }
}

/// Of a graph that is too large: the chosen block and what depends on it, then what changes, then the rest.
fn trimmed(graph: Graph, focus: &str) -> Graph {
    let dependents = if focus.is_empty() { BTreeSet::new() } else { graph.dependents(focus) };
    let mut places = Vec::from_iter(0..graph.nodes.len());
    places.sort_by_key(|at| {
        let node = &graph.nodes[*at];
        (node.address != focus, !dependents.contains(at), node.action.is_none(), node.action)
    });
    let mut sizes = (1..=MOST_NODES.min(places.len())).rev().step_by(10);
    let fitting = sizes.find_map(|size| {
        let part = graph.part(&places[..size].iter().copied().collect(), |_| true);
        (part.nodes.iter().map(|node| node.needs.len()).sum::<usize>() <= MOST_EDGES).then_some(part)
    });
    fitting.unwrap_or_default()
}

#[get("/app/{organization}/workspaces/{workspace}/runs/{id}/graph")]
pub async fn show(here: Here, item: Path<Item<RunId>>, choice: Query<Choice>) -> Reply {
    let permit = here.child(item.id).await?;
    let (run, whole) = (runs::read(here.app(), &permit).await?.run, review::graph(here.app(), &permit).await?);
    let (whole, focus) = (whole.unwrap_or_default(), address::block(choice.focus.trim()));
    let mut open = whole.modules();
    match &choice.open {
        Some(named) => open.retain(|module| named.split(' ').any(|name| name == *module)),
        None => open.retain(|module| whole.nodes.len() <= SMALL || address::is_within(&focus, module)),
    }
    let collapsed = whole.part(&whole.places(|_| true), |module| open.contains(module));
    let (all, chosen) = (collapsed.nodes.len(), focus.clone());
    let (picture, layout) = tokio::task::spawn_blocking(move || {
        let picture = trimmed(collapsed, &chosen);
        let layout = Layout::of(&picture);
        (picture, layout)
    })
    .await?;
    let dependents = if focus.is_empty() {
        Vec::new()
    } else {
        whole.dependents(&focus).iter().map(|&at| &whole.nodes[at]).collect()
    };
    let ((frame, header), left_out) =
        (here.frame("runs", &format!("Graph of run #{}", run.number)).await?, all - picture.nodes.len());
    page(&GraphPage { frame, header, run, whole: &whole, picture, layout, open, focus, dependents, left_out })
}
