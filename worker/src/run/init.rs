//! `init`, after the providers that it will need have been put in the worker's cache.

use std::fs;
use std::time::Instant;

use semver::Version;
use terrace_model::lifecycle::Phase;
use terrace_model::providers::{Address, LOCK_FILE, Needs};

use super::command::Command;
use super::inputs::Mounts;
use super::{Context, cli_config, module_key, sources};
use crate::blocking;
use crate::engines::Installed;
use crate::providers::{self, Hashes, Mismatch};

pub const COMMANDS: [&str; 2] = ["get", "init"];
/// That one run may put in the cache, which its own disk limit does not cover.
const MOST_PROVIDERS: usize = 30;

pub async fn run(context: &Context<'_>, engine: &Installed) -> anyhow::Result<()> {
    let (began, is_plan) = (Instant::now(), context.job.phase == Phase::Plan);
    let command = |name, arguments: &[&str]| Command {
        environment: Vec::from_iter(module_key::environment(context)),
        ..Command::new(context, engine, name, arguments)
    };
    let mut needs = read_needs(context).await?;
    // Without a lock file, only the modules themselves say what they need.
    if is_plan && needs.locked.is_empty() && needs.calls_modules {
        command("get", &["-no-color"]).expect(&[0]).await?;
        needs = read_needs(context).await?;
    }
    tokio::select! {
        stocked = stock(context, &needs) => stocked?,
        reason = context.stop_requested() => return Err(reason),
    }
    // An apply's tree has its modules.
    let arguments: &[_] =
        if is_plan { &["-input=false", "-no-color"] } else { &["-input=false", "-no-color", "-get=false"] };
    command("init", arguments).expect(&[0]).await?;
    tracing::debug!("The init of {} took {} µs", context.job.run, began.elapsed().as_micros());
    Ok(())
}

async fn read_needs(context: &Context<'_>) -> anyhow::Result<Needs> {
    let (journal, engine, is_plan) = (context.journal.clone(), context.job.engine, context.job.phase == Phase::Plan);
    blocking(move || {
        let mut needs = Needs::default();
        needs.add_lock_file(&sources::own_text(&journal, LOCK_FILE)?, engine);
        for module in if is_plan { sources::modules(&journal, engine)? } else { Vec::new() } {
            needs.add_module(module.files.iter().map(|(_, text)| text.as_str()), engine);
        }
        Ok(needs)
    })
    .await
}

/// What cannot be cached is left to the engine, which may have a proxy or credentials that the worker lacks.
async fn stock(context: &Context<'_>, needs: &Needs) -> anyhow::Result<()> {
    let (cache, given) = (&context.worker.providers, cli_config::given_providers(context));
    let locked = needs.locked.iter().map(|(address, (version, _))| (address, Ok(version)));
    let wanted = locked.chain(needs.unlocked().map(|(address, constraints)| (address, Err(constraints))));
    let wanted = wanted.filter(|(address, _)| !given.contains(&address.to_string())).take(MOST_PROVIDERS);
    let fetch = async |(address, version): (&Address, Result<&Version, _>)| {
        let registry = cache.registry_of(address)?;
        let fetching = async {
            let version = match version {
                Ok(locked) => Some(locked.clone()),
                Err(constraints) => providers::newest(registry.versions(address).await?, constraints),
            };
            cache.obtain(registry, address, &version.ok_or_else(|| anyhow::anyhow!("no version fits"))?).await
        };
        Some((address.clone(), fetching.await))
    };
    let mut settled = Vec::new();
    for (address, outcome) in
        futures_util::future::join_all(Vec::from_iter(wanted.map(fetch))).await.into_iter().flatten()
    {
        match (outcome, needs.locked.get(&address)) {
            (Err(error), _) if error.is::<Mismatch>() => return Err(error),
            (Err(error), _) => {
                context.say(&format!("The provider {address} is not from the worker's cache: {error:#}."))?
            }
            (Ok(hashes), Some((_, accepted))) => {
                if !accepted.contains(&hashes.unpacked) && accepted.contains(&hashes.zipped) {
                    complete_lock_file(context, &hashes)?;
                }
                settled.push(address.to_string());
            }
            (Ok(_), None) => {}
        }
    }
    if !settled.is_empty() {
        let mounts = Mounts::of(context);
        fs::write(mounts.input.source.join(cli_config::FILE), cli_config::text(context, &mounts, &settled))?;
    }
    Ok(())
}

/// A lock file from another platform knows this one's package only zipped. The engine would add the same line.
fn complete_lock_file(context: &Context<'_>, Hashes { zipped, unpacked }: &Hashes) -> anyhow::Result<()> {
    let (journal, known) = (&context.journal, format!("\"{zipped}\""));
    let text = sources::own_text(journal, LOCK_FILE)?.replace(&known, &format!("\"{unpacked}\",\n    {known}"));
    Ok(journal.open_tree()?.write(journal.place_of(LOCK_FILE), text)?)
}
