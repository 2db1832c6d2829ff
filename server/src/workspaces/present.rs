//! A workspace as the API shows it.

use std::collections::BTreeSet;

use actix_web::HttpRequest;
use chrono::{DateTime, SubsecRound, Utc};
use terrace_model::approval::Rule;
use terrace_model::engine::Engine;
use terrace_model::execution::{Execution, ExecutionMode};
use terrace_model::forge::Service;

use super::{Origin, Sharing};
use crate::access::actions::*;
use crate::access::{InOrganization, Permit, Powers, Territory};
use crate::approval_rules::ApprovalRule;
use crate::jsonapi::*;
use crate::repositories::{self, Remote};
use crate::tags::{self, Tags};
use crate::{App, Error, Result, accounts, configurations, organizations, projects, runs, states, variables};

pub const INCLUDES: &[&str] = &[
    "organization",
    "project",
    "locked_by",
    "readme",
    "outputs",
    "effective_tag_bindings",
    "current_state_version",
    "current_configuration_version",
    "current_configuration_version.ingress_attributes",
    "current_run",
    "current_run.plan",
    "current_run.configuration_version",
    "current_run.configuration_version.ingress_attributes",
];

/// What is shown of a workspace besides its row.
pub struct Facts {
    powers: Powers,
    is_for_job: bool,
    execution: Execution,
    rule: Rule,
    tag_names: Vec<String>,
    vcs_repo: Option<VcsRepo>,
}

shape! {
    pub Workspace is "workspaces" from (workspace: &super::Workspace, facts: Facts) {
        name: String = workspace.name,
        description: String = workspace.description,
        engine: Engine = workspace.engine,
        terragrunt: bool = workspace.uses_terragrunt,
        // An engine refuses to write state if the workspace names another version than its own.
        terraform_version: String = if facts.is_for_job { "latest" } else { &workspace.engine_version },
        working_directory: String = workspace.working_directory,
        auto_apply: bool = workspace.auto_apply,
        queue_all_runs: bool = workspace.queue_all_runs,
        execution_mode: ExecutionMode = facts.execution.mode(),
        operations: bool = !facts.execution.is_local(),
        setting_overwrites: WorkspaceOverwrites = WorkspaceOverwrites::of(workspace.execution.is_some(), workspace.approvals.is_some()),
        #[serde(flatten)]
        approvals: ApprovalRule = ApprovalRule::of(&facts.rule),
        allow_destroy_plan: bool = workspace.allow_destroy,
        /// Whether pull requests are planned.
        speculative_enabled: bool = workspace.plans_pulls,
        file_triggers_enabled: bool = !workspace.triggers.always,
        trigger_prefixes: Vec<String> = workspace.triggers.prefixes,
        trigger_patterns: Vec<String> = workspace.triggers.patterns,
        /// Whether a newer commit replaces a push's plan that nobody has confirmed.
        supersede_runs: bool = workspace.supersedes,
        auto_apply_run_trigger: bool = workspace.auto_applies_triggered,
        assessments_enabled: bool = workspace.assessment_due_at.is_some(),
        #[serde(skip_serializing_if = "Option::is_none")]
        auto_destroy_at: Option<DateTime<Utc>> = workspace.expiry.at.map(|at| at.trunc_subsecs(0)),
        #[serde(skip_serializing_if = "Option::is_none")]
        auto_destroy_activity_duration: Option<String> = workspace.expiry.idle_limit.map(|limit| limit.to_string()),
        auto_destroy_deletes_workspace: bool = workspace.expiry.deletes,
        /// Why the time has passed and the resources are still there.
        auto_destroy_error: Option<String> = workspace.expiry.problem,
        previews_enabled: bool = workspace.previews.is_some(),
        preview_outputs: Vec<String> = workspace.previews.as_ref().map(|terms| terms.outputs.clone()).unwrap_or_default(),
        preview_limit: u16 = workspace.previews.as_deref().cloned().unwrap_or_default().limit,
        structured_run_output_enabled: bool = workspace.structured_output,
        global_remote_state: bool = workspace.sharing == Sharing::Organization,
        project_remote_state: bool = workspace.sharing == Sharing::Project,
        /// The tags that have no value.
        tag_names: Vec<String> = facts.tag_names,
        source: String = match workspace.origin {
            Origin::Api | Origin::Preview => "tfe-api",
            Origin::Browser => "tfe-ui",
            Origin::Cli => "terraform",
        },
        source_name: String = workspace.source_name,
        source_url: String = workspace.source_url,
        locked: bool = workspace.is_locked(),
        locked_reason: String = workspace.lock_reason,
        /// A run ended without word that its state was saved.
        held: bool = workspace.held,
        resource_count: i64 = workspace.resource_count,
        workspace_kpis_runs_count: i64 = workspace.run_count,
        created_at: DateTime<Utc> = workspace.created_at,
        updated_at: DateTime<Utc> = workspace.updated_at,
        vcs_repo: Option<VcsRepo> = facts.vcs_repo,
        actions: WorkspaceActions = WorkspaceActions::of(workspace),
        permissions: WorkspacePermissions = WorkspacePermissions::of(facts.powers, facts.rule.is_on() && !facts.is_for_job),
    }

    WorkspaceOverwrites from (has_own_mode: bool, has_own_rule: bool) {
        approvals: bool = has_own_rule,
        execution_mode: bool = has_own_mode,
        agent_pool: bool = has_own_mode,
    }

    WorkspaceActions from (workspace: &super::Workspace) {
        is_destroyable: bool = workspace.allow_destroy,
    }

    VcsRepo from (workspace: &super::Workspace, remote: &Remote, webhook_url: Option<String>) {
        identifier: String = remote.identifier,
        display_identifier: String = remote.identifier,
        oauth_token_id: Option<String> = remote.connection.as_ref().map(|one| one.id.token().to_string()),
        service_provider: Option<Service> = remote.connection.as_ref().map(|one| one.service),
        repository_http_url: Option<String> = remote.page(),
        tags_regex: Option<String> = Some(workspace.tag_pattern.clone()).filter(|pattern| !pattern.is_empty()),
        /// Those to which the configuration gives no value. Null until a commit has been seen.
        needed_variables: Option<BTreeSet<String>> = workspace.needed_variables.as_deref().cloned(),
        branch: String = workspace.branch,
        ingress_submodules: bool = workspace.submodules,
        username: String = remote.username,
        ssh_host_keys: String = remote.host_keys.join("\n"),
        has_credential: bool = remote.has_credential,
        /// A POST here polls the repository now.
        webhook_url: Option<String> = webhook_url,
        last_commit: Option<String> = workspace.last_commit,
        last_error: Option<String> = remote.problem_in(workspace).cloned(),
    }

    WorkspacePermissions from (powers: Powers, is_protected: bool) {
        can_update: bool = powers.may::<UpdateWorkspace>(),
        can_manage_tags: bool = powers.may::<UpdateWorkspace>(),
        can_manage_run_tasks: bool = powers.may::<AttachTask>(),
        can_destroy: bool = powers.may::<DeleteWorkspace>(),
        can_force_delete: bool = powers.may::<DeleteWorkspace>() && powers.may::<ForceDeleteWorkspace>(),
        can_queue_run: bool = powers.may::<StartRun>(),
        can_queue_apply: bool = powers.may::<ConfirmRun>(),
        can_queue_destroy: bool = powers.may::<ConfirmRun>(),
        can_lock: bool = powers.may::<LockWorkspace>(),
        can_unlock: bool = powers.may::<UnlockWorkspace>(),
        can_force_unlock: bool = powers.may::<ForceUnlockWorkspace>(),
        can_read_settings: bool = powers.may::<ReadWorkspace>(),
        can_read_variable: bool = powers.may::<ListVariables>(),
        can_update_variable: bool = powers.may::<WriteVariables>(),
        can_read_state_versions: bool = powers.may::<ListStates>(),
        can_create_state_versions: bool = powers.may::<WriteState>() && (!is_protected || powers.may::<UpdateWorkspace>()),
    }
}

pub async fn one<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    workspace: &super::Workspace,
) -> Result<Document<Workspace>> {
    all(app, permit, request, std::slice::from_ref(workspace), &Includes::default()).await?.one()
}

pub async fn all<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    workspaces: &[super::Workspace],
    includes: &Includes,
) -> Result<Presented<Workspace>> {
    let (organization, territory) = (permit.organization(), permit.powers_in(app, workspaces).await?);
    let with_outputs = territory.allowing::<ListOutputs>(workspaces).filter(|_| includes.has("outputs"));
    let (projects, tags, remotes, variables, outputs, mut included) = tokio::try_join!(
        projects::by_ids(app, permit, workspaces.iter().map(|workspace| workspace.project_id)),
        Tags::of_workspaces(app, permit, workspaces),
        repositories::of(app, permit, workspaces),
        variables::ids_in(app, &territory, workspaces),
        states::output::of_states(app, with_outputs.filter_map(|workspace| workspace.state_id)),
        related(app, permit, &territory, request, workspaces, includes),
    )?;
    if includes.has("project") {
        projects::api::include(app, permit, projects.values(), &mut included).await?;
    }
    included.add(outputs.iter().map(states::present::workspace_output));
    let mut resources = Vec::new();
    for workspace in workspaces {
        let (powers, project) =
            (territory.in_workspace(workspace), projects.get(&workspace.project_id).ok_or(Error::NotFound)?);
        let webhook =
            powers.may::<UpdateWorkspace>().then(|| app.base_url(request) + &repositories::webhook_path(workspace));
        let facts = Facts {
            powers,
            is_for_job: permit.actor().job().is_some(),
            execution: workspace.execution_in(project, organization),
            rule: workspace.rule_in(project).clone(),
            tag_names: tags
                .on_workspace(workspace.id)
                .filter(|tag| tag.value.is_empty())
                .map(|tag| tag.key.clone())
                .collect(),
            vcs_repo: workspace
                .repository_id
                .and_then(|id| remotes.get(&id))
                .map(|remote| VcsRepo::of(workspace, remote, webhook)),
        };
        let own_variables = variables.iter().filter(|(owner, _)| *owner == workspace.id).map(|(_, id)| id);
        let mut resource = linked(workspace, &organization.name, facts).with_many("vars", "vars", own_variables);
        if includes.has("outputs") {
            let own = outputs.iter().filter(|output| Some(output.state) == workspace.state_id);
            resource = resource.with_many("outputs", "workspace-outputs", own.map(|output| output.id));
        }
        if includes.has("effective_tag_bindings") {
            resource = tags::api::with_effective(resource, tags.effective(workspace), true, &mut included);
        }
        resources.push(resource);
    }
    Ok(Presented { resources, included })
}

fn linked(workspace: &super::Workspace, organization: &str, facts: Facts) -> Resource<Workspace> {
    let pool = facts.execution.pool();
    let resource = Resource::new(workspace.id, Workspace::of(workspace, facts))
        .with("organization", "organizations", organization)
        .with("project", "projects", workspace.project_id)
        .maybe_with("agent-pool", "agent-pools", pool)
        .maybe_with("ssh-key", "ssh-keys", workspace.ssh_key_id)
        .maybe_with("current-run", "runs", workspace.current_run_id())
        .maybe_with("current-state-version", "state-versions", workspace.state_id)
        .maybe_with("current-configuration-version", "configuration-versions", workspace.configuration_id)
        .linked("self", format!("{BASE_PATH}/organizations/{organization}/workspaces/{}", workspace.name))
        .linked("self-html", format!("/app/{organization}/workspaces/{}", workspace.name));
    match (workspace.locked_by_user_id, workspace.locked_by_run_id) {
        (Some(user), _) => resource.with("locked-by", "users", user),
        (None, Some(run)) => resource.with("locked-by", "runs", run),
        (None, None) => resource,
    }
}

/// What is included only for those who may read it.
async fn related<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    territory: &Territory,
    request: &HttpRequest,
    workspaces: &[super::Workspace],
    includes: &Includes,
) -> Result<Included> {
    let (mut included, links, each) = (Included::default(), permit.actor().links(app, request), || workspaces.iter());
    included.add(
        includes
            .has("organization")
            .then(|| organizations::api::present(permit.organization(), permit.powers_everywhere())),
    );
    if includes.has("locked_by") {
        included.add(accounts::api::users(app, each().filter_map(|one| one.locked_by_user_id)).await?);
    }
    if includes.has("current_state_version") {
        let versions =
            states::by_ids(app, territory.allowing::<ReadState>(workspaces).filter_map(|one| one.state_id)).await?;
        included.add(versions.iter().map(|version| states::present::version(&links, version)));
    }
    if includes.has("current_configuration_version") && permit.may::<ReadConfiguration>() {
        let (ids, within) =
            (each().filter_map(|one| one.configuration_id), includes.within("current_configuration_version"));
        configurations::api::include(&configurations::by_ids(app, ids).await?, &within, &mut included);
    }
    if includes.has("current_run") || includes.has("locked_by") {
        let current: Vec<_> = runs::current_in(app, permit, workspaces).await?.into_values().collect();
        runs::present::include(app, permit, request, current, &includes.within("current_run"), &mut included).await?;
    }
    Ok(included)
}
