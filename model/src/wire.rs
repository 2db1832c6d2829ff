//! Version 1 of the protocol between a worker and the server. Every call is safe to repeat.

use serde::{Deserialize, Serialize};

use crate::checkout::{CheckedOut, CheckoutJob};
use crate::engine::Engine;
use crate::git::Commit;
use crate::id::{RunId, WorkerId};
use crate::lifecycle::Phase;
use crate::limits::Limits;
use crate::plan::Counts;
use crate::secret::Secret;
use crate::state::Edit;
use crate::text_enum;
use crate::variable::Variable;

pub const BASE_PATH: &str = "/api/worker/v1";

/// Rises when a job gains something that an older worker would ignore, or a report something that an older server would.
pub const REVISION: u32 = 1;
/// The oldest revision whose workers may still be given jobs.
pub const OLDEST_REVISION: u32 = 1;
pub const REVISION_HEADER: &str = "terrace-worker-revision";

/// The directory that holds a run's variable files. Diagnostics that point into it are not quoted.
pub const VARIABLES_DIR: &str = "terrace-variables";

text_enum! {
    pub enum JobKind { Checkout, Plan, Apply }
}

text_enum! {
    /// The files of a run that pass between worker and server.
    pub enum Artifact {
        Configuration,
        PriorState,
        PlanFile,
        /// The configuration as the plan left it.
        Tree,
        PlanJson,
        /// A [`crate::plan::Summary`].
        Summary,
        /// The attributes that the summary points into.
        Diffs,
        /// A [`crate::plan::graph::Graph`].
        Graph,
        /// The summary of the last run that was applied.
        PriorSummary,
        /// The state as a [`RunOptions::edit`] left it.
        ProposedState,
        /// What a CLI draws its diff from.
        RedactedPlan,
        /// The plan's sensitive values, as a JSON list, for masking the apply's log.
        Secrets,
        /// A [`crate::lint::Lint`], for a pull request's plan.
        Lint,
        /// The `errored.tfstate` that an engine leaves when it could not save.
        ErroredState,
    }
}

/// The answer to `GET hello`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Welcome {
    pub lease: std::time::Duration,
}

/// `PUT leases/{id}`. The worker chooses the id, so a repeated claim finds the same job.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Claim {
    pub worker: WorkerId,
    pub name: String,
    pub version: String,
    /// Differs after each start of the worker.
    pub life: u32,
    pub sandboxed: bool,
    pub run_slots: u16,
    pub checkout_slots: u16,
    /// What the free slot takes.
    pub kinds: Vec<JobKind>,
}

/// `POST leases/{id}/start`, answered with a [`Job`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Start {
    /// The digest of the token that the engine will use. The server never sees the token before the engine does.
    pub token_digest: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Job {
    Checkout(Box<CheckoutJob>),
    Run(Box<RunJob>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunJob {
    pub run: RunId,
    pub phase: Phase,
    /// Which try at the plan this is, or which try made the plan being applied.
    pub plan_attempt: u32,
    pub organization: String,
    pub project: String,
    pub workspace: String,
    pub commit: Option<Commit>,
    pub engine: Engine,
    /// A requirement for a plan; the plan's exact version for an apply.
    pub engine_version: String,
    pub working_directory: String,
    pub options: RunOptions,
    pub plan_only: bool,
    /// The log is read as text, so it must hold the diff.
    pub text_log: bool,
    /// A `cloud` block started the run, and will ask for [`Artifact::RedactedPlan`].
    pub redacted_plan: bool,
    /// The names by which a configuration may mean this server.
    pub hostnames: Vec<String>,
    /// A CLI uploaded the configuration, so the host in its backend is this server too.
    pub from_cli: bool,
    /// Set for a Terragrunt unit: the workspaces whose outputs it can read, by their directories.
    pub terragrunt: Option<std::collections::BTreeMap<String, String>>,
    /// For a plan's `init`.
    pub module_key: Option<ModuleKey>,
    pub variables: Vec<Variable>,
    /// A token for each audience that the variables ask for. There are none if the server has no public address.
    pub identity: Vec<crate::identity::Token>,
    pub outbound: crate::outbound::OutboundRule,
    pub has_state: bool,
    /// Set for an apply.
    pub reviewed: Option<Hashes>,
    /// Where this job's log starts, after any earlier try.
    pub log_offset: u64,
    pub limits: Limits,
}

/// The SSH key with which modules are fetched.
#[derive(Debug, Serialize, Deserialize)]
pub struct ModuleKey {
    pub name: String,
    #[serde(serialize_with = "crate::secret::expose")]
    pub private_key: Secret,
    /// In the form of `known_hosts`. If empty, any host is accepted.
    pub known_hosts: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub destroy: bool,
    pub refresh_only: bool,
    pub skip_refresh: bool,
    pub targets: Vec<String>,
    pub replacements: Vec<String>,
    /// A plan with no changes can still be applied, which upgrades the state's format.
    pub allow_empty_apply: bool,
    /// The plan writes configuration for its `import` blocks.
    pub generate_config: bool,
    /// In place of the workspace's, for a plan that is never applied.
    pub engine_version: Option<String>,
    /// The run changes the state and nothing else. What is reviewed is the state that it proposes.
    pub edit: Option<Edit>,
}

/// SHA-256, in hex.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hashes {
    pub plan: String,
    pub tree: String,
}

/// What the server wants of a running job. `POST leases/{id}/renew` sends the last one seen and gets the current one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Directive {
    Continue,
    Interrupt,
    Kill,
}

/// `POST leases/{id}/finish`, sent once no process of the job is left.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Report {
    CheckedOut(CheckedOut),
    Planned {
        engine_version: String,
        has_changes: bool,
        counts: Counts,
        hashes: Option<Hashes>,
        #[serde(default)]
        modules: std::collections::BTreeSet<crate::registry::Installed>,
    },
    Applied {
        counts: Counts,
    },
    Failed {
        message: String,
        counts: Option<Counts>,
    },
    /// An apply's engine died without saving, so the state may lack resources.
    Unsaved {
        message: String,
    },
    /// The worker stopped or restarted during a job that another may do.
    Abandoned,
}

impl RunOptions {
    /// Whether an apply with them carries out all of a configuration.
    pub fn is_whole(&self) -> bool {
        self.targets.is_empty() && !self.refresh_only && !self.destroy && self.edit.is_none()
    }
}
