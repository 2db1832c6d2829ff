//! What a policy is given besides the plan: `input.run`, as HCP Terraform has it.

use serde_json::{Map, Value, json};
use terrace_model::variable::Variable;
use terrace_model::wire::Artifact;

use super::evaluator::Subject;
use crate::access::Actor;
use crate::access::actions::ListVariables;
use crate::runs::Run;
use crate::runs::entity::artifact;
use crate::tags::Tags;
use crate::{App, Result, configurations, projects, repositories, variables};

/// `None` if the plan's JSON is not kept.
pub async fn subject(app: &App, run: &Run) -> Result<Option<Subject>> {
    let Some(plan) = artifact(run.id, Artifact::PlanJson).find(app.db.reader()).await? else { return Ok(None) };
    let permit = Actor::System.permit::<ListVariables>(app, run.workspace_id).await?;
    let (workspace, own) = (permit.workspace(), std::slice::from_ref(permit.workspace()));
    let (project, tags, remotes, mut configuration) = tokio::try_join!(
        projects::of_workspace(app, &permit),
        Tags::of_workspaces(app, &permit, own),
        repositories::of(app, &permit, own),
        configurations::by_ids(app, [run.configuration_id]),
    )?;
    let given = variables::effective::of_run(app, run, workspace).await?;
    let described =
        given.iter().map(|one| (one.key.clone(), json!({"category": one.category, "sensitive": one.sensitive})));
    let vcs_repo = remotes.values().next().map(|remote| {
        json!({
            "identifier": remote.identifier,
            "display_identifier": remote.identifier,
            "branch": workspace.branch,
            "ingress_submodules": workspace.submodules,
        })
    });
    let bindings = tags
        .effective(workspace)
        .map(|tag| json!({"key": tag.key, "value": tag.value, "inherited": tag.project_id.is_some()}));
    let input = json!({
        "id": run.id,
        "created_at": run.created_at,
        "created_by": run.starter_name,
        "message": run.message,
        "commit_sha": configuration.pop().and_then(|one| one.git).map(|commit| commit.0.sha),
        "is_destroy": run.options.destroy,
        "refresh": !run.options.skip_refresh,
        "refresh_only": run.options.refresh_only,
        "replace_addrs": unless_empty(&run.options.replacements),
        "target_addrs": unless_empty(&run.options.targets),
        "speculative": run.plan_only,
        "variables": Map::from_iter(described),
        "organization": {"name": permit.organization().name},
        "project": {"id": project.id, "name": project.name},
        "workspace": {
            "id": workspace.id,
            "name": workspace.name,
            "created_at": workspace.created_at,
            "description": workspace.description,
            "execution_mode": workspace.execution_in(&project, permit.organization()).mode(),
            "auto_apply": workspace.auto_apply,
            "tags": Vec::from_iter(tags.effective(workspace).filter(|tag| tag.value.is_empty()).map(|tag| &tag.key)),
            "tag_bindings": Vec::from_iter(bindings),
            "working_directory": workspace.working_directory,
            "vcs_repo": vcs_repo,
        },
    });
    Ok(Some(Subject { plan, run: input, secrets: given.iter().flat_map(Variable::secrets).collect() }))
}

fn unless_empty(addresses: &[String]) -> Value {
    if addresses.is_empty() { Value::Null } else { json!(addresses) }
}
