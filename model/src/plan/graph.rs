//! A plan's blocks and what each depends on.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Action;
use crate::address;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
}

/// A block, or a collapsed module.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub struct Node {
    pub address: String,
    /// The riskiest among its instances.
    pub action: Option<Action>,
    pub changes: usize,
    /// Places in [`Graph::nodes`].
    pub needs: BTreeSet<usize>,
}

impl Node {
    pub(super) fn count(&mut self, action: Option<Action>, changes: usize) {
        self.action = self.action.into_iter().chain(action).min();
        self.changes += changes;
    }

    pub fn is_module(&self) -> bool {
        address::split(&self.address).1.starts_with("module.")
    }
}

impl Graph {
    /// The blocks that depend on any within `outer`, however indirectly.
    pub fn dependents(&self, outer: &str) -> BTreeSet<usize> {
        let mut users = BTreeMap::<usize, Vec<usize>>::new();
        for (at, node) in self.nodes.iter().enumerate() {
            node.needs.iter().for_each(|&needed| users.entry(needed).or_default().push(at));
        }
        let own = self.places(|node| address::is_within(&node.address, outer));
        let (mut found, mut unvisited) = (own.clone(), Vec::from_iter(own.iter().copied()));
        while let Some(at) = unvisited.pop() {
            unvisited.extend(users.get(&at).into_iter().flatten().filter(|&&user| found.insert(user)));
        }
        &found - &own
    }

    pub fn places(&self, wanted: impl Fn(&Node) -> bool) -> BTreeSet<usize> {
        self.nodes.iter().enumerate().filter(|(_, node)| wanted(node)).map(|(at, _)| at).collect()
    }

    /// Every module, with those around it.
    pub fn modules(&self) -> BTreeSet<&str> {
        self.nodes.iter().flat_map(|node| enclosing(&node.address)).collect()
    }

    /// Only these nodes, with each module that is not open as one.
    pub fn part(&self, kept: &BTreeSet<usize>, is_open: impl Fn(&str) -> bool) -> Self {
        let (mut nodes, mut by_name, mut places) = (Vec::<Node>::new(), BTreeMap::new(), BTreeMap::new());
        for (at, node) in self.nodes.iter().enumerate().filter(|(at, _)| kept.contains(at)) {
            let name = enclosing(&node.address).find(|module| !is_open(module)).unwrap_or(&node.address);
            let place = *by_name.entry(name).or_insert_with(|| {
                nodes.push(Node { address: name.to_owned(), ..Node::default() });
                nodes.len() - 1
            });
            nodes[place].count(node.action, node.changes);
            places.insert(at, place);
        }
        for (&at, &place) in &places {
            let needs = self.nodes[at].needs.iter().filter_map(|needed| places.get(needed));
            nodes[place].needs.extend(needs.filter(|&&needed| needed != place));
        }
        Self { nodes }
    }
}

/// Outermost first.
fn enclosing(block: &str) -> impl Iterator<Item = &str> {
    let module = address::split(block).0;
    let ends = module.match_indices('.').skip(1).step_by(2).map(|(at, _)| at).chain([module.len()]);
    ends.map(|end| &module[..end]).filter(|module| !module.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::PlanDocument;
    use crate::source::Sources;

    fn edges(graph: &Graph) -> Vec<String> {
        let of = |node: &Node| {
            Vec::from_iter(node.needs.iter().map(|&at| format!("{} > {}", graph.nodes[at].address, node.address)))
        };
        graph.nodes.iter().flat_map(of).collect()
    }

    #[test]
    fn edges_pass_through_locals_variables_and_outputs() {
        let refers = |to: &[&str]| json!({"input": {"references": to}});
        let plan = json!({"configuration": {"root_module": {
            "resources": [
                {"address": "a.first"},
                {"address": "a.last", "expressions": refers(&["module.m[0].used", "module.m[0]"])},
                {"address": "a.later", "depends_on": ["module.m"]},
            ],
            "module_calls": {"m": {"expressions": refers(&["local.id"]), "module": {
                "resources": [{"address": "a.x", "expressions": refers(&["var.input"])}, {"address": "a.y"}],
                "outputs": {"used": refers(&["a.x.id", "a.x"]), "unused": refers(&["a.y"])},
            }}},
        }}});
        let mut sources = Sources::default();
        sources.add("", "main.tf", "locals { id = \"${a.first[var.n].id}\" }");
        let graph = PlanDocument::read(plan.to_string().as_bytes()).unwrap().graph(&sources);
        let inner =
            ["module.m.a.x > a.last", "module.m.a.x > a.later", "module.m.a.y > a.later", "a.first > module.m.a.x"];
        assert_eq!(edges(&graph), inner);
        assert_eq!(Vec::from_iter(graph.dependents("a.first")), [1, 2, 3]);
        let collapsed = graph.part(&graph.places(|_| true), |_| false);
        assert_eq!(edges(&collapsed), ["module.m > a.last", "module.m > a.later", "a.first > module.m"]);
    }
}
