use sea_orm::entity::prelude::*;
use terrace_model::checkout::{Needs, Source, Watcher};
use terrace_model::engine::Engine;
use terrace_model::execution::Execution;
use terrace_model::id::*;
use terrace_model::text_enum;
use terrace_model::triggers::Triggers;

text_enum! {
    /// Whose runs may read a workspace's outputs.
    #[derive(Default)]
    pub enum Sharing {
        #[default]
        Named,
        Project,
        Organization,
    }
}

text_enum! {
    pub enum Origin { Api, Browser, Cli, Preview }
}

#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "workspaces")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: WorkspaceId,
    pub organization_id: OrganizationId,
    pub project_id: ProjectId,
    pub name: String,
    pub description: String,
    pub engine: Engine,
    pub engine_version: String,
    /// Its working directory is a Terragrunt unit.
    pub uses_terragrunt: bool,
    /// As it was typed, so that the `tfe` provider sees no difference.
    pub working_directory: String,
    pub auto_apply: bool,
    /// Whether connecting a repository plans the commit that is already there.
    pub queue_all_runs: bool,
    /// Without it, the project's.
    pub execution: Option<Execution>,
    pub allow_destroy: bool,
    /// Whether the API's logs are the engine's events, and not text.
    pub structured_output: bool,
    pub sharing: Sharing,
    /// Without it, the project's.
    pub approvals: Option<crate::platform::Json<terrace_model::approval::Rule>>,
    pub ssh_key_id: Option<SshKeyId>,
    pub origin: Origin,
    /// The program that created it, and its address.
    pub source_name: String,
    pub source_url: String,
    pub repository_id: Option<RepositoryId>,
    pub branch: String,
    pub submodules: bool,
    /// If it is set, tags start runs and the branch does not.
    pub tag_pattern: String,
    pub triggers: crate::platform::Json<Triggers>,
    pub plans_pulls: bool,
    /// Whether a newer commit replaces a push's plan that nobody has confirmed.
    pub supersedes: bool,
    /// Whether a run that a run trigger starts is applied by itself.
    pub auto_applies_triggered: bool,
    /// It has a notification that is on.
    pub notifies: bool,
    /// Set while it is assessed regularly.
    pub assessment_due_at: Option<DateTimeUtc>,
    /// Those to which its configuration gives no value. `None` until a checkout has said.
    pub needed_variables: Option<crate::platform::Json<std::collections::BTreeSet<String>>>,
    pub expiry: crate::platform::Json<terrace_model::expiry::Expiry>,
    /// When the expiry next needs a look.
    pub expiry_due_at: Option<DateTimeUtc>,
    /// Set while it is a template, of which each pull request gets a copy.
    pub previews: Option<crate::platform::Json<crate::previews::Terms>>,
    /// The stage before it. While this is set, even to a deleted workspace, pushes start nothing here.
    pub promotion_source_id: Option<WorkspaceId>,
    pub webhook_id: WebhookId,
    /// Set until the first checkout. A commit that is older than this is no push, and starts no run.
    pub connected_at: Option<DateTimeUtc>,
    pub last_commit: Option<String>,
    /// The revision whose successors have not been applied. Empty until a commit has been seen.
    pub baseline: String,
    pub checkout_error: Option<String>,
    pub locked_by_user_id: Option<UserId>,
    pub locked_by_run_id: Option<RunId>,
    pub lock_reason: String,
    /// The run whose turn it is.
    pub active_run_id: Option<RunId>,
    /// The active run has ended, but the state may lack what it did.
    pub held: bool,
    /// It came from a backup, and no person has confirmed a plan since. Pushes are not applied by themselves.
    pub restored: bool,
    pub latest_run_id: Option<RunId>,
    /// The current run's status and start, by which lists filter and sort.
    pub current_status: Option<terrace_model::lifecycle::Status>,
    pub current_since: Option<DateTimeUtc>,
    /// The last that [took effect](crate::runs::Run::took_effect).
    pub effective_run_id: Option<RunId>,
    pub configuration_id: Option<ConfigurationId>,
    pub state_id: Option<StateId>,
    pub run_count: i64,
    pub state_count: i64,
    pub resource_count: i64,
    pub created_at: DateTimeUtc,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub fn is_locked(&self) -> bool {
        self.locked_by_user_id.is_some() || self.locked_by_run_id.is_some()
    }

    pub(crate) fn expire(&mut self, expiry: terrace_model::expiry::Expiry) {
        if expiry != *self.expiry {
            (self.expiry_due_at, self.expiry.0) = (expiry.reminder(crate::platform::db::now()), expiry);
        }
    }

    pub fn is_held_by(&self, run: RunId) -> bool {
        self.held && self.active_run_id == Some(run)
    }

    pub fn current_run_id(&self) -> Option<RunId> {
        self.active_run_id.or(self.latest_run_id)
    }

    pub fn execution_in(
        &self,
        project: &crate::projects::Project,
        organization: &crate::organizations::Organization,
    ) -> Execution {
        self.execution.or(project.execution).unwrap_or(organization.execution)
    }

    pub fn rule_in<'a>(&'a self, project: &'a crate::projects::Project) -> &'a terrace_model::approval::Rule {
        self.approvals.as_ref().unwrap_or(&project.approvals)
    }

    pub(crate) fn source(&self) -> Source {
        Source { branch: self.branch.clone(), tags: self.tag_pattern.clone(), submodules: self.submodules }
    }

    pub(crate) fn watcher(&self, needs: Needs) -> Watcher {
        Watcher {
            workspace: self.id,
            since: self.last_commit.clone(),
            baseline: self.baseline.clone(),
            directory: terrace_model::names::working_directory(&self.working_directory).unwrap_or_default(),
            triggers: self.triggers.0.clone(),
            needs,
        }
    }
}
