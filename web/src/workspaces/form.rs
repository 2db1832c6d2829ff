//! The fields of a workspace, for creating one and for changing it.

use serde::Deserialize;
use terrace_model::engine::Engine;
use terrace_model::git::RemoteUrl;
use terrace_model::secret::Secret;
use terrace_server::repositories::Remote;
use terrace_server::workspaces::{Changes, RemoteChanges, Workspace};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    pub name: String,
    pub description: String,
    pub engine: Engine,
    pub version: String,
    pub working_directory: String,
    pub auto_apply: bool,
    pub repository: String,
    pub branch: String,
    pub submodules: bool,
    pub plan_now: bool,
    pub username: String,
    pub token: Secret,
    pub ssh_key: Secret,
    pub host_keys: String,
    pub forget_token: bool,
}

impl Fields {
    pub fn of(workspace: &Workspace, remote: Option<&Remote>) -> Self {
        Self {
            name: workspace.name.clone(),
            description: workspace.description.clone(),
            engine: workspace.engine,
            version: workspace.engine_version.clone(),
            working_directory: workspace.working_directory.clone(),
            auto_apply: workspace.auto_apply,
            repository: remote.map(|remote| remote.url.clone()).unwrap_or_default(),
            branch: workspace.branch.clone(),
            submodules: workspace.submodules,
            plan_now: workspace.queue_all_runs,
            username: remote.map(|remote| remote.username.clone()).unwrap_or_default(),
            host_keys: remote.map(|remote| remote.host_keys.join("\n")).unwrap_or_default(),
            ..Self::default()
        }
    }

    /// A secret is never sent back to the browser, so a refused form comes back without it.
    pub fn had_secret(&self) -> bool {
        typed(&self.token).or(typed(&self.ssh_key)).is_some()
    }

    /// A URL that is refused may hold a password, so only its part after the `@` comes back.
    pub fn shown_repository(&self) -> String {
        let typed = self.repository.split('?').next().unwrap_or_default();
        match typed.split_once("://").zip(typed.rsplit_once('@')) {
            Some(((scheme, _), (_, place))) if RemoteUrl::parse(typed).is_err() => format!("{scheme}://{place}"),
            _ => typed.to_owned(),
        }
    }

    pub fn changes(&self) -> Changes {
        let remote = RemoteChanges {
            url: Some(self.repository.clone()),
            branch: Some(self.branch.clone()),
            submodules: Some(self.submodules),
            username: Some(self.username.clone()),
            token: typed(&self.token).or(self.forget_token.then(Secret::default)),
            ssh_private_key: typed(&self.ssh_key),
            ssh_host_keys: Some(self.host_keys.clone()),
        };
        Changes {
            name: Some(self.name.clone()),
            description: Some(self.description.clone()),
            engine: Some(self.engine),
            engine_version: Some(self.version.clone()),
            working_directory: Some(self.working_directory.clone()),
            auto_apply: Some(self.auto_apply),
            queue_all_runs: Some(self.plan_now),
            remote: Some((!self.repository.trim().is_empty()).then_some(remote)),
        }
    }
}

/// An empty field keeps the stored secret.
fn typed(secret: &Secret) -> Option<Secret> {
    Some(secret.clone()).filter(|secret| !secret.expose().trim().is_empty())
}
