//! A workspace's settings as the API takes them.

use chrono::{DateTime, Datelike, SubsecRound, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::execution::{Execution, ExecutionMode};
use terrace_model::expiry::{self, Span};
use terrace_model::id::ConnectionTokenId;
use terrace_model::secret::Secret;
use terrace_model::triggers;

use super::{Changes, RemoteChanges, Sharing};
use crate::jsonapi::{Input, id_in, nullable};
use crate::{Error, Result, approval_rules, pools, previews, tags};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct WorkspaceChanges {
    name: Option<String>,
    #[serde(deserialize_with = "nullable")]
    description: Option<String>,
    engine: Option<Engine>,
    /// Whether the working directory is a Terragrunt unit.
    terragrunt: Option<bool>,
    /// `latest`, a version or a constraint.
    #[serde(deserialize_with = "nullable")]
    terraform_version: Option<String>,
    #[serde(deserialize_with = "nullable")]
    working_directory: Option<String>,
    auto_apply: Option<bool>,
    queue_all_runs: Option<bool>,
    allow_destroy_plan: Option<bool>,
    structured_run_output_enabled: Option<bool>,
    execution_mode: Option<ExecutionMode>,
    agent_pool_id: Option<String>,
    /// The older way to say `execution-mode`.
    operations: Option<bool>,
    setting_overwrites: Option<Overwrites>,
    required_approvals: Option<u32>,
    required_approvals_on_destroy: Option<u32>,
    approver_team_ids: Option<Vec<String>>,
    allow_self_approval: Option<bool>,
    /// False starts a run for every commit.
    file_triggers_enabled: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    trigger_prefixes: Option<Vec<String>>,
    #[serde(deserialize_with = "nullable")]
    trigger_patterns: Option<Vec<String>>,
    /// Whether pull requests are planned.
    speculative_enabled: Option<bool>,
    supersede_runs: Option<bool>,
    auto_apply_run_trigger: Option<bool>,
    assessments_enabled: Option<bool>,
    global_remote_state: Option<bool>,
    project_remote_state: Option<bool>,
    source_name: Option<String>,
    source_url: Option<String>,
    /// Null disconnects the repository.
    #[serde(deserialize_with = "nullable")]
    vcs_repo: Option<Option<VcsRepoChanges>>,
    #[serde(deserialize_with = "nullable")]
    auto_destroy_at: Option<Option<DateTime<Utc>>>,
    /// Such as `12h` or `14d`, counted from the last change of the state.
    #[serde(deserialize_with = "nullable")]
    auto_destroy_activity_duration: Option<String>,
    /// Whether the workspace is deleted once that destroy has succeeded.
    auto_destroy_deletes_workspace: Option<bool>,
    /// False keeps a new workspace from getting its project's duration.
    inherits_project_auto_destroy: Option<bool>,
    previews_enabled: Option<bool>,
    /// The outputs that the pull request's comment shows.
    preview_outputs: Option<Vec<String>>,
    /// How many previews may exist at once.
    preview_limit: Option<u16>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct VcsRepoChanges {
    /// With an `oauth-token-id`, `owner/name`. Otherwise a git URL.
    identifier: Option<String>,
    oauth_token_id: Option<String>,
    #[serde(deserialize_with = "nullable")]
    tags_regex: Option<String>,
    #[serde(deserialize_with = "nullable")]
    branch: Option<String>,
    ingress_submodules: Option<bool>,
    #[serde(deserialize_with = "nullable")]
    username: Option<String>,
    #[serde(deserialize_with = "nullable")]
    token: Option<Secret>,
    ssh_private_key: Option<Secret>,
    ssh_host_keys: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
pub struct Overwrites {
    /// False inherits the mode.
    #[serde(alias = "default-execution-mode")]
    execution_mode: Option<bool>,
    /// The same as `execution-mode`, if both are given.
    #[serde(alias = "default-agent-pool")]
    agent_pool: Option<bool>,
    /// False inherits a workspace's approval rule.
    approvals: Option<bool>,
}

impl Overwrites {
    pub fn execution(&self, given: Option<Execution>, current: Execution) -> Result<Option<Option<Execution>>> {
        if self.execution_mode.zip(self.agent_pool).is_some_and(|(mode, pool)| mode != pool) {
            let message = "If agent-pool and execution-mode are both included in setting-overwrites, their values must be the same.";
            return Err(Error::invalid("setting-overwrites", message));
        }
        Ok(match self.execution_mode.or(self.agent_pool) {
            Some(false) => Some(None),
            Some(true) => Some(given.or(Some(current))),
            None => given.map(Some),
        })
    }
}

fn storable(at: DateTime<Utc>) -> Result<DateTime<Utc>> {
    let refusal = || Error::invalid("auto-destroy-at", "The auto-destroy-at must be in a year from 2000 to 9000.");
    (2000..=9000).contains(&at.year()).then(|| at.trunc_subsecs(0)).ok_or_else(refusal)
}

pub fn idle_limit(given: Option<String>) -> Result<Option<Option<Span>>> {
    Ok(given.map(|text| Span::parse("auto-destroy-activity-duration", &text)).transpose()?)
}

/// `execution` and `sharing` are those that hold now.
pub fn changes(input: Input<WorkspaceChanges>, execution: Execution, sharing: Sharing) -> Result<Changes> {
    let (project, tags, given) = (input.related("project")?, tags::api::edits_in(&input)?, input.attributes);
    let older = given.operations.map(|is_on| if is_on { ExecutionMode::Remote } else { ExecutionMode::Local });
    let chosen =
        execution.changed(given.execution_mode.or(older), pools::api::named_by("agent-pool-id", given.agent_pool_id)?);
    let chosen = chosen.map_err(|mismatch| mismatch.about("agent-pool-id", "Agent pool"))?;
    let (overwrites, rule) = (
        given.setting_overwrites.unwrap_or_default(),
        approval_rules::changes(
            (given.required_approvals, given.required_approvals_on_destroy),
            given.approver_team_ids,
            given.allow_self_approval,
        )?,
    );
    Ok(Changes {
        approvals: match overwrites.approvals {
            Some(is_own) => Some(is_own.then(|| rule.unwrap_or_default())),
            None => rule.map(Some),
        },
        name: given.name,
        description: given.description,
        engine: given.engine,
        uses_terragrunt: given.terragrunt,
        engine_version: given.terraform_version,
        working_directory: given.working_directory,
        auto_apply: given.auto_apply,
        queue_all_runs: given.queue_all_runs,
        execution: overwrites.execution(chosen, execution)?,
        allow_destroy: given.allow_destroy_plan,
        structured_output: given.structured_run_output_enabled,
        sharing: new_sharing(given.global_remote_state, given.project_remote_state, sharing)?,
        source_name: given.source_name,
        source_url: given.source_url,
        remote: given.vcs_repo.map(|repo| repo.map(remote_changes).transpose()).transpose()?,
        triggers: triggers::Changes {
            always: given.file_triggers_enabled.map(|is_on| !is_on),
            prefixes: given.trigger_prefixes,
            patterns: given.trigger_patterns,
        },
        plans_pulls: given.speculative_enabled,
        supersedes: given.supersede_runs,
        auto_applies_triggered: given.auto_apply_run_trigger,
        is_assessed: given.assessments_enabled,
        expiry: expiry::Changes {
            at: given.auto_destroy_at.map(|at| at.map(storable).transpose()).transpose()?,
            idle_limit: idle_limit(given.auto_destroy_activity_duration)?,
            deletes: given.auto_destroy_deletes_workspace,
        },
        inherits_expiry: given.inherits_project_auto_destroy,
        previews: previews::Changes {
            is_on: given.previews_enabled,
            outputs: given.preview_outputs,
            limit: given.preview_limit,
        },
        project,
        tags,
        ..Default::default()
    })
}

pub fn remote_changes(repo: VcsRepoChanges) -> Result<RemoteChanges> {
    Ok(RemoteChanges {
        connection: repo
            .oauth_token_id
            .filter(|id| !id.is_empty())
            .map(|id| id_in("oauth-token-id", &id))
            .transpose()?
            .map(|id: ConnectionTokenId| Some(id.connection())),
        identifier: repo.identifier,
        tag_pattern: repo.tags_regex,
        branch: repo.branch,
        submodules: repo.ingress_submodules,
        username: repo.username,
        token: repo.token,
        ssh_private_key: repo.ssh_private_key,
        ssh_host_keys: repo.ssh_host_keys,
    })
}

fn new_sharing(global: Option<bool>, project: Option<bool>, now: Sharing) -> Result<Option<Sharing>> {
    Ok(match (global, project, now) {
        (Some(true), Some(true), _) => {
            let message = "Project remote state cannot be enabled when global remote state sharing is enabled.";
            return Err(Error::invalid("project-remote-state", message));
        }
        (Some(true), ..) => Some(Sharing::Organization),
        (_, Some(true), _) => Some(Sharing::Project),
        (Some(false), _, Sharing::Organization) | (_, Some(false), Sharing::Project) => Some(Sharing::Named),
        _ => None,
    })
}
