//! The fields with which a module or a policy set names its repository.

use serde::Deserialize;
use terrace_model::id::ConnectionId;
use terrace_model::secret::Secret;
use terrace_server::repositories::Remote;
use terrace_server::workspaces::RemoteChanges;

use crate::request::or_none;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Source {
    #[serde(deserialize_with = "or_none")]
    pub connection: Option<ConnectionId>,
    pub repository: String,
    pub username: String,
    pub host_keys: String,
    token: Secret,
    ssh_key: Secret,
}

impl From<Remote> for Source {
    fn from(remote: Remote) -> Self {
        Self {
            connection: remote.connection.map(|connection| connection.id),
            repository: remote.identifier,
            username: remote.username,
            host_keys: remote.host_keys.join("\n"),
            ..Self::default()
        }
    }
}

impl Source {
    /// `None` if it names no repository. An empty secret keeps the stored one.
    pub fn changes(&self) -> Option<RemoteChanges> {
        let typed = |secret: &Secret| Some(secret.clone()).filter(|secret| !secret.expose().trim().is_empty());
        (!self.repository.trim().is_empty()).then(|| RemoteChanges {
            connection: Some(self.connection),
            identifier: Some(self.repository.clone()),
            username: Some(self.username.clone()),
            token: typed(&self.token),
            ssh_private_key: typed(&self.ssh_key),
            ssh_host_keys: Some(self.host_keys.clone()),
            ..RemoteChanges::default()
        })
    }
}
