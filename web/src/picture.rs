//! Places a graph's nodes from left to right, each after what it depends on.

use rust_sugiyama::configure::Config;
use terrace_model::plan::graph::Graph;

pub const WIDTH: i32 = 232;
pub const HEIGHT: i32 = 46;
const ROW: i32 = HEIGHT + 14;
const COLUMN: i32 = WIDTH + 56;
const MARGIN: i32 = 16;
/// Past this, making room for long edges takes too long.
const MOST_ROUTED_EDGES: usize = 250;

pub struct Layout {
    /// The top left corner of each node.
    pub corners: Vec<(i32, i32)>,
    pub width: i32,
    pub height: i32,
}

impl Layout {
    pub fn of(graph: &Graph) -> Self {
        // The library lays out from top to bottom, so its axes are swapped.
        let vertices = Vec::from_iter((0..graph.nodes.len() as u32).map(|at| (at, (HEIGHT.into(), WIDTH.into()))));
        let edges =
            graph.nodes.iter().zip(0..).flat_map(|(node, at)| node.needs.iter().map(move |&need| (need as u32, at)));
        let edges = Vec::from_iter(edges);
        let is_small = edges.len() <= MOST_ROUTED_EDGES;
        let config = Config {
            vertex_spacing: (ROW - HEIGHT).into(),
            dummy_vertices: is_small,
            transpose: is_small,
            ..Config::default()
        };
        let parts = rust_sugiyama::from_vertices_and_edges(&vertices, &edges, &config).into_iter().map(|part| part.0);
        let (loners, linked): (Vec<_>, Vec<_>) = parts.partition(|part| part.len() == 1);
        let (mut corners, mut top) = (vec![(0, 0); graph.nodes.len()], MARGIN);
        for part in linked {
            let layers: std::collections::BTreeSet<_> = part.iter().map(|(_, (_, y))| y.abs() as i32).collect();
            let across = || part.iter().map(|(_, (x, _))| *x as i32);
            let (first, last) = (across().min().unwrap_or(0), across().max().unwrap_or(0));
            for (at, (x, y)) in &part {
                let layer = layers.range(..y.abs() as i32).count() as i32;
                corners[*at] = (MARGIN + layer * COLUMN, top + *x as i32 - first);
            }
            top += last - first + ROW + MARGIN;
        }
        for (part, n) in loners.iter().zip(0..) {
            corners[part[0].0] = (MARGIN + n % 4 * COLUMN, top + n / 4 * ROW);
        }
        let furthest = |side: fn(&(i32, i32)) -> i32| corners.iter().map(side).max().unwrap_or(0) + MARGIN;
        Self { width: furthest(|corner| corner.0) + WIDTH, height: furthest(|corner| corner.1) + HEIGHT, corners }
    }

    /// An SVG path.
    pub fn edge(&self, from: &usize, to: &usize) -> String {
        let ((x1, y1), (x2, y2)) = (self.corners[*from], self.corners[*to]);
        let (x1, y1, y2) = (x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2);
        format!("M{x1} {y1}C{} {y1} {} {y2} {} {y2}", x1 + 32, x2 - 32, x2 - 2)
    }
}

/// A node's name and the line below it, cut to fit.
pub fn labels(name: &str, below: &str) -> (String, String) {
    let cut = |text: &str, most: usize| match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    };
    (cut(name, 27), cut(below, 33))
}

#[cfg(test)]
mod tests {
    use terrace_model::plan::graph::Node;

    use super::*;

    #[test]
    fn no_two_nodes_overlap_even_in_a_cycle_of_modules() {
        for (size, stride) in [(1, 1), (7, 2), (40, 3), (120, 7)] {
            let needs = |at: usize| {
                [at / 2, at * stride % size].into_iter().filter(|&need| need != at && at % 9 != 8).collect()
            };
            let graph = Graph { nodes: (0..size).map(|at| Node { needs: needs(at), ..Node::default() }).collect() };
            let corners = Layout::of(&graph).corners;
            for (at, a) in corners.iter().enumerate() {
                assert!(
                    corners[..at].iter().all(|b| (a.0 - b.0).abs() >= WIDTH || (a.1 - b.1).abs() >= HEIGHT),
                    "{corners:?}"
                );
            }
        }
    }
}
