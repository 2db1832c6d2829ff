//! Git remotes. Workspaces with the same organization, URL and credential share one, and so share its checkouts.

use std::collections::HashMap;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use terrace_model::git::{Credential, RemoteUrl};
use terrace_model::id::{OrganizationId, RepositoryId};

use self::entity::{Column, Entity, Model};
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Require, Tx, now};
use crate::workspaces::Workspace;
use crate::{App, Result};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{OrganizationId, RepositoryId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "repositories")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: RepositoryId,
        pub organization_id: OrganizationId,
        pub url: String,
        pub sealed_credential: Vec<u8>,
        pub polled_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

/// What may be shown of a repository.
pub struct Remote {
    pub url: String,
    pub username: String,
    pub host_keys: Vec<String>,
    pub has_credential: bool,
}

pub(crate) struct Opened {
    pub url: RemoteUrl,
    pub credential: Credential,
}

pub fn webhook_path(workspace: &Workspace) -> String {
    format!("/webhooks/git/{}", workspace.webhook_id)
}

/// The remotes of workspaces that the permit led to.
pub async fn of<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    workspaces: &[Workspace],
) -> Result<HashMap<RepositoryId, Remote>> {
    let ids: Vec<_> = workspaces.iter().filter_map(|workspace| workspace.repository_id).collect();
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let own = Entity::find().filter(Column::OrganizationId.eq(permit.organization().id));
    let describe = |row: Model| {
        let credential = app.keys.open_json(&row.sealed_credential)?;
        let has_credential = credential != Credential::None;
        let (username, host_keys) = match credential {
            Credential::None => Default::default(),
            Credential::Token { username, .. } => (username, Vec::new()),
            Credential::SshKey { host_keys, .. } => (String::new(), host_keys),
        };
        Ok((row.id, Remote { url: row.url, username, host_keys, has_credential }))
    };
    own.filter(Column::Id.is_in(ids)).all(app.db.reader()).await?.into_iter().map(describe).collect()
}

pub(crate) async fn open(app: &App, db: &impl ConnectionTrait, id: RepositoryId) -> Result<Opened> {
    let row = Entity::find_by_id(id).require(db).await?;
    Ok(Opened { url: RemoteUrl::parse(&row.url)?, credential: app.keys.open_json(&row.sealed_credential)? })
}

pub(crate) async fn find_or_create(
    app: &App,
    tx: &Tx,
    organization_id: OrganizationId,
    url: &RemoteUrl,
    credential: &Credential,
) -> Result<RepositoryId> {
    let (id, url) = (RepositoryId::generate(), url.to_string());
    let same_url = Entity::find().filter(Column::OrganizationId.eq(organization_id)).filter(Column::Url.eq(&url));
    for row in tx.lock_all(same_url).await? {
        if app.keys.open_json::<Credential>(&row.sealed_credential)? == *credential {
            return Ok(row.id);
        }
    }
    let sealed_credential = app.keys.seal_json(credential)?;
    tx.insert(&Model { id, organization_id, url, sealed_credential, polled_at: now() }).await?;
    Ok(id)
}

pub(crate) async fn lock(tx: &Tx, id: RepositoryId) -> Result<Model> {
    tx.lock(Entity::find_by_id(id)).await
}
