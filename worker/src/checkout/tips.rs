//! Finds the commit that a branch, a tag pattern or a pull request now means.

use std::fs::File;

use git2::{Oid, TreeWalkMode, TreeWalkResult};
use terrace_model::checkout::{Found, Judged, Needs, PullHead, Want};
use terrace_model::git::{self, Commit};
use terrace_model::names::plain;
use terrace_model::triggers::{self, TagMemory};

use super::fetch::{Listing, Mirror};
use super::judge::Judge;
use super::{history, pack};

const MOST_ENTRIES: usize = 500_000;

type Taken = anyhow::Result<(Found, Option<File>)>;

pub fn tags(listing: &Listing, want: &Want) -> anyhow::Result<Option<TagMemory>> {
    if want.source.tags.is_empty() {
        return Ok(None);
    }
    let pattern = triggers::tag_pattern(&want.source.tags)?;
    let matching = listing.under("refs/tags/").filter(|(name, _)| pattern.is_match(name));
    let commits = matching.map(|(name, commit)| (name.to_owned(), commit.to_string())).collect();
    Ok(Some(want.tags.clone().unwrap_or_default().after(&commits)))
}

pub fn take(mirror: &Mirror, listing: &Listing, want: &Want, tags: Option<&TagMemory>) -> Taken {
    let (reference, label) = match tags.map(|tags| tags.current.clone()) {
        Some(None) => return Ok((Found::Nothing(format!("Push a new tag that matches {}.", want.source.tags)), None)),
        Some(Some(tag)) => (format!("refs/tags/{tag}"), Commit { tag: Some(plain(&tag)), ..Commit::default() }),
        None => match listing.branch(&mirror.url, &want.source.branch) {
            Ok(branch) => (format!("refs/heads/{branch}"), Commit { branch, ..Commit::default() }),
            Err(problem) => return Ok((Found::Missing(problem.to_string()), None)),
        },
    };
    if let Some(pull) = &want.pull {
        return take_pull(mirror, listing, want, pull, mirror.tip(listing, &reference)?.id());
    }
    let listed = listing.references.get(&reference).map(Oid::to_string);
    if want
        .watchers
        .iter()
        .all(|one| one.since == listed && matches!(one.needs, Needs::FilesIfAffected | Needs::Verdict))
    {
        return Ok((Found::Unchanged, None));
    }
    let commit = mirror.tip(listing, &reference)?;
    let judge = Judge::new(mirror, &commit)?;
    deliver(mirror, want, &commit, label, if tags.is_some() { judge.of_tag() } else { judge }, 0)
}

fn take_pull(mirror: &Mirror, listing: &Listing, want: &Want, pull: &PullHead, target: Oid) -> Taken {
    let head = match &pull.url {
        Some(url) => Some(mirror.tip_at(url, &pull.reference)?),
        None => listing
            .references
            .contains_key(&pull.reference)
            .then(|| mirror.tip(listing, &pull.reference))
            .transpose()?,
    };
    let Some(head) = head.filter(|head| head.id().to_string().starts_with(&pull.sha)) else {
        return Ok((Found::Nothing(format!("{} is not at {}.", pull.reference, git::short(&pull.sha))), None));
    };
    // A small commit can repeat one directory billions of times, and a stranger's gets this far.
    let mut entries = 0..MOST_ENTRIES;
    let counting = head
        .tree()?
        .walk(TreeWalkMode::PreOrder, |_, _| entries.next().map_or(TreeWalkResult::Abort, |_| TreeWalkResult::Ok));
    anyhow::ensure!(!entries.is_empty(), "The commit is over the limit of {MOST_ENTRIES} files and directories.");
    counting?;
    let judge = Judge::new(mirror, &head)?.of_pull(mirror.repository.merge_base(target, head.id()).ok());
    let unapplied = history::since(&mirror.repository, &head, &target.to_string())?;
    deliver(
        mirror,
        want,
        &head,
        Commit { unapplied, ..Commit::default() },
        judge,
        mirror.repository.graph_ahead_behind(head.id(), target)?.1,
    )
}

fn deliver(
    mirror: &Mirror,
    want: &Want,
    commit: &git2::Commit,
    label: Commit,
    mut judge: Judge,
    behind: usize,
) -> Taken {
    let text = |bytes: &[u8]| plain(&String::from_utf8_lossy(bytes));
    let described = Commit {
        sha: commit.id().to_string(),
        summary: text(commit.summary_bytes().unwrap_or_default()),
        author: text(commit.author().name_bytes()),
        committed_at: chrono::DateTime::from_timestamp(commit.time().seconds(), 0).unwrap_or_default(),
        ..label
    };
    let mut judged = Judged { commit: described, verdicts: Default::default(), histories: Default::default(), behind };
    let mut is_needed = false;
    for watcher in &want.watchers {
        let verdict = judge.verdict(watcher);
        let will_run = watcher.needs == Needs::Files || verdict.is_affected && watcher.needs != Needs::Verdict;
        if will_run && want.pull.is_none() && !judged.histories.contains_key(&watcher.baseline) {
            let history = history::since(&mirror.repository, commit, &watcher.baseline)?;
            judged.histories.insert(watcher.baseline.clone(), history);
        }
        is_needed |= will_run;
        judged.verdicts.insert(watcher.workspace, verdict);
    }
    let archive = is_needed.then(|| pack::commit(mirror, commit, want.source.submodules)).transpose()?;
    Ok((Found::Commit(Box::new(judged)), archive))
}
