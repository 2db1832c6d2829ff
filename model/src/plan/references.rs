//! Which block depends on which, through variables, locals and module outputs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::PlanDocument;
use super::graph::{Graph, Node};
use crate::address;
use crate::source::Sources;

/// For each thing that can be referred to, what it refers to. All are named from the root.
#[derive(Default)]
struct References {
    direct: BTreeMap<String, BTreeSet<String>>,
    blocks: BTreeSet<String>,
}

impl PlanDocument {
    pub(super) fn blocks(&self) -> BTreeSet<String> {
        self.references(&Sources::default()).blocks
    }

    pub fn graph(&self, sources: &Sources) -> Graph {
        let references = self.references(sources);
        let mut needs: BTreeMap<_, _> =
            references.blocks.iter().map(|block| (block.clone(), references.blocks_behind(block))).collect();
        // A deleted block's edges are only in the state.
        for prior in self.prior() {
            let block = address::block(&prior.address);
            if !references.blocks.contains(&block) {
                needs.entry(block).or_default().extend(prior.depends_on.iter().cloned());
            }
        }
        let blocks = Vec::from_iter(needs.keys());
        let place = |block: &String| blocks.binary_search(&block).ok();
        let node = |(block, needed): (&String, &BTreeSet<String>)| Node {
            address: block.clone(),
            needs: needed.iter().filter(|other| *other != block).filter_map(place).collect(),
            ..Node::default()
        };
        let mut nodes = Vec::from_iter(needs.iter().map(node));
        for resource in &self.resource_changes {
            if let Some((at, action)) = place(&address::block(&resource.address)).zip(resource.action()) {
                nodes[at].count(Some(action), 1);
            }
        }
        Graph { nodes }
    }

    fn references(&self, sources: &Sources) -> References {
        let mut references = References::default();
        references.add_module("", &self.configuration["root_module"], sources);
        references
    }
}

impl References {
    /// `prefix` is empty, or ends in a dot.
    fn add_module(&mut self, prefix: &str, module: &Value, sources: &Sources) {
        let members = |name| module[name].as_object().into_iter().flatten();
        // What holds a module back holds back all that is in it.
        let call = format!("{prefix}call");
        for resource in module["resources"].as_array().into_iter().flatten() {
            let block = format!("{prefix}{}", resource["address"].as_str().unwrap_or_default());
            self.link(&block, prefix, resource).insert(call.clone());
            self.direct.entry(format!("{prefix}all")).or_default().insert(block.clone());
            self.blocks.insert(block);
        }
        for (name, output) in members("outputs") {
            self.link(&format!("{prefix}output.{name}"), prefix, output);
            self.direct.entry(format!("{prefix}outputs")).or_default().insert(format!("{prefix}output.{name}"));
        }
        // The plan's JSON leaves locals out.
        for (name, references) in sources.references_of_locals(prefix) {
            self.link(&format!("{prefix}local.{name}"), prefix, &serde_json::json!({"references": references}));
        }
        for (name, called) in members("module_calls") {
            let inner = format!("{prefix}module.{name}.");
            for (variable, argument) in called["expressions"].as_object().into_iter().flatten() {
                self.link(&format!("{inner}var.{variable}"), prefix, argument);
            }
            let meta = ["count_expression", "for_each_expression", "depends_on"].map(|key| (key, called[key].clone()));
            self.link(&format!("{inner}call"), prefix, &meta.into_iter().collect()).insert(call.clone());
            self.direct.entry(format!("{prefix}all")).or_default().insert(format!("{inner}all"));
            self.add_module(&inner, &called["module"], sources);
        }
    }

    fn link(&mut self, from: &str, prefix: &str, expressions: &Value) -> &mut BTreeSet<String> {
        let (targets, mut unvisited) = (self.direct.entry(from.to_owned()).or_default(), vec![("", expressions)]);
        while let Some((key, value)) = unvisited.pop() {
            match (key, value) {
                ("constant_value", _) => {}
                ("references" | "depends_on", Value::Array(all)) => {
                    let all = Vec::from_iter(all.iter().filter_map(Value::as_str).map(address::block));
                    let whole = if key == "depends_on" { "all" } else { "outputs" };
                    targets.extend(all.iter().filter_map(|one| Some(format!("{prefix}{}", target(one, &all, whole)?))));
                }
                (_, Value::Array(items)) => unvisited.extend(items.iter().map(|item| ("", item))),
                (_, Value::Object(fields)) => unvisited.extend(fields.iter().map(|(key, field)| (key.as_str(), field))),
                _ => {}
            }
        }
        targets
    }

    fn blocks_behind(&self, block: &String) -> BTreeSet<String> {
        let (mut seen, mut unvisited) = (BTreeSet::new(), vec![block]);
        while let Some(name) = unvisited.pop() {
            let new = self.direct.get(name).into_iter().flatten().filter(|&target| seen.insert(target));
            unvisited.extend(new.filter(|&target| !self.blocks.contains(target)));
        }
        seen.into_iter().filter(|&name| self.blocks.contains(name)).cloned().collect()
    }
}

fn target(reference: &str, beside: &[String], whole_module: &str) -> Option<String> {
    match reference.split('.').collect::<Vec<_>>()[..] {
        ["module", name, output, ..] => Some(format!("module.{name}.output.{output}")),
        // The engine lists the module beside each of its outputs.
        ["module", _] if beside.iter().any(|other| other != reference && address::is_within(other, reference)) => None,
        ["module", name] => Some(format!("module.{name}.{whole_module}")),
        ["data", kind, name, ..] => Some(format!("data.{kind}.{name}")),
        [kind, name, ..] => Some(format!("{kind}.{name}")),
        _ => None,
    }
}
