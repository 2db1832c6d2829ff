//! The commits that a workspace has not yet applied, and who wrote them.

use std::collections::BTreeMap;

use git2::{Commit, Repository};
use terrace_model::git::{self, Contributor, History};
use terrace_model::names::plain;

const MOST_COMMITS: usize = 10_000;
/// Enough to tell which pull requests a run follows.
const MOST_NAMED: usize = 100;
const MOST_PEOPLE: usize = 1000;
/// The committer of whatever is done on GitHub's pages. The person is then the author.
const GITHUB: &str = "noreply@github.com";

/// If the baseline is gone, as after a forced push, all of the history counts.
pub fn since(repository: &Repository, tip: &Commit, baseline: &str) -> anyhow::Result<History> {
    let (mut walk, mut people, mut commits) = (repository.revwalk()?, BTreeMap::new(), Vec::new());
    walk.push(tip.id())?;
    let baseline = if baseline.is_empty() { format!("{}^", tip.id()) } else { baseline.to_owned() };
    if let Ok(known) = repository.revparse_single(&baseline) {
        walk.hide(known.id())?;
    }
    for id in walk.take(MOST_COMMITS) {
        let id = id?;
        if commits.len() < MOST_NAMED {
            commits.push(git::abbreviated(&id.to_string()).to_owned());
        }
        for (name, email) in people_of(&repository.find_commit(id)?) {
            if people.len() < MOST_PEOPLE {
                people.entry(plain(&email).to_lowercase()).or_insert_with(|| plain(&name));
            }
        }
    }
    Ok(History { contributors: people.into_iter().map(|(email, name)| Contributor { email, name }).collect(), commits })
}

fn people_of(commit: &Commit) -> Vec<(String, String)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let co_author = |line: &str| {
        let (_, person) = line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case("co-authored-by"))?;
        let (name, email) = person.trim_end().strip_suffix('>')?.rsplit_once('<')?;
        Some((name.to_owned(), email.to_owned()))
    };
    let committer = Some(commit.committer()).filter(|one| one.email_bytes() != GITHUB.as_bytes());
    let signers =
        committer.into_iter().chain([commit.author()]).map(|one| (text(one.name_bytes()), text(one.email_bytes())));
    signers.chain(text(commit.message_bytes()).lines().filter_map(co_author)).collect()
}
