//! What an engine is given besides its configuration: directories, a CLI configuration, variables and an environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use terrace_model::hcl;
use terrace_model::lifecycle::Phase;
use terrace_model::variable::{Category, Variable};
use terrace_model::wire::{RunJob, VARIABLES_DIR};

use super::{Context, cli_config};
use crate::sandbox::Mount;

/// Never resolved: the CLI configuration maps it to the server. A plan stores it, so it is the same on every worker.
pub const HOST: &str = "terrace.internal";
pub const PLAN_FILE: &str = "tfplan";
pub const ENGINE_DIR: &str = "/terrace/bin";
const AUTHORITY_DIR: &str = "authority";

/// The paths inside a sandbox are fixed, because a plan stores them.
pub struct Mounts {
    pub tree: Mount,
    pub input: Mount,
    pub plan: Mount,
    pub scratch: Mount,
    pub providers: Option<Mount>,
    pub cache: Mount,
}

impl Mounts {
    pub fn of(context: &Context) -> Self {
        Self {
            tree: Mount::writable(&context.journal.tree, "/terrace/run"),
            input: Mount::read_only(context.dir.path("input"), "/terrace/input"),
            plan: Mount::writable(context.dir.path("plan"), "/terrace/plan"),
            scratch: Mount::writable(context.dir.path("scratch"), "/tmp"),
            cache: Mount::read_only(context.worker.providers.mirror(), "/terrace/cache"),
            providers: context
                .worker
                .config
                .provider_dir
                .as_ref()
                .map(|path| Mount::read_only(path, "/terrace/providers")),
        }
    }

    /// The directories that belong to this job.
    pub fn own(&self) -> [&Mount; 4] {
        [&self.tree, &self.input, &self.plan, &self.scratch]
    }

    pub fn plan_file(&self, context: &Context) -> String {
        context.worker.sandbox.inside(&self.plan).join(PLAN_FILE).display().to_string()
    }
}

pub fn write(context: &Context) -> anyhow::Result<()> {
    let mounts = Mounts::of(context);
    fs::write(mounts.input.source.join(cli_config::FILE), cli_config::text(context, &mounts, &[]))?;
    if let Some(certificates) = &context.worker.authority {
        fs::create_dir(mounts.input.source.join(AUTHORITY_DIR))?;
        fs::write(mounts.input.source.join(AUTHORITY_DIR).join("ca.pem"), certificates)?;
    }
    fs::create_dir(mounts.input.source.join(VARIABLES_DIR))?;
    for (name, variable) in variable_files(context) {
        let value = variable.value.expose();
        let text = if variable.hcl {
            hcl::assignment(&variable.key, value)
        } else {
            json!({&variable.key: value}).to_string()
        };
        fs::write(mounts.input.source.join(name), text)?;
    }
    Ok(())
}

pub fn variable_arguments(context: &Context) -> Vec<String> {
    let input = Mounts::of(context).input;
    let input = context.worker.sandbox.inside(&input);
    variable_files(context).map(|(name, _)| format!("-var-file={}", input.join(name).display())).collect()
}

/// One file each, because the engine quotes a whole line of the file when a value is wrong.
fn variable_files<'a>(context: &'a Context) -> impl Iterator<Item = (PathBuf, &'a Variable)> {
    let variables = context.job.variables.iter().filter(|variable| variable.category == Category::Terraform);
    variables.enumerate().map(|(index, variable)| {
        let extension = if variable.hcl { "tfvars" } else { "tfvars.json" };
        (Path::new(VARIABLES_DIR).join(format!("{index}.{extension}")), variable)
    })
}

pub fn environment(context: &Context, mounts: &Mounts, temporary: &Path) -> BTreeMap<String, String> {
    let (job, sandbox) = (&context.job, &context.worker.sandbox);
    let path = match sandbox.is_on() {
        true => format!("{ENGINE_DIR}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
        false => std::env::var("PATH").unwrap_or_default(),
    };
    let defaults = [("PATH", path), ("LANG", "C.UTF-8".to_owned()), ("CHECKPOINT_DISABLE", "1".to_owned())];
    // Unlike SSL_CERT_FILE, this leaves the system's own certificates trusted.
    let trusted = format!("{}:/etc/ssl/certs", sandbox.inside(&mounts.input).join(AUTHORITY_DIR).display());
    let defaults = defaults.into_iter().chain(context.worker.authority.as_ref().map(|_| ("SSL_CERT_DIR", trusted)));
    let own = job.variables.iter().filter(|variable| variable.category == Category::Env);
    let own = own.map(|variable| (variable.key.as_str(), variable.value.expose().to_owned()));
    let fixed = [
        ("HOME", sandbox.inside(&mounts.scratch).display().to_string()),
        ("TMPDIR", temporary.display().to_string()),
        ("TF_CLI_CONFIG_FILE", sandbox.inside(&mounts.input).join(cli_config::FILE).display().to_string()),
        ("TF_FORCE_LOCAL_BACKEND", "1".to_owned()),
        ("TF_IN_AUTOMATION", "1".to_owned()),
        ("TF_INPUT", "0".to_owned()),
        ("TERRACE_RUN_ID", job.run.to_string()),
        ("TERRACE_RUN_PHASE", job.phase.to_string()),
    ];
    let of_edit = job.options.edit.as_ref().map(|_| ("TF_WORKSPACE", job.workspace.clone()));
    let all = defaults.chain(own).chain(fixed).chain(of_edit).map(|(key, value)| (key.to_owned(), value));
    let identity = &context.identity.setup;
    let identity = identity.environment().chain(identity.input_variables().filter(|_| job.phase == Phase::Plan));
    let of_unit = context.unit.iter().flat_map(|unit| unit.environment.clone());
    run_facts(job).chain(of_unit).chain(all).chain(identity).collect()
}

/// HCP Terraform gives these to every run, and configurations declare them as input variables.
fn run_facts(job: &RunJob) -> impl Iterator<Item = (String, String)> {
    let commit = job.commit.iter().flat_map(|commit| {
        let tag = commit.tag.iter().map(|tag| ("CONFIGURATION_VERSION_GIT_TAG", tag));
        tag.chain([
            ("CONFIGURATION_VERSION_GIT_BRANCH", &commit.branch),
            ("CONFIGURATION_VERSION_GIT_COMMIT_SHA", &commit.sha),
        ])
    });
    let names = [
        ("RUN_ID", job.run.to_string()),
        ("PROJECT_NAME", job.project.clone()),
        ("WORKSPACE_NAME", job.workspace.clone()),
        ("WORKSPACE_SLUG", format!("{}/{}", job.organization, job.workspace)),
        // An engine that sees TFC_RUN_ID refuses `import` blocks below this version.
        ("AGENT_VERSION", "1.10.0".to_owned()),
    ];
    // An apply takes its variables from the plan.
    let prefixes: &[_] = if job.phase == Phase::Plan { &["TFC_", "TF_VAR_TFC_"] } else { &["TFC_"] };
    let facts = names.into_iter().chain(commit.map(|(name, value)| (name, value.clone())));
    facts.flat_map(move |(name, value)| prefixes.iter().map(move |prefix| (format!("{prefix}{name}"), value.clone())))
}
