//! What the server asks of a checkout job, and what the worker answers. Part of the protocol in [`crate::wire`].

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::git::{Commit, Credential, History, RemoteUrl};
use crate::id::{ModuleId, OutlineId, PolicySetId, PullId, RepositoryId, WorkspaceId};
use crate::limits::Limits;
use crate::outbound::OutboundRule;
use crate::registry::tags;
use crate::triggers::{TagMemory, Triggers};

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckoutJob {
    pub repository: RepositoryId,
    pub url: RemoteUrl,
    pub credential: Credential,
    pub wants: Vec<Want>,
    /// The branch to describe for each.
    pub outlines: BTreeMap<OutlineId, String>,
    pub policies: BTreeMap<PolicySetId, Folder>,
    pub modules: BTreeMap<ModuleId, tags::Wanted>,
    pub outbound: OutboundRule,
    pub allow_local: bool,
    pub limits: Limits,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    /// Empty for the default branch. For a pull request, its target.
    pub branch: String,
    /// A pattern. If it is given, tags are followed and the branch is not.
    pub tags: String,
    pub submodules: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Want {
    pub source: Source,
    pub pull: Option<PullHead>,
    /// `None` at the first look.
    pub tags: Option<TagMemory>,
    pub watchers: Vec<Watcher>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PullHead {
    pub id: PullId,
    /// Tells whether the pull request changed while the job ran.
    pub version: i64,
    /// Perhaps abbreviated. No other commit will do.
    pub sha: String,
    pub reference: String,
    /// A fork, where the service keeps no reference in the repository itself.
    pub url: Option<RemoteUrl>,
}

/// A workspace that a commit may concern.
#[derive(Debug, Serialize, Deserialize)]
pub struct Watcher {
    pub workspace: WorkspaceId,
    /// The last commit that it was told of.
    pub since: Option<String>,
    /// The revision whose successors it has not applied. Empty means the tip's parent.
    pub baseline: String,
    pub directory: String,
    pub triggers: Triggers,
    pub needs: Needs,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    /// A run waits for the tip.
    Files,
    FilesIfAffected,
    /// The same, and a verdict even if the tip has not moved.
    Description,
    /// It may not run this commit.
    Verdict,
}

/// The archive of a tip is at `PUT leases/{id}/archives/{its index here}`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CheckedOut {
    pub tips: Vec<Tip>,
    pub outlines: BTreeMap<OutlineId, Outline>,
    /// Those whose branch has moved, or cannot be read.
    pub policies: BTreeMap<PolicySetId, FolderTip>,
    /// Their archives are numbered after those of the tips.
    pub modules: BTreeMap<ModuleId, tags::Found>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Tip {
    pub source: Source,
    pub pull: Option<PullHead>,
    pub tags: Option<TagMemory>,
    pub found: Found,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Found {
    Unchanged,
    Commit(Box<Judged>),
    /// There is nothing to run yet, and nothing is wrong.
    Nothing(String),
    /// The repository answered, but has no such branch.
    Missing(String),
    /// The branch is there, but cannot be fetched or packed.
    Unusable(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Judged {
    pub commit: Commit,
    pub verdicts: BTreeMap<WorkspaceId, Verdict>,
    /// By baseline, for the workspaces that may run it.
    pub histories: BTreeMap<String, History>,
    /// How many commits of its target a pull request lacks.
    pub behind: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Verdict {
    pub since: Option<String>,
    pub is_affected: bool,
    pub why: String,
    /// The configuration files that a pull request changes in the workspace.
    pub files: Vec<String>,
    /// Those that have no default, and no value in a file that the engine reads by itself.
    pub variables: BTreeSet<String>,
}

/// Where a policy set is in its repository.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Folder {
    /// Empty for the default branch.
    pub branch: String,
    pub directory: String,
    /// The last commit that was read.
    pub since: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FolderTip {
    pub asked: Folder,
    /// The commit and its files, or why there are none.
    pub found: Result<(String, crate::policy::Files), String>,
}

/// What a new workspace is picked from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    pub branch: String,
    pub branches: Vec<String>,
    pub directories: Vec<Directory>,
    pub units: Vec<crate::terragrunt::Unit>,
    pub problem: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Directory {
    pub path: String,
    /// Another directory calls it.
    pub is_module: bool,
    /// Those that need a value.
    pub variables: BTreeSet<String>,
}
