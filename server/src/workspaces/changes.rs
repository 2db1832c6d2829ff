//! What a create or an update asks for. `None` keeps a setting as it is.

use terrace_model::engine::{Engine, Requirement};
use terrace_model::execution::Execution;
use terrace_model::id::{ProjectId, SshKeyId};
use terrace_model::{approval, names, triggers};

use super::{RemoteChanges, Sharing, Workspace, sharing};
use crate::access::{InOrganization, Permit};
use crate::platform::Json;
use crate::platform::db::{Tx, now};
use crate::vcs::picker::Hosted;
use crate::{App, Error, Result, approval_rules, jobs, previews, ssh_keys, tags};

#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    pub engine: Option<Engine>,
    pub engine_version: Option<String>,
    pub uses_terragrunt: Option<bool>,
    pub working_directory: Option<String>,
    pub auto_apply: Option<bool>,
    pub queue_all_runs: Option<bool>,
    /// `Some(None)` follows the project.
    pub execution: Option<Option<Execution>>,
    pub allow_destroy: Option<bool>,
    pub structured_output: Option<bool>,
    pub sharing: Option<Sharing>,
    pub consumers: Option<sharing::Edit>,
    pub project: Option<ProjectId>,
    /// `Some(None)` follows the project.
    pub approvals: Option<Option<approval::Changes>>,
    pub ssh_key: Option<Option<SshKeyId>>,
    pub source_name: Option<String>,
    pub source_url: Option<String>,
    pub tags: Vec<tags::Edit>,
    pub triggers: triggers::Changes,
    pub plans_pulls: Option<bool>,
    pub supersedes: Option<bool>,
    pub auto_applies_triggered: Option<bool>,
    pub is_assessed: Option<bool>,
    pub expiry: terrace_model::expiry::Changes,
    /// False keeps a new workspace from getting its project's idle limit.
    pub inherits_expiry: Option<bool>,
    pub previews: previews::Changes,
    /// `Some(None)` disconnects the repository.
    pub remote: Option<Option<RemoteChanges>>,
}

impl Changes {
    pub(super) async fn locate(&self, app: &App, workspace: &Workspace) -> Result<Option<Hosted>> {
        match &self.remote {
            Some(Some(remote)) if *remote != RemoteChanges::default() => {
                remote.locate(app, workspace.organization_id, workspace.repository_id).await
            }
            _ => Ok(None),
        }
    }

    /// The caller has checked that the actor may use the project.
    pub(super) async fn apply<A: InOrganization>(
        self,
        app: &App,
        tx: &Tx,
        permit: &Permit<A>,
        workspace: &mut Workspace,
        hosted: Option<Hosted>,
    ) -> Result<()> {
        let old_directory = workspace.working_directory.clone();
        if let Some(name) = self.name {
            workspace.name = names::slug("name", &name)?;
        }
        if let Some(description) = self.description {
            workspace.description = names::paragraph("description", &description, 2000)?;
        }
        if let Some(version) = self.engine_version {
            workspace.engine_version = version.parse::<Requirement>()?.to_string();
        }
        if let Some(directory) = self.working_directory {
            let (tidy, typed) = (names::working_directory(&directory)?, names::trim(&directory));
            workspace.working_directory = if tidy.is_empty() || typed.contains('\\') { tidy } else { typed.to_owned() };
        }
        if let Some(changes) = self.approvals {
            let old = approval_rules::of_workspace(tx.db(), workspace).await?;
            workspace.approvals = match changes {
                Some(changes) => Some(Json(approval_rules::changed(tx, permit, old, changes).await?)),
                None => None,
            };
        }
        if let Some(project) = self.project {
            move_to(tx, workspace, project).await?;
        }
        if let Some(name) = self.source_name {
            workspace.source_name = names::line("source-name", &name, 200)?;
        }
        if let Some(url) = self.source_url {
            workspace.source_url = web_address(&url)?;
        }
        workspace.execution = self.execution.unwrap_or(workspace.execution);
        workspace.allow_destroy = self.allow_destroy.unwrap_or(workspace.allow_destroy);
        workspace.structured_output = self.structured_output.unwrap_or(workspace.structured_output);
        workspace.sharing = self.sharing.unwrap_or(workspace.sharing);
        workspace.ssh_key_id = self.ssh_key.unwrap_or(workspace.ssh_key_id);
        workspace.engine = self.engine.unwrap_or(workspace.engine);
        workspace.uses_terragrunt = self.uses_terragrunt.unwrap_or(workspace.uses_terragrunt);
        workspace.auto_apply = self.auto_apply.unwrap_or(workspace.auto_apply);
        workspace.queue_all_runs = self.queue_all_runs.unwrap_or(workspace.queue_all_runs);
        workspace.triggers = Json(workspace.triggers.0.clone().changed(self.triggers)?);
        workspace.plans_pulls = self.plans_pulls.unwrap_or(workspace.plans_pulls);
        workspace.supersedes = self.supersedes.unwrap_or(workspace.supersedes);
        workspace.auto_applies_triggered = self.auto_applies_triggered.unwrap_or(workspace.auto_applies_triggered);
        if let Some(is_on) = self.is_assessed.filter(|&is_on| is_on != workspace.assessment_due_at.is_some()) {
            workspace.assessment_due_at = is_on.then(|| crate::assessments::next_due(app, workspace.id));
        }
        match self.remote {
            Some(Some(remote)) if remote != RemoteChanges::default() => {
                remote.apply(app, tx, workspace, hosted).await?
            }
            Some(None) => {
                (workspace.repository_id, workspace.checkout_error, workspace.needed_variables) = (None, None, None)
            }
            Some(Some(_)) | None => {}
        }
        if let Some(repository) = workspace.repository_id.filter(|_| workspace.working_directory != old_directory) {
            workspace.needed_variables = None;
            jobs::request_checkout(tx, repository).await?;
        }
        workspace.expire(workspace.expiry.changed(&self.expiry, now()));
        self.previews.apply(tx, workspace).await?;
        ssh_keys::check_assignment(app, tx, workspace).await
    }
}

/// If the new project asks for less, the workspace gets a rule of its own.
async fn move_to(tx: &Tx, workspace: &mut Workspace, project: ProjectId) -> Result<()> {
    if workspace.approvals.is_none() {
        let new = approval_rules::of_project(tx.db(), project).await?;
        let kept = approval_rules::of_workspace(tx.db(), workspace).await?.kept_under(&new);
        workspace.approvals = (kept != new).then_some(Json(kept));
    }
    workspace.project_id = project;
    Ok(())
}

/// A page links to it, so it may not be a `javascript:` URL.
fn web_address(text: &str) -> Result<String> {
    let text = names::line("source-url", text, 2000)?;
    let is_web = text.is_empty() || url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    is_web
        .then_some(text)
        .ok_or_else(|| Error::invalid("source-url", "The source-url must start with https:// or http://."))
}
