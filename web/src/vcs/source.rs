//! The fields with which a workspace, a module or a policy set names its repository.

use serde::Deserialize;
use terrace_model::git::RemoteUrl;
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
    /// A checkbox. In a flattened form, every field is text.
    pub forget_token: Option<String>,
    #[serde(skip)]
    pub has_credential: bool,
}

impl From<&Remote> for Source {
    fn from(remote: &Remote) -> Self {
        Self {
            connection: remote.connection.as_ref().map(|connection| connection.id),
            repository: remote.identifier.clone(),
            username: remote.username.clone(),
            has_credential: remote.has_credential,
            host_keys: remote.host_keys.join("\n"),
            ..Self::default()
        }
    }
}

impl Source {
    pub fn picked(connection: Option<ConnectionId>, repository: String) -> Self {
        Self { connection, repository, ..Self::default() }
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

    /// `None` if it names no repository. An empty secret keeps the stored one.
    pub fn changes(&self) -> Option<RemoteChanges> {
        (!self.repository.trim().is_empty()).then(|| RemoteChanges {
            connection: Some(self.connection),
            identifier: Some(self.repository.clone()),
            username: Some(self.username.clone()),
            token: typed(&self.token).or(self.forget_token.is_some().then(Secret::default)),
            ssh_private_key: typed(&self.ssh_key),
            ssh_host_keys: Some(self.host_keys.clone()),
            ..RemoteChanges::default()
        })
    }
}

fn typed(secret: &Secret) -> Option<Secret> {
    Some(secret.clone()).filter(|secret| !secret.expose().trim().is_empty())
}
