//! The branches of a repository, and the directories of one that could be workspaces.

use std::collections::BTreeSet;

use git2::{TreeWalkMode, TreeWalkResult};
use terrace_model::checkout::{Directory, Outline};
use terrace_model::module;
use terrace_model::names::plain;
use terrace_model::terragrunt::{self, Unit};

use super::fetch::{Listing, Mirror};
use super::reach::Modules;

const LONGEST_LIST: usize = 1000;

pub fn of(mirror: &Mirror, listing: &Listing, branch: &str) -> Outline {
    let branches = listing.under("refs/heads/").map(|(name, _)| plain(name)).take(LONGEST_LIST).collect();
    let mut outline = Outline { branch: branch.to_owned(), branches, ..Outline::default() };
    let found =
        listing.branch(&mirror.url, branch).and_then(|branch| Ok((directories(mirror, listing, &branch)?, branch)));
    match found {
        Ok(found) => ((outline.directories, outline.units), outline.branch) = found,
        Err(problem) => outline.problem = Some(plain(&format!("{problem:#}"))),
    }
    outline
}

fn directories(mirror: &Mirror, listing: &Listing, branch: &str) -> anyhow::Result<(Vec<Directory>, Vec<Unit>)> {
    let mut unit_paths = Vec::new();
    let (tree, mut paths) = (mirror.tip(listing, &format!("refs/heads/{branch}"))?.tree()?, BTreeSet::new());
    tree.walk(TreeWalkMode::PreOrder, |directory, entry| {
        let name = String::from_utf8_lossy(entry.name_bytes());
        if module::is_configuration(&name) && paths.len() < LONGEST_LIST {
            paths.insert(plain(directory.trim_end_matches('/')));
        }
        if name == terragrunt::FILE && unit_paths.len() < LONGEST_LIST {
            unit_paths.push(plain(directory.trim_end_matches('/')));
        }
        if name == ".terraform" || name == terragrunt::CACHE || str::from_utf8(entry.name_bytes()).is_err() {
            TreeWalkResult::Skip
        } else {
            TreeWalkResult::Ok
        }
    })?;
    let (mut modules, mut called) = (Modules::new(&mirror.repository, tree), BTreeSet::new());
    let mut units = Vec::from_iter(unit_paths.iter().filter_map(|path| modules.unit(path)));
    // In older layouts, the file that every unit includes has the same name as theirs.
    let included = BTreeSet::from_iter(units.iter().flat_map(|unit| unit.files.clone()));
    units.retain(|unit| module::join(&unit.path, terragrunt::FILE).is_none_or(|own| !included.contains(&own)));
    called.extend(units.iter().filter_map(|unit| unit.module.clone()));
    for path in &paths {
        called.extend(modules.module(path).calls.iter().filter_map(|call| module::join(path, call)));
    }
    let describe =
        |path: String| Directory { is_module: called.contains(&path), variables: modules.variables(&path), path };
    let mut all: Vec<_> = paths.into_iter().map(describe).collect();
    all.sort_by_key(|directory| directory.is_module);
    Ok((all, units))
}
