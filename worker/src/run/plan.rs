//! `init` and `plan`, and the files that let any worker apply the result.

use anyhow::Context as _;
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use terrace_model::wire::{Artifact, Hashes, Report, RunOptions};

use super::command::Command;
use super::describe::describe;
use super::inputs::{self, Mounts};
use super::{Context, cli_config, init, lint, module_key, open_regular, sources};
use crate::archive::{Packer, sha256};
use crate::blocking;
use crate::engines::Installed;

const HAS_CHANGES: i32 = 2;

pub async fn perform(context: &Context<'_>, engine: &Installed) -> anyhow::Result<Report> {
    let outcome = plan(context, engine).await;
    // Last, so that the plan's own error is the first in the log.
    if let Some(proposal) = context.job.commit.as_ref().and_then(|commit| commit.proposal.as_ref())
        && let Err(cause) = lint::report(context, engine, &proposal.files).await
    {
        tracing::info!("{} was not validated: {cause:#}", context.job.run);
    }
    outcome
}

pub async fn initialise(context: &Context<'_>, engine: &Installed, doing: &str) -> anyhow::Result<()> {
    let (title, worker) = (context.job.engine.title(), &context.worker.config.name);
    context.say(&format!("{doing} with {title} {} on {worker}", engine.version))?;
    init::run(context, engine).await?;
    Ok(module_key::remove(context)?)
}

async fn plan(context: &Context<'_>, engine: &Installed) -> anyhow::Result<Report> {
    let job = &context.job;
    initialise(context, engine, "Planning").await?;
    let modules = sources::installed(&context.journal, &cli_config::hostnames(context))?;

    // The server holds the workspace's lock, and a plan that may never be applied needs none.
    let mut plan =
        Command::new(context, engine, "plan", &["-input=false", "-json", "-detailed-exitcode", "-lock=false"]);
    plan.arguments.push(format!("-out={}", plan.mounts.plan_file(context)));
    plan.arguments.extend(context.unit.iter().flat_map(|unit| unit.arguments.clone()));
    plan.arguments.extend(option_arguments(&job.options).into_iter().chain(inputs::variable_arguments(context)));
    let has_changes = plan.expect(&[0, HAS_CHANGES]).await? == HAS_CHANGES;

    // No process of the plan is left, and `show` cannot write to these files, so what is shown is what is stored.
    let refusal = context.unit.as_ref().and_then(|unit| unit.refusal()).filter(|_| !job.plan_only);
    let is_appliable = (has_changes || job.options.allow_empty_apply) && !job.plan_only && refusal.is_none();
    let storing = async { if is_appliable { store_plan(context).await.map(Some) } else { Ok(None) } };
    let (hashes, counts) = tokio::join!(storing, describe(context, engine, is_appliable));
    if let (Some(refusal), Ok(_)) = (refusal, &counts) {
        anyhow::bail!(refusal);
    }
    Ok(Report::Planned {
        engine_version: engine.version.to_string(),
        has_changes,
        counts: counts?,
        hashes: hashes?,
        modules,
    })
}

fn option_arguments(options: &RunOptions) -> Vec<String> {
    let modes = [
        (options.destroy, "-destroy"),
        (options.refresh_only, "-refresh-only"),
        (options.skip_refresh, "-refresh=false"),
        (options.generate_config, "-generate-config-out=zzz_terrace_generated.tf"),
    ];
    let modes = modes.into_iter().filter(|&(is_on, _)| is_on).map(|(_, flag)| flag.to_owned());
    let targets = options.targets.iter().map(|address| format!("-target={address}"));
    modes.chain(targets).chain(options.replacements.iter().map(|address| format!("-replace={address}"))).collect()
}

async fn store_plan(context: &Context<'_>) -> anyhow::Result<Hashes> {
    context.unit.as_ref().map(|unit| unit.keep(&context.journal)).transpose()?;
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
