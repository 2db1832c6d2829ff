//! The graph of run triggers.

use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

/// The sources of each workspace.
pub struct Chain<W>(HashMap<W, Vec<W>>);

impl<W: Copy + Eq + Hash> Chain<W> {
    /// From pairs of a source and the workspace that it starts.
    pub fn new(triggers: impl IntoIterator<Item = (W, W)>) -> Self {
        let mut sources = HashMap::<_, Vec<_>>::new();
        triggers.into_iter().for_each(|(source, workspace)| sources.entry(workspace).or_default().push(source));
        Self(sources)
    }

    /// The shortest way to `workspace` from the nearest one upstream that is `wanted`, with both ends.
    pub fn way_from(&self, wanted: impl Fn(W) -> bool, workspace: W) -> Option<Vec<W>> {
        let (mut leads_to, mut unvisited) = (HashMap::new(), VecDeque::from([workspace]));
        while let Some(next) = unvisited.pop_front() {
            for &source in self.0.get(&next).into_iter().flatten() {
                if source == workspace || leads_to.contains_key(&source) {
                    continue;
                }
                leads_to.insert(source, next);
                if wanted(source) {
                    return Some(std::iter::successors(Some(source), |step| leads_to.get(step).copied()).collect());
                }
                unvisited.push_back(source);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_way_leads_only_downstream() {
        let chain = Chain::new(["ab", "bc", "cd", "ae", "ed"].map(|pair| (&pair[..1], &pair[1..])));
        assert_eq!(chain.way_from(|one| one == "a", "d"), Some(vec!["a", "e", "d"]));
        assert_eq!(chain.way_from(|one| one == "e", "c"), None);
        assert_eq!(chain.way_from(|one| one == "d", "d"), None);
    }
}
