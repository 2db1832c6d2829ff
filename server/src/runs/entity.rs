use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use terrace_model::engine::Engine;
use terrace_model::gates::Stage;
use terrace_model::id::{ConfigurationId, OrganizationId, RunId, StateId, UserId, WorkerId, WorkspaceId};
use terrace_model::lifecycle::{PhaseStatus, Progress, Status};
use terrace_model::plan::Counts;
use terrace_model::text_enum;
use terrace_model::wire::{Artifact, Hashes, RunOptions};

use crate::platform;
use crate::platform::blobs::Slot;
use crate::platform::client::Backend;

text_enum! {
    pub enum Origin {
        Api,
        Browser,
        Push,
        PullRequest,
        Upload,
        /// A CLI with a `cloud` block.
        Cloud,
        /// A CLI with `backend "remote"`.
        Remote,
        Trigger,
        Schedule,
        Expiry,
        Preview,
        Promotion,
        /// A look for drift. It is in no list of runs, and its number is negative.
        Assessment,
    }
}

impl Origin {
    pub fn is_cli(self) -> bool {
        matches!(self, Self::Cloud | Self::Remote)
    }

    /// Its name in the API.
    pub(crate) fn source(self) -> &'static str {
        match self {
            Self::Api => "tfe-api",
            Self::Browser => "tfe-ui",
            Self::Push | Self::PullRequest | Self::Upload | Self::Preview | Self::Promotion => {
                "tfe-configuration-version"
            }
            Self::Cloud => Backend::Cloud.source(),
            Self::Remote => Backend::Remote.source(),
            Self::Trigger => "tfe-run-trigger",
            Self::Schedule => "terrace-schedule",
            Self::Expiry => "terrace-expiry",
            Self::Assessment => "terrace-assessment",
        }
    }
}

/// What was fixed when the plan started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub engine: Engine,
    /// A requirement until the plan has finished, then the version that made it.
    pub engine_version: String,
    pub uses_terragrunt: bool,
    pub working_directory: String,
    pub state: Option<StateId>,
    /// A rollback has none.
    pub worker: Option<WorkerId>,
    /// The worker's.
    pub pool: Option<terrace_model::id::PoolId>,
    pub worker_name: String,
    pub sandboxed: bool,
    /// Those from registries. The plan's report gives them.
    pub modules: std::collections::BTreeSet<terrace_model::registry::Installed>,
    /// A sentence for each of them that was deprecated by then.
    pub deprecations: Vec<String>,
}

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "runs")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: RunId,
    pub workspace_id: WorkspaceId,
    pub organization_id: OrganizationId,
    pub number: i64,
    pub configuration_id: ConfigurationId,
    pub status: Status,
    pub plan_status: PhaseStatus,
    pub apply_status: PhaseStatus,
    /// Why it ended as it did.
    pub reason: Option<String>,
    pub message: String,
    pub origin: Origin,
    pub starter_id: Option<UserId>,
    pub starter_name: Option<String>,
    pub options: platform::Json<RunOptions>,
    pub plan_only: bool,
    /// It plans outside the queue, and takes a turn only once it is confirmed.
    pub save_plan: bool,
    pub auto_apply: bool,
    /// Its logs are kept as text too.
    pub text_log: bool,
    pub confirmer_id: Option<UserId>,
    /// When its CLI was last heard from, while the run could keep others waiting for a confirmation.
    pub polled_at: Option<DateTimeUtc>,
    /// Variables given for this run alone.
    pub sealed_overrides: Option<Vec<u8>>,
    /// Every variable as the plan saw it, kept until the run and its tasks have ended.
    pub sealed_variables: Option<Vec<u8>>,
    pub setup: Option<platform::Json<Setup>>,
    pub plan_attempts: i32,
    pub has_changes: bool,
    pub planned: Option<platform::Json<Counts>>,
    pub applied: Option<platform::Json<Counts>>,
    pub hashes: Option<platform::Json<Hashes>>,
    pub review: platform::Json<terrace_model::approval::Review>,
    /// Those at which it has policies or run tasks.
    pub stages: platform::Json<std::collections::BTreeSet<Stage>>,
    /// It ended without word that its engine saved, so the state may lack what it did.
    pub unsaved: bool,
    /// How many provisioner steps failed without failing the apply. It is counted just after the run ends.
    pub warnings: i32,
    pub cancel_requested_at: Option<DateTimeUtc>,
    pub created_at: DateTimeUtc,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub(crate) fn plans_out_of_turn(&self) -> bool {
        self.plan_only || self.save_plan
    }

    pub fn is_assessment(&self) -> bool {
        self.origin == Origin::Assessment
    }

    /// Its plan was made, and a policy or a run task then ended it.
    pub fn was_stopped_after_plan(&self) -> bool {
        let phases = (self.plan_status, self.apply_status);
        self.status == Status::Errored
            && phases == (PhaseStatus::Finished, PhaseStatus::Unreachable)
            && !self.stages.is_empty()
    }

    /// It has ended, and left the infrastructure as all of its configuration says, or destroyed.
    pub fn took_effect(&self) -> bool {
        let is_whole = RunOptions { destroy: false, ..self.options.0.clone() }.is_whole();
        is_whole
            && !self.plan_only
            && (self.status == Status::Applied || self.status == Status::PlannedAndFinished && !self.save_plan)
    }

    pub fn is_rollback(&self) -> bool {
        matches!(self.options.edit, Some(terrace_model::state::Edit::Rollback { .. }))
    }

    pub fn progress(&self) -> Progress {
        Progress { run: self.status, plan: self.plan_status, apply: self.apply_status }
    }
}

pub fn artifact(run: RunId, artifact: Artifact) -> Slot {
    Slot::new(run, artifact)
}
