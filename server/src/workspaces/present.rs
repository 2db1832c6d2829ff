//! A workspace as the API shows it.

use std::collections::HashMap;

use actix_web::HttpRequest;
use serde_json::{Value, json};
use terrace_model::id::RepositoryId;

use super::Workspace;
use crate::access::actions::*;
use crate::access::{InOrganization, Permit};
use crate::jsonapi::{Includes, Resource};
use crate::repositories::{self, Remote};
use crate::{App, Result, organizations, runs, states};

pub const INCLUDES: &[&str] = &["organization", "current_run", "outputs"];

pub struct Presenter<'a, A: InOrganization> {
    permit: &'a Permit<A>,
    base_url: String,
    remotes: HashMap<RepositoryId, Remote>,
}

pub async fn one<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    request: &HttpRequest,
    workspace: &Workspace,
) -> Result<Resource> {
    Ok(Presenter::load(app, permit, request, std::slice::from_ref(workspace)).await?.workspace(workspace))
}

pub async fn included<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    workspaces: &[Workspace],
    includes: &Includes,
) -> Result<Vec<Resource>> {
    let mut included = Vec::new();
    if includes.has("organization") {
        included.push(organizations::api::present(permit.organization(), permit.may::<CreateWorkspace>()));
    }
    if includes.has("current_run") {
        let current = runs::current_in(app, permit, workspaces).await?;
        included.extend(current.values().map(|run| runs::present::run(app, permit, run, None)));
    }
    if includes.has("outputs") && permit.may::<ListOutputs>() {
        let outputs = states::output::of_states(app, workspaces.iter().filter_map(|one| one.state_id)).await?;
        included.extend(outputs.iter().map(states::present::workspace_output));
    }
    Ok(included)
}

impl<'a, A: InOrganization> Presenter<'a, A> {
    pub async fn load(
        app: &App,
        permit: &'a Permit<A>,
        request: &HttpRequest,
        workspaces: &[Workspace],
    ) -> Result<Self> {
        Ok(Self { permit, base_url: app.base_url(request), remotes: repositories::of(app, permit, workspaces).await? })
    }

    pub fn workspace(&self, workspace: &Workspace) -> Resource {
        // The engine refuses to write state if the workspace names another version than its own.
        let version = if self.permit.actor().job().is_some() { "latest" } else { &workspace.engine_version };
        let attributes = json!({
            "name": workspace.name,
            "description": workspace.description,
            "engine": workspace.engine,
            "terraform-version": version,
            "working-directory": workspace.working_directory,
            "auto-apply": workspace.auto_apply,
            "queue-all-runs": workspace.queue_all_runs,
            "execution-mode": "remote",
            "operations": true,
            "allow-destroy-plan": true,
            "speculative-enabled": true,
            "locked": workspace.is_locked(),
            "locked-reason": workspace.lock_reason,
            "held": workspace.held,
            "resource-count": workspace.resource_count,
            "created-at": workspace.created_at,
            "updated-at": workspace.updated_at,
            "vcs-repo": self.vcs_repo(workspace),
            "actions": {"is-destroyable": true},
            "permissions": self.permissions(),
        });
        let resource = Resource::new("workspaces", workspace.id, attributes)
            .with("organization", "organizations", &self.permit.organization().name)
            .with("project", "projects", workspace.project_id)
            .maybe_with("current-run", "runs", workspace.current_run_id())
            .maybe_with("current-state-version", "state-versions", workspace.state_id)
            .maybe_with("current-configuration-version", "configuration-versions", workspace.configuration_id)
            .addressable();
        match (workspace.locked_by_user_id, workspace.locked_by_run_id) {
            (Some(user), _) => resource.with("locked-by", "users", user),
            (None, Some(run)) => resource.with("locked-by", "runs", run),
            (None, None) => resource,
        }
    }

    fn vcs_repo(&self, workspace: &Workspace) -> Option<Value> {
        let remote = self.remotes.get(&workspace.repository_id?)?;
        let webhook = format!("{}{}", self.base_url, repositories::webhook_path(workspace));
        Some(json!({
            "identifier": remote.url,
            "display-identifier": remote.url,
            "branch": workspace.branch,
            "ingress-submodules": workspace.submodules,
            "username": remote.username,
            "ssh-host-keys": remote.host_keys.join("\n"),
            "has-credential": remote.has_credential,
            "webhook-url": self.permit.may::<UpdateWorkspace>().then_some(webhook),
            "last-commit": workspace.last_commit,
            "last-error": workspace.checkout_error,
        }))
    }

    fn permissions(&self) -> Value {
        let permit = self.permit;
        json!({
            "can-update": permit.may::<UpdateWorkspace>(),
            "can-destroy": permit.may::<DeleteWorkspace>(),
            "can-force-delete": permit.may::<DeleteWorkspace>(),
            "can-queue-run": permit.may::<StartRun>(),
            "can-queue-apply": permit.may::<ConfirmRun>(),
            "can-queue-destroy": permit.may::<ConfirmRun>(),
            "can-lock": permit.may::<LockWorkspace>(),
            "can-unlock": permit.may::<UnlockWorkspace>(),
            "can-force-unlock": permit.may::<ForceUnlockWorkspace>(),
            "can-read-settings": permit.may::<ReadWorkspace>(),
            "can-read-variable": permit.may::<ListVariables>(),
            "can-update-variable": permit.may::<UpdateVariable>(),
            "can-read-state-versions": permit.may::<ListStates>(),
            "can-create-state-versions": permit.may::<WriteState>(),
        })
    }
}
