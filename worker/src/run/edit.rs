//! A state edit. The engine makes it on a copy of the state, and the server keeps that as a proposal.

use std::path::{Path, PathBuf};

use anyhow::Context as _;
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use serde_json::{Value, json};
use terrace_model::state::Edit;
use terrace_model::wire::{Artifact, Report};

use super::command::Command;
use super::inputs::{self, Mounts};
use super::{Context, open_regular, plan};
use crate::engines::Installed;

pub const COMMAND: &str = "edit";
const STATE: &str = "terraform.tfstate";

/// The local backend, laid out so that `terraform.workspace` is the workspace's name.
pub fn backend(context: &Context) -> Value {
    let copies = context.worker.sandbox.inside(&Mounts::of(context).plan).to_owned();
    json!({"backend": {"local": {"path": copy_in(&copies, context), "workspace_dir": copies}}})
}

fn copy_in(copies: &Path, context: &Context) -> PathBuf {
    copies.join(&context.job.workspace).join(STATE)
}

pub async fn download_state(context: &Context<'_>) -> anyhow::Result<()> {
    let copies = Mounts::of(context).plan.source;
    std::fs::create_dir(copies.join(&context.job.workspace))?;
    if context.job.has_state {
        context.lease.download(Artifact::PriorState, &copy_in(&copies, context)).await?;
    }
    Ok(())
}

pub async fn perform(context: &Context<'_>, engine: &Installed, edit: &Edit) -> anyhow::Result<Report> {
    let (subcommand, operands) = edit.command().context("A worker makes no rollback.")?;
    plan::initialise(context, engine, "Editing a copy of the state").await?;
    let mut command = Command::new(context, engine, COMMAND, &[]);
    command.arguments = subcommand.iter().chain(&["-no-color"]).map(|&word| word.to_owned()).collect();
    // Left to themselves, `state mv` and `state rm` put it in a directory that is not there.
    let backup = context.worker.sandbox.inside(&command.mounts.scratch).join("backup");
    command.arguments.push(format!("-backup={}", backup.display()));
    if matches!(edit, Edit::Import { .. }) {
        command.arguments.extend(inputs::variable_arguments(context));
    }
    command.arguments.extend(operands.into_iter().map(str::to_owned));
    command.expect(&[0]).await?;

    let copies = Dir::open_ambient_dir(Mounts::of(context).plan.source, ambient_authority())?;
    let state = open_regular(&copies.open_dir(&context.job.workspace)?, STATE).context("The engine wrote no state")?;
    context.lease.upload(Artifact::ProposedState, &state).await?;
    // The server works out what changed.
    let (has_changes, counts, hashes, modules) = Default::default();
    Ok(Report::Planned { engine_version: engine.version.to_string(), has_changes, counts, hashes, modules })
}
