//! The picture of how an organization's workspaces depend on each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use actix_web::get;
use actix_web::web::Query;
use askama::Template;
use serde::Deserialize;
use terrace_model::id::WorkspaceId;
use terrace_model::plan::graph::{Graph, Node};
use terrace_server::run_triggers::map::{self, Link, Map};
use terrace_server::runs::{self, Run};
use terrace_server::workspaces::Workspace;

use crate::failure::{Reply, page};
use crate::frame::Frame;
use crate::picture::{self, Layout};
use crate::request::Member;
use crate::view::{self, Badge};

const MOST_NODES: usize = 120;
const MOST_EDGES: usize = 600;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    /// A workspace's name.
    around: String,
}

#[derive(Template)]
#[template(path = "automation/map.html")]
struct MapPage<'a> {
    frame: Frame,
    around: &'a str,
    shown: Vec<Workspace>,
    /// Between places in `shown`.
    edges: Vec<(usize, usize, &'a Link)>,
    layout: Layout,
    runs: HashMap<WorkspaceId, Run>,
    is_cut: bool,
}

impl MapPage<'_> {
    fn badge(&self, workspace: &Workspace) -> Badge {
        self.runs.get(&workspace.id).map_or(Badge { tone: "muted", label: "No runs" }, view::run_badge)
    }
}

/// Each workspace is followed by those that are linked to it, so that a picture that is cut stays connected.
fn nearest<'a>(map: &'a Map, around: &str) -> Vec<&'a Workspace> {
    let (mut neighbours, mut unseen) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::from_iter(map.workspaces.iter().map(|one| (one.id, one))));
    for &(from, to) in map.links.keys() {
        neighbours.entry(from).or_default().push(to);
        neighbours.entry(to).or_default().push(from);
    }
    let mut order = Vec::new();
    for start in map.workspaces.iter().filter(|one| around.is_empty() || one.name.eq_ignore_ascii_case(around)) {
        let mut next = order.len();
        order.extend(unseen.remove(&start.id));
        while let Some(at) = order.get(next).map(|one| one.id) {
            order.extend(neighbours.get(&at).into_iter().flatten().filter_map(|id| unseen.remove(id)));
            next += 1;
        }
    }
    order
}

#[get("/app/{organization}/map")]
pub async fn show(member: Member, choice: Query<Choice>) -> Reply {
    let (permit, around) = (member.permit.also()?, choice.around.trim());
    let map = map::read(member.app(), &permit).await?;
    let wanted = nearest(&map, around);
    let shown = Vec::from_iter(wanted.iter().take(MOST_NODES).map(|&one| one.clone()));
    let places: HashMap<_, _> = shown.iter().enumerate().map(|(at, one)| (one.id, at)).collect();
    let mut edges = Vec::from_iter(
        map.links.iter().filter_map(|((from, to), link)| Some((*places.get(from)?, *places.get(to)?, link))),
    );
    let is_cut = wanted.len() > MOST_NODES || edges.len() > MOST_EDGES;
    edges.truncate(MOST_EDGES);
    // Two workspaces may read each other, which the layout needs to be told only once.
    let mut graph = Graph { nodes: vec![Node::default(); shown.len()] };
    let mut linked = BTreeSet::new();
    for &(from, to, _) in edges.iter().filter(|(from, to, _)| linked.insert((*from.min(to), *from.max(to)))) {
        graph.nodes[to].needs.insert(from);
    }
    let layout = tokio::task::spawn_blocking(move || Layout::of(&graph)).await?;
    let runs = runs::current_in(member.app(), &permit, &shown).await?;
    page(&MapPage { frame: member.frame("workspaces", "Map"), around, shown, edges, layout, runs, is_cut })
}
