//! Whether a commit concerns a workspace. The changed paths come from git, and in doubt it does.

use std::collections::HashMap;

use git2::{Commit, Oid, Tree};
use terrace_model::checkout::{Verdict, Watcher};
use terrace_model::git;
use terrace_model::names::plain;

use super::fetch::Mirror;
use super::reach::{Modules, Reach};

const MOST_FILES: usize = 50;

enum Against {
    LastCommit,
    /// Where a pull request left its target, if they share any history.
    Fork(Option<Oid>),
    Nothing,
}

pub struct Judge<'a> {
    mirror: &'a Mirror<'a>,
    sha: String,
    tree: Tree<'a>,
    against: Against,
    modules: Modules<'a>,
    /// By the earlier commit. `None` if that is gone.
    changes: HashMap<String, Option<Vec<String>>>,
}

impl<'a> Judge<'a> {
    pub fn new(mirror: &'a Mirror<'a>, commit: &Commit<'a>) -> anyhow::Result<Self> {
        let (sha, tree) = (commit.id().to_string(), commit.tree()?);
        let modules = Modules::new(&mirror.repository, tree.clone());
        Ok(Self { mirror, sha, tree, against: Against::LastCommit, modules, changes: HashMap::new() })
    }

    pub fn of_tag(self) -> Self {
        Self { against: Against::Nothing, ..self }
    }

    pub fn of_pull(self, fork: Option<Oid>) -> Self {
        Self { against: Against::Fork(fork), ..self }
    }

    pub fn verdict(&mut self, watcher: &Watcher) -> Verdict {
        let reach = self.modules.reach(&watcher.directory);
        let (is_affected, why, files) = self.weigh(watcher, &reach);
        Verdict { since: watcher.since.clone(), is_affected, why: plain(&why), files, variables: reach.variables }
    }

    fn weigh(&mut self, watcher: &Watcher, reach: &Reach) -> (bool, String, Vec<String>) {
        let plainly = |is_affected, why: &str| (is_affected, why.to_owned(), Vec::new());
        let earlier = match (&self.against, &watcher.since) {
            (Against::Fork(Some(fork)), _) => fork.to_string(),
            (Against::Fork(None), _) => return plainly(true, "It shares no history with its target."),
            (_, Some(since)) if *since == self.sha => return plainly(false, "The commit is not new."),
            (Against::Nothing, _) => return plainly(true, "The tag matches the pattern."),
            (Against::LastCommit, None) => return plainly(true, "It is the first commit that the workspace sees."),
            (Against::LastCommit, Some(since)) => since.clone(),
        };
        let (mirror, tree, triggers) = (self.mirror, &self.tree, &watcher.triggers);
        let changed = self.changes.entry(earlier.clone()).or_insert_with(|| changed_paths(mirror, &earlier, tree).ok());
        let Some(Ok(matching)) = changed.as_ref().map(|changed| triggers.matching(&reach.places, changed)) else {
            return plainly(
                true,
                &format!("The earlier commit, {}, is gone, so anything may have changed.", git::short(&earlier)),
            );
        };
        let follows_modules = triggers.patterns.is_empty();
        let why = match (matching.as_slice(), &reach.doubt) {
            ([only], _) => format!("{only} changed."),
            ([first, others @ ..], _) => format!("{first} and {} more changed.", others.len()),
            _ if triggers.always || follows_modules && watcher.directory.is_empty() => {
                "Every commit starts a run.".to_owned()
            }
            (_, Some(doubt)) if follows_modules => format!("Anything may concern it, because {doubt}."),
            _ if follows_modules => {
                return plainly(false, &format!("Nothing changed in {}.", reach.in_words(&triggers.prefixes)));
            }
            _ => return plainly(false, "No changed path matches its patterns."),
        };
        let is_checked =
            |path: &&String| [".tf", ".tofu", ".tfvars"].iter().any(|end| path.ends_with(end)) && **path == plain(path);
        let files = matching.into_iter().filter(|_| matches!(self.against, Against::Fork(_))).filter(is_checked);
        (true, why, files.take(MOST_FILES).cloned().collect())
    }
}

/// Renames are not looked for, so a file that moved is here under both names.
fn changed_paths(mirror: &Mirror, earlier: &str, tree: &Tree) -> anyhow::Result<Vec<String>> {
    let earlier = mirror.commit(earlier.parse()?)?.tree()?;
    let diff = mirror.repository.diff_tree_to_tree(Some(&earlier), Some(tree), None)?;
    Ok(diff
        .deltas()
        .filter_map(|delta| Some(String::from_utf8_lossy(delta.new_file().path_bytes()?).into_owned()))
        .collect())
}
