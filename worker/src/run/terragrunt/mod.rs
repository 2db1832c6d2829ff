//! Terragrunt prepares a unit's directory and inputs, and then leaves. The engine runs there as for any other workspace,
//! so it is the supervisor's own child, and an apply evaluates nothing again.

mod notes;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context as _, bail};
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use terrace_model::lifecycle::Phase;
use terrace_model::plan::Caution;
use terrace_model::terragrunt::{self, rendered};

use self::notes::Notes;
use super::command::{Command, engine_mount};
use super::inputs::{self, Mounts};
use super::{Context, backend, module_key, open_regular, supervision};
use crate::engines::Installed;
use crate::job_dir::{JobDir, Journal};
use crate::sandbox::Mount;

pub const COMMANDS: [&str; 2] = ["render", "run"];
/// At the top of the plan's tree, so that it is hashed with it.
const KEPT: &str = ".terrace-unit.json";
const SHIM: &str = "terragrunt-engine";
const UNITS: &str = "units";
const NOTES: &str = "terragrunt-notes";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Unit {
    /// Where Terragrunt put its module, from the top of the tree.
    directory: String,
    pub environment: BTreeMap<String, String>,
    /// Those that give variables.
    #[serde(skip)]
    pub arguments: Vec<String>,
    #[serde(skip)]
    mocked: BTreeSet<String>,
}

impl Unit {
    pub fn refusal(&self) -> Option<String> {
        let names = Some(Vec::from_iter(self.mocked.iter().cloned()).join(", ")).filter(|_| !self.mocked.is_empty())?;
        Some(format!("The plan used mock_outputs for {names}, so it can never be applied. {ADVICE}"))
    }

    pub fn cautions(&self) -> Vec<Caution> {
        let problem = || "The plan has its mock_outputs, and not its real ones.".to_owned();
        self.mocked
            .iter()
            .map(|unit| Caution { address: unit.clone(), problem: problem(), fix: ADVICE.to_owned(), place: None })
            .collect()
    }

    /// After the plan, whose own code could have written anything there.
    pub fn keep(&self, journal: &Journal) -> anyhow::Result<()> {
        let (tree, mut kept) = (Dir::open_ambient_dir(&journal.tree, ambient_authority())?, self.clone());
        drop(tree.remove_file(KEPT));
        // An apply takes its inputs from the plan.
        kept.environment.retain(|key, _| !key.starts_with("TF_VAR_"));
        Ok(tree.write(KEPT, serde_json::to_vec(&kept)?)?)
    }
}

const ADVICE: &str = "Apply that unit's workspace first, and have it share its state with this one.";

/// From here on, the job's working directory is the one that Terragrunt made.
pub async fn enter_unit(context: &mut Context<'_>, engine: &Installed) -> anyhow::Result<()> {
    let unit = match context.job.phase {
        Phase::Plan => {
            let (unit, secrets) = prepare(context, engine).await?;
            context.journal.secrets.extend(secrets);
            unit?
        }
        Phase::Apply => {
            let kept = open_regular(&Dir::open_ambient_dir(&context.journal.tree, ambient_authority())?, KEPT)?;
            serde_json::from_reader(std::io::BufReader::new(kept))?
        }
    };
    context.journal.working_directory = unit.directory.clone();
    context.unit = Some(unit);
    context.dir.write_journal(&context.journal).context("Cannot write to the worker's disk")
}

/// With the sensitive outputs that were read, which even a failure's log could quote.
async fn prepare(context: &Context<'_>, engine: &Installed) -> anyhow::Result<(anyhow::Result<Unit>, Vec<String>)> {
    let (mounts, place) = (Mounts::of(context), &context.job.working_directory);
    let directory =
        context.journal.open_working_directory().ok().filter(|directory| directory.exists(terragrunt::FILE));
    let directory =
        directory.with_context(|| format!("The working directory {place:?} has no {}.", terragrunt::FILE))?;
    drop(directory.remove_dir_all(terragrunt::CACHE));
    fs::write(mounts.input.source.join(SHIM), include_str!("engine.sh"))?;
    fs::set_permissions(mounts.input.source.join(SHIM), Permissions::from_mode(0o755))?;
    for (path, workspace) in context.job.terragrunt.iter().flatten() {
        let own = mounts.input.source.join(UNITS).join(terrace_model::names::working_directory(path)?);
        fs::create_dir_all(&own)?;
        fs::write(own.join("backend.tf.json"), json!({"terraform": backend::cloud(context, workspace)}).to_string())?;
    }
    fs::create_dir(mounts.scratch.source.join(NOTES))?;
    context.hand_over().await?;
    let outcome = evaluate(context, engine).await;
    let notes = notes(context.dir)?;
    Ok((outcome.and_then(|rendered| conclude(context, &notes, &rendered)), notes.secrets()))
}

fn notes(dir: &JobDir) -> std::io::Result<Notes> {
    Notes::read(&Dir::open_ambient_dir(dir.path("scratch"), ambient_authority())?.open_dir(NOTES)?)
}

/// Those that were read by a preparation that the worker did not live to finish.
pub fn secrets_left(dir: &JobDir) -> Vec<String> {
    notes(dir).map(|notes| notes.secrets()).unwrap_or_default()
}

/// Returns the unit's rendered configuration.
async fn evaluate(context: &Context<'_>, engine: &Installed) -> anyhow::Result<Value> {
    let (mounts, sandbox) = (Mounts::of(context), &context.worker.sandbox);
    let program =
        Mount::read_only(context.worker.engines.terragrunt()?, Path::new(inputs::ENGINE_DIR).join("terragrunt"));
    let (input, engine_inside) = (sandbox.inside(&mounts.input), engine_mount(context, engine));
    let paths = [
        ("TG_TF_PATH", input.join(SHIM)),
        ("TERRACE_UNITS", input.join(UNITS)),
        ("TERRACE_NOTES", sandbox.inside(&mounts.scratch).join(NOTES)),
        ("TERRACE_TREE", sandbox.inside(&mounts.tree).to_owned()),
        ("TERRACE_ENGINE", sandbox.inside(&engine_inside).to_owned()),
    ];
    let switches =
        ["TG_NON_INTERACTIVE", "TG_NO_COLOR", "TG_NO_TIPS", "TG_NO_AUTO_INIT", "TG_NO_AUTO_PROVIDER_CACHE_DIR"];
    let settings = paths
        .map(|(key, path)| (key, path.display().to_string()))
        .into_iter()
        .chain(switches.map(|key| (key, "true".to_owned())));
    let settings = settings.chain([("TG_LOG_LEVEL", "error".to_owned()), ("TG_LOG_FORMAT", "bare".to_owned())]);
    let environment =
        Vec::from_iter(settings.map(|(key, value)| (key.to_owned(), value)).chain(module_key::environment(context)));
    let command = |name, arguments: &[&str]| Command {
        environment: environment.clone(),
        wrapper: Some(program.clone()),
        ..Command::new(context, engine, name, arguments)
    };
    context.say("Preparing the unit with Terragrunt")?;
    Command { capture: Some(context.job.limits.plan), ..command("render", &["--json"]) }.expect(&[0]).await?;
    let dir = context.dir.clone();
    let read =
        move || Ok(serde_json::from_reader(std::io::BufReader::new(supervision::captured(&dir, "render")?)).ok());
    // The parser's own message could quote a secret.
    let rendered: Value = crate::blocking(read).await?.context("Terragrunt's rendering of the unit is not JSON.")?;
    if let Some(problem) = rendered::unsupported(&rendered) {
        bail!("The unit {problem}. Terragrunt only prepares a unit here.");
    }
    command("run", &["--", "plan"]).expect(&[0]).await.map(|_| rendered)
}

fn conclude(context: &Context<'_>, notes: &Notes, rendered: &Value) -> anyhow::Result<Unit> {
    let mounts = Mounts::of(context);
    let (tree, given) =
        (context.worker.sandbox.inside(&mounts.tree), inputs::environment(context, &mounts, Path::new("")));
    let locate = |path: &str| {
        let (base, rest) = Path::new(path)
            .strip_prefix(tree)
            .map_or((&*context.job.working_directory, Path::new(path)), |rest| ("", rest));
        let rest = rest.parent().filter(|_| path.ends_with(".hcl")).unwrap_or(rest);
        terrace_model::module::join(base, &rest.to_string_lossy()).unwrap_or_else(|| path.to_owned())
    };
    Ok(Unit {
        directory: notes.directory.clone().context("Terragrunt did not come to plan the unit. It may be excluded.")?,
        environment: notes.environment_beyond(&given),
        arguments: notes.variable_arguments(),
        mocked: rendered::mocked(rendered, &notes.outputs, locate),
    })
}
