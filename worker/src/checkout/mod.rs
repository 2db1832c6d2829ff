//! A checkout job: finds each wanted tip, says which workspaces it concerns, and packs it if one of them will run.

mod fetch;
mod history;
mod http;
mod judge;
mod modules;
mod outline;
mod pack;
mod policies;
mod reach;
mod tips;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
pub use fetch::prepare_library;
use terrace_model::checkout::{CheckedOut, CheckoutJob, Found, Tip};
use terrace_model::names::plain;
use terrace_model::wire::Report;

use self::fetch::Mirror;
use crate::client::Lease;
use crate::{Worker, blocking};

pub async fn perform(worker: &Arc<Worker>, lease: &Lease, job: CheckoutJob) -> Report {
    let cache = worker.work_dir.repository(job.repository);
    let checking_out = async {
        let (answer, archives) = blocking(move || look(&job, &cache)).await?;
        for (index, archive) in archives {
            lease.upload_archive(index, &archive).await?;
        }
        anyhow::Ok(answer)
    };
    match worker.drain.overdue.run_until_cancelled(checking_out).await {
        Some(Ok(answer)) => Report::CheckedOut(answer),
        Some(Err(error)) => Report::Failed { message: plain(&format!("{error:#}")), counts: None },
        None => Report::Abandoned,
    }
}

fn look(job: &CheckoutJob, cache: &Path) -> anyhow::Result<(CheckedOut, Vec<(usize, File)>)> {
    let (mut answer, mut archives) = (CheckedOut::default(), Vec::new());
    if job.wants.is_empty() && job.outlines.is_empty() && job.policies.is_empty() && job.modules.is_empty() {
        return Ok((answer, archives));
    }
    std::fs::create_dir_all(cache).context("Cannot write to the worker's disk")?;
    // A checkout whose lease was lost may still be running.
    let lock = File::open(cache)?;
    lock.lock()?;
    lock.set_modified(std::time::SystemTime::now())?;
    let mirror = Mirror::open(job, cache, job.url.clone())?;
    let listing = mirror.list()?;
    for (index, want) in job.wants.iter().enumerate() {
        let tags = tips::tags(&listing, want)?;
        let (found, archive) = tips::take(&mirror, &listing, want, tags.as_ref())
            .unwrap_or_else(|error| (Found::Unusable(plain(&format!("{error:#}"))), None));
        archives.extend(archive.map(|archive| (index, archive)));
        answer.tips.push(Tip { source: want.source.clone(), pull: want.pull.clone(), tags, found });
    }
    answer.outlines = job.outlines.iter().map(|(&id, branch)| (id, outline::of(&mirror, &listing, branch))).collect();
    answer.policies =
        job.policies.iter().filter_map(|(&id, folder)| Some((id, policies::of(&mirror, &listing, folder)?))).collect();
    let (found, packed) = modules::of(&mirror, &listing);
    Ok((CheckedOut { modules: found, ..answer }, archives.into_iter().chain(packed).collect()))
}
