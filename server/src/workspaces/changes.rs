//! What a create or an update asks for. `None` keeps a setting as it is.

use terrace_model::engine::{Engine, ExecutionMode, Requirement};
use terrace_model::git::{self, Credential, RemoteUrl, Transport};
use terrace_model::id::{ProjectId, SshKeyId};
use terrace_model::secret::Secret;
use terrace_model::{approval, names};

use super::{Sharing, Workspace, sharing};
use crate::access::{InOrganization, Permit};
use crate::platform::Json;
use crate::platform::db::{Tx, now};
use crate::{App, Error, Result, approval_rules, jobs, repositories, ssh_keys, tags};

#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub description: Option<String>,
    pub engine: Option<Engine>,
    pub engine_version: Option<String>,
    pub working_directory: Option<String>,
    pub auto_apply: Option<bool>,
    pub queue_all_runs: Option<bool>,
    /// `Some(None)` follows the project.
    pub execution_mode: Option<Option<ExecutionMode>>,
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
    /// `Some(None)` disconnects the repository.
    pub remote: Option<Option<RemoteChanges>>,
}

/// An empty token removes the stored one.
#[derive(Default, PartialEq)]
pub struct RemoteChanges {
    pub url: Option<String>,
    pub branch: Option<String>,
    pub submodules: Option<bool>,
    pub username: Option<String>,
    pub token: Option<Secret>,
    pub ssh_private_key: Option<Secret>,
    pub ssh_host_keys: Option<String>,
}

impl Changes {
    /// The caller has checked that the actor may use the project.
    pub(super) async fn apply<A: InOrganization>(
        self,
        app: &App,
        tx: &Tx,
        permit: &Permit<A>,
        workspace: &mut Workspace,
    ) -> Result<()> {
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
        workspace.execution_mode = self.execution_mode.unwrap_or(workspace.execution_mode);
        workspace.allow_destroy = self.allow_destroy.unwrap_or(workspace.allow_destroy);
        workspace.structured_output = self.structured_output.unwrap_or(workspace.structured_output);
        workspace.sharing = self.sharing.unwrap_or(workspace.sharing);
        workspace.ssh_key_id = self.ssh_key.unwrap_or(workspace.ssh_key_id);
        workspace.engine = self.engine.unwrap_or(workspace.engine);
        workspace.auto_apply = self.auto_apply.unwrap_or(workspace.auto_apply);
        workspace.queue_all_runs = self.queue_all_runs.unwrap_or(workspace.queue_all_runs);
        match self.remote {
            Some(Some(remote)) if remote != RemoteChanges::default() => remote.apply(app, tx, workspace).await?,
            Some(None) => (workspace.repository_id, workspace.checkout_error) = (None, None),
            Some(Some(_)) | None => {}
        }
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

impl RemoteChanges {
    async fn apply(self, app: &App, tx: &Tx, workspace: &mut Workspace) -> Result<()> {
        let old = match workspace.repository_id {
            Some(id) => Some(repositories::open(app, tx.db(), id).await?),
            None => None,
        };
        let url = match (&self.url, &old) {
            (None, Some(old)) => old.url.clone(),
            (text, _) => RemoteUrl::parse(text.as_deref().unwrap_or_default())?,
        };
        if url.transport() == Transport::File && !app.settings.allow_local_repos {
            let message = "A repository on the server's own disk needs the server to run with --allow-local-repos.";
            return Err(Error::invalid("identifier", message));
        }
        let branch = self.branch.as_deref().map_or_else(|| Ok(workspace.branch.clone()), git::branch)?;
        if old.as_ref().is_none_or(|old| old.url != url) {
            workspace.baseline.clear();
        }
        if old.as_ref().is_none_or(|old| old.url != url) || branch != workspace.branch {
            (workspace.connected_at, workspace.last_commit, workspace.checkout_error) = (Some(now()), None, None);
        }
        (workspace.branch, workspace.submodules) = (branch, self.submodules.unwrap_or(workspace.submodules));

        // A stored credential never follows the URL to another server.
        let stored = old.filter(|old| old.url.same_server(url.url())).map(|old| old.credential).unwrap_or_default();
        let credential = self.credential(url.transport(), stored)?;
        let repository = repositories::find_or_create(app, tx, workspace.organization_id, &url, &credential).await?;
        workspace.repository_id = Some(repository);
        jobs::request_checkout(tx, repository).await?;
        Ok(())
    }

    fn credential(self, transport: Transport, stored: Credential) -> Result<Credential> {
        let is_blank = |secret: &Secret| names::trim(secret.expose()).is_empty();
        let is_given = |secret: &Option<Secret>| secret.as_ref().is_some_and(|secret| !is_blank(secret));
        if transport != Transport::Http && is_given(&self.token) {
            return Err(Error::invalid("token", "A token works only with an https:// repository URL."));
        }
        if transport != Transport::Ssh && is_given(&self.ssh_private_key) {
            return Err(Error::invalid("ssh-private-key", "An SSH key works only with an SSH repository URL."));
        }
        let (old_username, old_secret, old_host_keys) = match stored {
            Credential::None => Default::default(),
            Credential::Token { username, token } => (username, token, Vec::new()),
            Credential::SshKey { private_key, host_keys } => (String::new(), private_key, host_keys),
        };
        Ok(match transport {
            Transport::File => Credential::None,
            Transport::Http => match self.token.unwrap_or(old_secret) {
                token if is_blank(&token) => Credential::None,
                token => Credential::Token {
                    username: names::line("username", &self.username.unwrap_or(old_username), 255)?,
                    token: names::line("token", token.expose(), 4096)?.into(),
                },
            },
            Transport::Ssh => Credential::SshKey {
                private_key: git::private_key(self.ssh_private_key.unwrap_or(old_secret).expose())?,
                host_keys: self.ssh_host_keys.map_or(Ok(old_host_keys), |text| git::host_keys(&text))?,
            },
        })
    }
}
