//! `init`, `plan` and `show`, and the files that let any worker apply the result.

use std::fs::{self, File};
use std::io::{BufWriter, Read, Seek};
use std::path::Path;

use anyhow::{Context as _, anyhow};
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use serde::Serialize;
use sha2::{Digest, Sha256};
use terrace_model::mask::Masker;
use terrace_model::plan::{Counts, PlanDocument};
use terrace_model::wire::{Artifact, Hashes, Report, RunOptions};

use super::command::Command;
use super::inputs::{self, Mounts};
use super::{Context, open_regular, supervision};
use crate::archive::Packer;
use crate::blocking;
use crate::engines::Installed;

const HAS_CHANGES: i32 = 2;

pub async fn perform(context: &Context<'_>, engine: &Installed) -> anyhow::Result<Report> {
    let job = &context.job;
    context.say(&format!(
        "Planning with {} {} on {}",
        job.engine.title(),
        engine.version,
        context.worker.config.name
    ))?;
    Command::new(context, engine, "init", &["-input=false", "-no-color"]).expect(&[0]).await?;

    // The server holds the workspace's lock, and a plan that may never be applied needs none.
    let mut plan =
        Command::new(context, engine, "plan", &["-input=false", "-json", "-detailed-exitcode", "-lock=false"]);
    plan.arguments.push(format!("-out={}", plan.mounts.plan_file(context)));
    plan.arguments.extend(option_arguments(&job.options).into_iter().chain(inputs::variable_arguments(context)));
    let has_changes = plan.expect(&[0, HAS_CHANGES]).await? == HAS_CHANGES;

    // No process of the plan is left, and `show` cannot write to these files, so what is shown is what is stored.
    let is_appliable = has_changes && !job.plan_only;
    let storing = async { if is_appliable { store_plan(context).await.map(Some) } else { Ok(None) } };
    let (hashes, counts) = tokio::join!(storing, describe(context, engine, is_appliable));
    Ok(Report::Planned { engine_version: engine.version.to_string(), has_changes, counts: counts?, hashes: hashes? })
}

fn option_arguments(options: &RunOptions) -> Vec<String> {
    let modes = [
        (options.destroy, "-destroy"),
        (options.refresh_only, "-refresh-only"),
        (options.skip_refresh, "-refresh=false"),
    ];
    let modes = modes.into_iter().filter(|&(is_on, _)| is_on).map(|(_, flag)| flag.to_owned());
    let targets = options.targets.iter().map(|address| format!("-target={address}"));
    modes.chain(targets).chain(options.replacements.iter().map(|address| format!("-replace={address}"))).collect()
}

async fn store_plan(context: &Context<'_>) -> anyhow::Result<Hashes> {
    let (mounts, scratch, limits) = (Mounts::of(context), context.dir.path(""), context.job.limits);
    let (plan, tree, hashes) = blocking(move || {
        let plan = open_regular(&Dir::open_ambient_dir(mounts.plan.source, ambient_authority())?, inputs::PLAN_FILE)?;
        limits.plan().check(plan.metadata()?.len())?;
        let mut packer = Packer::new(&scratch, limits)?;
        // Providers are large, and the lock file names exactly which to install again.
        packer.tree(&mounts.tree.source, |path| !path.ends_with(".terraform/providers"))?;
        let tree = packer.finish()?;
        let hashes = Hashes { plan: sha256(&plan)?, tree: sha256(&tree)? };
        Ok((plan, tree, hashes))
    })
    .await
    .context("Cannot keep the plan")?;
    tokio::try_join!(context.lease.upload(Artifact::PlanFile, &plan), context.lease.upload(Artifact::Tree, &tree))?;
    Ok(hashes)
}

async fn describe(context: &Context<'_>, engine: &Installed, is_appliable: bool) -> anyhow::Result<Counts> {
    let mut show = Command::new(context, engine, "show", &["-json"]);
    show.arguments.push(show.mounts.plan_file(context));
    let fresh = context.dir.path("shown");
    fs::create_dir(&fresh)?;
    context.worker.sandbox.hand_over(&fresh)?;
    (show.mounts.tree.writable, show.mounts.plan.writable, show.mounts.scratch.source) = (false, false, fresh);
    show.capture = Some(context.job.limits.plan.saturating_add(1));
    show.expect(&[0]).await?;

    let (mut secrets, dir, limits) = (context.journal.secrets.clone(), context.dir.clone(), context.job.limits);
    let (json, summary, secrets, counts) = blocking(move || {
        let (json, scratch) = (supervision::captured(&dir, "show")?, dir.path(""));
        limits.plan().check(json.metadata()?.len())?;
        // The parser's own message could quote a secret.
        let document = PlanDocument::read(&json)
            .map_err(|_| anyhow!("The engine's plan is in a form that Terrace cannot read."))?;
        secrets.extend(document.secrets());
        let summary = document.summary(&Masker::new(&secrets)?);
        Ok((json, json_file(&scratch, &summary)?, json_file(&scratch, &secrets)?, document.counts()))
    })
    .await?;
    let lease = context.lease;
    let masks = async { if is_appliable { lease.upload(Artifact::Secrets, &secrets).await } else { Ok(()) } };
    tokio::try_join!(lease.upload(Artifact::PlanJson, &json), lease.upload(Artifact::Summary, &summary), masks)?;
    Ok(counts)
}

fn json_file(directory: &Path, value: &impl Serialize) -> anyhow::Result<File> {
    let mut file = BufWriter::new(tempfile::tempfile_in(directory)?);
    serde_json::to_writer(&mut file, value)?;
    Ok(file.into_inner()?)
}

fn sha256(mut file: &File) -> std::io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 * 1024]);
    file.rewind()?;
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex::encode(hash.finalize()))
}
