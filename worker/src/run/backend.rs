//! Points a configuration at Terrace, whatever backend it names.

use anyhow::{Context as _, bail};
use cap_std::fs::Dir;
use serde_json::json;
use terrace_model::engine::Engine;

use super::{Context, apply, edit, inputs};

const OVERRIDE: &str = "zzz_terrace_override.tf.json";
/// Left over from a run on someone's machine, these would make `init` ask to migrate, or be taken for this run's.
const STRAY: &[&str] = &[
    "terraform.tfstate",
    "terraform.tfstate.d",
    apply::ERRORED_STATE,
    ".terraform/terraform.tfstate",
    ".terraform/environment",
    ".terraform/providers",
];

pub fn replace(context: &Context) -> anyhow::Result<()> {
    let job = &context.job;
    let directory = context.journal.open_working_directory().ok();
    let directory = directory
        .with_context(|| format!("The working directory {} is not in the configuration.", job.working_directory))?;
    let files = configuration_files(&directory, job.engine)?;
    // With only the override file, the engine would plan to destroy everything.
    if files.is_empty() && !job.options.destroy {
        let place = match job.working_directory.as_str() {
            "" => "The root of the configuration".to_owned(),
            directory => format!("The working directory {directory}"),
        };
        if context.unit.is_none() && directory.exists(terrace_model::terragrunt::FILE) {
            bail!("{place} is a Terragrunt unit. Turn Terragrunt on in the workspace's settings.");
        }
        bail!("{place} has no .tf files. Check the workspace's working directory.");
    }
    if directory.exists("terraform.tfstate") {
        context.say("The terraform.tfstate in this configuration is ignored: the workspace has its own state.")?;
    }
    for stray in STRAY {
        drop(directory.remove_file(stray).or_else(|_| directory.remove_dir_all(stray)));
    }
    let backend = if job.options.edit.is_some() { edit::backend(context) } else { cloud(context, &job.workspace) };
    Ok(directory.write(override_name(&files), json!({"terraform": backend}).to_string())?)
}

pub fn cloud(context: &Context, workspace: &str) -> serde_json::Value {
    json!({"cloud": {"hostname": inputs::HOST, "organization": context.job.organization, "workspaces": {"name": workspace}}})
}

fn configuration_files(directory: &Dir, engine: Engine) -> std::io::Result<Vec<String>> {
    let is_configuration = |name: &String| {
        let stem = name.strip_suffix(".json").unwrap_or(name);
        !name.starts_with('.') && (stem.ends_with(".tf") || engine == Engine::Tofu && stem.ends_with(".tofu"))
    };
    Ok(directory
        .entries()?
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(is_configuration)
        .collect())
}

/// The override file that is last by name wins.
fn override_name(files: &[String]) -> String {
    match files.iter().filter(|name| name.contains("override.")).max() {
        Some(last) if last.as_str() >= OVERRIDE => format!("{last}_{OVERRIDE}"),
        _ => OVERRIDE.to_owned(),
    }
}
