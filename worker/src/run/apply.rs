//! Applies exactly the plan that was reviewed, and makes sure that its state leaves the worker.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context as _, anyhow, bail};
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use nix::sys::signal::Signal;
use terrace_model::wire::{Artifact, Hashes, Report};

use super::command::Command;
use super::{Context, Setback, init, inputs, open_regular};
use crate::Worker;
use crate::client::Lease;
use crate::engines::Installed;
use crate::job_dir::Journal;
use crate::supervisor::{Exit, Outcome};

pub const COMMAND: &str = "apply";
pub const ERRORED_STATE: &str = "errored.tfstate";

pub async fn download_reviewed(context: &Context<'_>, tree: &Path, plan: &Path) -> anyhow::Result<()> {
    let lease = context.lease;
    let (tree, plan) =
        tokio::try_join!(lease.download(Artifact::Tree, tree), lease.download(Artifact::PlanFile, plan))?;
    if context.job.reviewed != Some(Hashes { plan, tree }) {
        bail!("The stored plan is not the one that was reviewed. Nothing was applied.");
    }
    Ok(())
}

pub async fn perform(context: &Context<'_>, engine: &Installed) -> anyhow::Result<Report> {
    let title = context.job.engine.title();
    context.say(&format!("Applying with {title} {} on {}", engine.version, context.worker.config.name))?;
    // The tree has all that `init` made except the providers.
    if context.journal.open_working_directory()?.exists(terrace_model::providers::LOCK_FILE) {
        // The plan has its own copy of the lock file, and the engine applies it with no other providers.
        init::run(context, engine).await?;
    }
    // A plan may not write state, so it may not leave a file that would be recovered as one.
    let directory = context.journal.open_working_directory()?;
    if directory.symlink_metadata(ERRORED_STATE).is_ok() {
        directory.remove_file(ERRORED_STATE).context("The plan left an errored.tfstate that cannot be removed")?;
    }
    // The engine's lock calls tell the server whether it has saved. Ephemeral variables are not in the plan.
    let mut apply = Command::new(context, engine, COMMAND, &["-input=false", "-json", "-lock=true"]);
    apply.arguments.extend(inputs::variable_arguments(context));
    apply.arguments.push(apply.mounts.plan_file(context));
    apply.mounts.plan.writable = false;
    let (outcome, stopped) = apply.run().await?;
    judge(outcome, stopped)
}

/// The counts of a success are filled in from the log.
pub fn judge(outcome: Option<Outcome>, stopped: Option<anyhow::Error>) -> anyhow::Result<Report> {
    let unsaved =
        |how: String| Err(Setback::Unsaved(format!("The engine {how}, so it may not have saved its state.")).into());
    let Some(Outcome { exit, excess, .. }) = outcome else { return unsaved("was killed".to_owned()) };
    match exit {
        Exit::Code(0) => Ok(Report::Applied { counts: Default::default() }),
        // An interrupt kills an engine outright only in its first instant, before it has done anything.
        _ if exit == Exit::Code(1) || exit == Exit::Signal(Signal::SIGINT as i32) => Err(excess
            .map(|excess| anyhow!(excess))
            .or(stopped)
            .unwrap_or_else(|| Setback::Engine(COMMAND.to_owned()).into())),
        Exit::Code(code) => unsaved(format!("crashed with exit code {code}")),
        Exit::Signal(signal) => unsaved(format!("was killed by signal {signal}")),
    }
}

/// Uploads `errored.tfstate`, if there is one. If the server will not take it, it is kept, and this says where.
pub async fn deliver_errored_state(
    worker: &Worker,
    lease: &Lease,
    journal: &Journal,
) -> anyhow::Result<Option<String>> {
    let opened = journal
        .open_working_directory()
        .and_then(|directory| Ok((open_regular(&directory, ERRORED_STATE)?, directory)));
    let (state, directory) = match opened {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let Err(refusal) = lease.upload(Artifact::ErroredState, &state).await else { return Ok(None) };
    // Moved and not copied, so that it needs no space on a disk that may be full.
    let (shelf, name) = (worker.work_dir.undelivered(), format!("{}.tfstate", journal.run));
    state.sync_all()?;
    directory.rename(ERRORED_STATE, &Dir::open_ambient_dir(&shelf, ambient_authority())?, &name)?;
    File::open(&shelf)?.sync_all()?;
    let path = shelf.join(name);
    let message =
        format!("The state could not be saved. {refusal} It is on {} at {}.", worker.config.name, path.display());
    tracing::error!("{}: {message}", journal.run);
    Ok(Some(message))
}
