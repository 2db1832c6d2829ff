//! A checkout job: looks at a repository's branches, and packs each tip that the server does not have.

mod contributors;
mod fetch;
mod http;
mod pack;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
pub use fetch::prepare_library;
use terrace_model::git::Commit;
use terrace_model::wire::{CheckoutJob, Found, Report, Tip, Want};

use self::fetch::{Listing, Mirror};
use crate::client::Lease;
use crate::{Worker, blocking};

pub async fn perform(worker: &Arc<Worker>, lease: &Lease, job: CheckoutJob) -> Report {
    let cache = worker.work_dir.repository(job.repository);
    let checking_out = async {
        let (tips, archives): (Vec<_>, Vec<_>) = blocking(move || look(&job, &cache)).await?.into_iter().unzip();
        for (index, archive) in archives.iter().enumerate() {
            if let Some(archive) = archive {
                lease.upload_archive(index, archive).await?;
            }
        }
        anyhow::Ok(tips)
    };
    match worker.drain.overdue.run_until_cancelled(checking_out).await {
        Some(Ok(tips)) => Report::CheckedOut { tips },
        Some(Err(error)) => Report::Failed { message: plain(&format!("{error:#}")), counts: None },
        None => Report::Abandoned,
    }
}

fn look(job: &CheckoutJob, cache: &Path) -> anyhow::Result<Vec<(Tip, Option<File>)>> {
    if job.wants.is_empty() {
        return Ok(Vec::new());
    }
    std::fs::create_dir_all(cache).context("Cannot write to the worker's disk")?;
    // A checkout whose lease was lost may still be running.
    let lock = File::open(cache)?;
    lock.lock()?;
    lock.set_modified(std::time::SystemTime::now())?;
    let mirror = Mirror::open(job, cache, job.url.clone())?;
    let listing = mirror.list()?;
    let tip = |want: &Want| {
        let mut tip = Tip { source: want.source.clone(), found: Found::Unchanged, contributors: Default::default() };
        let archive = take(&mirror, &listing, want).and_then(|(found, archive)| {
            if let Found::Packed(Commit { sha, .. }) = &found {
                let commit = mirror.repository.find_commit(sha.parse()?)?;
                for baseline in &want.baselines {
                    let people = contributors::since(&mirror.repository, &commit, baseline)?;
                    tip.contributors.insert(baseline.clone(), people);
                }
            }
            tip.found = found;
            Ok(archive)
        });
        match archive {
            Ok(archive) => (tip, archive),
            Err(error) => (Tip { found: Found::Unusable(plain(&format!("{error:#}"))), ..tip }, None),
        }
    };
    Ok(job.wants.iter().map(tip).collect())
}

fn take(mirror: &Mirror, listing: &Listing, want: &Want) -> anyhow::Result<(Found, Option<File>)> {
    let (url, named) = (&mirror.url, Some(want.source.branch.clone()).filter(|name| !name.is_empty()));
    let Some(branch) = named.or_else(|| listing.default_branch.clone()) else {
        return Ok((
            Found::Missing(format!("The repository {url} has no default branch. Push a commit, or name a branch.")),
            None,
        ));
    };
    let Some(&listed) = listing.branches.get(&branch) else {
        return Ok((Found::Missing(format!("The branch {branch} is not in the repository {url}.")), None));
    };
    if want.known_commit == Some(listed.to_string()) {
        return Ok((Found::Unchanged, None));
    }
    let commit = mirror.branch_tip(&branch, listed)?;
    let archive = pack::commit(mirror, &commit, want.source.submodules)?;
    let described = Commit {
        sha: commit.id().to_string(),
        branch,
        summary: plain(&String::from_utf8_lossy(commit.summary_bytes().unwrap_or_default())),
        author: plain(&String::from_utf8_lossy(commit.author().name_bytes())),
        contributors: Vec::new(),
        committed_at: chrono::DateTime::from_timestamp(commit.time().seconds(), 0).unwrap_or_default(),
    };
    Ok((Found::Packed(described), Some(archive)))
}

/// A remote chooses these texts, and the server stores and shows them.
fn plain(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(1000).collect::<String>().trim().to_owned()
}
