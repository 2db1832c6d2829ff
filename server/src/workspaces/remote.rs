//! Connecting a workspace to a repository.

use sea_orm::{ColumnTrait, QueryFilter};
use terrace_model::git::{self, Credential, RemoteUrl, Transport};
use terrace_model::id::{ConnectionId, OrganizationId, RepositoryId};
use terrace_model::secret::Secret;
use terrace_model::{names, triggers};

use super::Workspace;
use crate::platform::db::{Tx, now};
use crate::repositories::{self, Opened};
use crate::vcs::picker::{self, Hosted};
use crate::vcs::{connections, errands};
use crate::{App, Error, Result, jobs};

/// An empty token removes the stored one.
#[derive(Default, PartialEq)]
pub struct RemoteChanges {
    /// `Some(None)` makes it a plain remote.
    pub connection: Option<Option<ConnectionId>>,
    /// With a connection its name there, and otherwise a URL.
    pub identifier: Option<String>,
    pub branch: Option<String>,
    pub tag_pattern: Option<String>,
    pub submodules: Option<bool>,
    pub username: Option<String>,
    pub token: Option<Secret>,
    pub ssh_private_key: Option<Secret>,
    pub ssh_host_keys: Option<String>,
}

impl RemoteChanges {
    /// The repository at its service, if it has one. This may call the service, so it comes before the transaction.
    pub(crate) async fn locate(
        &self,
        app: &App,
        organization: OrganizationId,
        was_at: Option<RepositoryId>,
    ) -> Result<Option<Hosted>> {
        let (db, typed) = (app.db.reader(), self.identifier.as_deref().map(names::trim));
        let old = match was_at {
            Some(id) => Some(repositories::find(db, id).await?),
            None => None,
        };
        let is_url = typed.is_some_and(|typed| RemoteUrl::parse(typed).is_ok());
        let Some(id) = self.connection.unwrap_or(old.as_ref().and_then(|old| old.connection_id).filter(|_| !is_url))
        else {
            return Ok(None);
        };
        let own = connections::within(organization).filter(connections::entity::Column::Id.eq(id));
        let connection = own.one(db).await?.ok_or_else(|| Error::unknown("oauth-token-id", id.token()))?;
        let stored = old.map(|old| if old.connection_id.is_some() { old.name } else { old.url }).unwrap_or_default();
        picker::look_up(app, connection, typed.unwrap_or(&stored)).await.map(Some)
    }

    pub(super) async fn apply(
        self,
        app: &App,
        tx: &Tx,
        workspace: &mut Workspace,
        hosted: Option<Hosted>,
    ) -> Result<()> {
        let (before, old) = match workspace.repository_id {
            Some(id) => (workspace.source(), Some(repositories::open(app, tx.db(), id).await?)),
            None => (workspace.source(), None),
        };
        workspace.branch = self.branch.as_deref().map_or(Ok(before.branch.clone()), git::branch)?;
        workspace.tag_pattern = triggers::tag_pattern(self.tag_pattern.as_ref().unwrap_or(&before.tags))?.to_string();
        workspace.submodules = self.submodules.unwrap_or(before.submodules);
        let (old_url, was_at) = (old.as_ref().map(|old| old.url.to_string()), workspace.repository_id);
        let id = match &hosted {
            Some(hosted) => repositories::find_or_create_hosted(app, tx, hosted).await?,
            None => {
                let (url, credential) = self.plain(app, old)?;
                let pool = super::placement::pool(tx, workspace).await?;
                repositories::find_or_create(app, tx, workspace.organization_id, pool, &url, &credential).await?
            }
        };
        let has_moved = old_url != Some(repositories::find(tx.db(), id).await?.url);
        if has_moved {
            workspace.baseline.clear();
        } else if let Some(former) = was_at.filter(|former| *former != id) {
            repositories::inherit_tags(tx, id, former).await?;
        }
        if has_moved || (&before.branch, &before.tags) != (&workspace.branch, &workspace.tag_pattern) {
            (workspace.connected_at, workspace.last_commit, workspace.checkout_error) = (Some(now()), None, None);
        }
        workspace.repository_id = Some(id);
        jobs::request_checkout(tx, id).await?;
        if hosted.is_some() && was_at != Some(id) && repositories::followers(id).one(tx.db()).await?.is_none() {
            errands::request(tx, id, errands::Kind::Survey, 0).await?;
        }
        Ok(())
    }

    /// For a follower that is no workspace, and so has no pool.
    pub(crate) async fn repository(
        self,
        app: &App,
        tx: &Tx,
        organization: OrganizationId,
        was_at: Option<RepositoryId>,
        hosted: Option<Hosted>,
    ) -> Result<RepositoryId> {
        if let Some(hosted) = hosted {
            let id = repositories::find_or_create_hosted(app, tx, &hosted).await?;
            return errands::request(tx, id, errands::Kind::Survey, 0).await.map(|_| id);
        }
        let old = match was_at {
            Some(id) => Some(repositories::open(app, tx.db(), id).await?),
            None => None,
        };
        let (url, credential) = self.plain(app, old)?;
        repositories::find_or_create(app, tx, organization, None, &url, &credential).await
    }

    fn plain(self, app: &App, old: Option<Opened>) -> Result<(RemoteUrl, Credential)> {
        let url = match (&self.identifier, &old) {
            (None, Some(old)) => old.url.clone(),
            (text, _) => RemoteUrl::parse(text.as_deref().unwrap_or_default())?,
        };
        if url.transport() == Transport::File && !app.settings.allow_local_repos {
            let message = "A repository on the server's own disk needs the server to run with --allow-local-repos.";
            return Err(Error::invalid("identifier", message));
        }
        // A stored credential never follows the URL to another server.
        let stored = old.filter(|old| old.url.same_server(url.url())).map(|old| old.credential).unwrap_or_default();
        self.credential(url.transport(), stored).map(|credential| (url, credential))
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
