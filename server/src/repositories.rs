//! Git remotes. Workspaces with the same connection, or the same URL, credential and pool, share one and its checkouts.

use std::collections::HashMap;

pub use entity::Model as Repository;
use sea_orm::sea_query::SelectStatement;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use terrace_model::forge::{self, Forge};
use terrace_model::git::{Credential, RemoteUrl};
use terrace_model::id::{ConnectionId, OrganizationId, PoolId, RepositoryId};

use self::entity::{Column, Entity};
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Require, Tx, is, now};
use crate::platform::{Json, blobs};
use crate::vcs::connections::{self, Connection};
use crate::vcs::picker::Hosted;
use crate::workspaces::{self, Workspace};
use crate::{App, Result, jobs};

pub(crate) mod entity {
    use std::collections::BTreeMap;

    use sea_orm::entity::prelude::*;
    use terrace_model::id::{ConnectionId, OrganizationId, PoolId, RepositoryId};
    use terrace_model::triggers::TagMemory;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "repositories")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: RepositoryId,
        pub organization_id: OrganizationId,
        pub url: String,
        pub sealed_credential: Vec<u8>,
        /// Without one it is a plain remote, and has no id, name or webhook at a service.
        pub connection_id: Option<ConnectionId>,
        /// The agents that check a plain remote out: those that run its workspaces.
        pub pool_id: Option<PoolId>,
        pub external_id: String,
        pub name: String,
        pub default_branch: String,
        pub hook_id: Option<String>,
        pub hook_problem: Option<String>,
        /// By pattern.
        pub tags: crate::platform::Json<BTreeMap<String, TagMemory>>,
        pub polled_at: DateTimeUtc,
        pub surveyed_at: DateTimeUtc,
        /// When a webhook last came.
        pub heard_at: Option<DateTimeUtc>,
        pub created_at: DateTimeUtc,
    }

    crate::plain_entity!();
}

impl Repository {
    fn new(app: &App, organization_id: OrganizationId, url: String, credential: &Credential) -> Result<Self> {
        Ok(Self {
            id: RepositoryId::generate(),
            organization_id,
            url,
            sealed_credential: app.keys.seal_json(credential)?,
            connection_id: None,
            pool_id: None,
            external_id: String::new(),
            name: String::new(),
            default_branch: String::new(),
            hook_id: None,
            hook_problem: None,
            tags: Json(Default::default()),
            polled_at: now(),
            surveyed_at: now(),
            heard_at: None,
            created_at: now(),
        })
    }

    pub(crate) fn at_service(&self) -> forge::Repository {
        forge::Repository {
            id: self.external_id.clone(),
            name: self.name.clone(),
            default_branch: self.default_branch.clone(),
        }
    }

    /// In its service's API.
    pub(crate) fn path(&self, forge: &dyn Forge) -> String {
        forge.within(&self.at_service())
    }

    pub(crate) fn branch_of<'a>(&'a self, workspace: &'a Workspace) -> &'a str {
        if workspace.branch.is_empty() { &self.default_branch } else { &workspace.branch }
    }
}

/// What may be shown of a repository.
pub struct Remote {
    /// Its name at its service, or else its URL.
    pub identifier: String,
    pub connection: Option<Connection>,
    pub hook_problem: Option<String>,
    pub username: String,
    pub host_keys: Vec<String>,
    pub has_credential: bool,
}

impl Remote {
    /// What is wrong with the connection explains whatever is wrong with the checkouts.
    pub fn problem_in<'a>(&'a self, workspace: &'a Workspace) -> Option<&'a String> {
        self.connection.as_ref().and_then(|one| one.problem.as_ref()).or(workspace.checkout_error.as_ref())
    }

    pub fn page(&self) -> Option<String> {
        Some(self.connection.as_ref()?.page_of(&self.identifier))
    }
}

pub(crate) struct Opened {
    pub url: RemoteUrl,
    pub credential: Credential,
    pub connection: Option<ConnectionId>,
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
    by_ids(app, permit, workspaces.iter().filter_map(|workspace| workspace.repository_id)).await
}

pub(crate) async fn by_ids<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    ids: impl IntoIterator<Item = RepositoryId>,
) -> Result<HashMap<RepositoryId, Remote>> {
    let ids = Vec::from_iter(ids);
    if ids.is_empty() {
        return Ok(HashMap::new());
    }
    let own = Entity::find().filter(Column::OrganizationId.eq(permit.organization().id));
    let rows = own.filter(Column::Id.is_in(ids)).all(app.db.reader()).await?;
    let connections = match rows.iter().any(|row| row.connection_id.is_some()) {
        true => connections::within(permit.organization().id).all(app.db.reader()).await?,
        false => Vec::new(),
    };
    let describe = |row: Repository| {
        let credential = app.keys.open_json(&row.sealed_credential)?;
        let has_credential = credential != Credential::None;
        let (username, host_keys) = match credential {
            Credential::None => Default::default(),
            Credential::Token { username, .. } => (username, Vec::new()),
            Credential::SshKey { host_keys, .. } => (String::new(), host_keys),
        };
        let connection = connections.iter().find(|one| Some(one.id) == row.connection_id).cloned();
        let identifier = if connection.is_some() { row.name } else { row.url };
        Ok((
            row.id,
            Remote { identifier, connection, hook_problem: row.hook_problem, username, host_keys, has_credential },
        ))
    };
    rows.into_iter().map(describe).collect()
}

pub(crate) async fn open(app: &App, db: &impl ConnectionTrait, id: RepositoryId) -> Result<Opened> {
    let row = find(db, id).await?;
    Ok(Opened {
        url: RemoteUrl::parse(&row.url)?,
        credential: app.keys.open_json(&row.sealed_credential)?,
        connection: row.connection_id,
    })
}

pub(crate) async fn find_or_create(
    app: &App,
    tx: &Tx,
    organization_id: OrganizationId,
    pool_id: Option<PoolId>,
    url: &RemoteUrl,
    credential: &Credential,
) -> Result<RepositoryId> {
    let url = url.to_string();
    let same_url = Entity::find().filter(Column::OrganizationId.eq(organization_id)).filter(Column::Url.eq(&url));
    for row in tx.lock_all(same_url.filter(Column::ConnectionId.is_null()).filter(is(Column::PoolId, pool_id))).await? {
        if app.keys.open_json::<Credential>(&row.sealed_credential)? == *credential {
            return Ok(row.id);
        }
    }
    let new = Repository { pool_id, ..Repository::new(app, organization_id, url, credential)? };
    tx.insert(&new).await.map(|()| new.id)
}

/// The same plain remote, as another pool's agents see it. At a service, the connection decides who checks out.
pub(crate) async fn reached_from(app: &App, tx: &Tx, id: RepositoryId, pool: Option<PoolId>) -> Result<RepositoryId> {
    let row = find(tx.db(), id).await?;
    if row.connection_id.is_some() || row.pool_id == pool {
        return Ok(id);
    }
    let Opened { url, credential, .. } = open(app, tx.db(), id).await?;
    let heir = find_or_create(app, tx, row.organization_id, pool, &url, &credential).await?;
    inherit_tags(tx, heir, id).await.map(|()| heir)
}

/// Whose agents check it out. `None` for the shared workers.
pub(crate) async fn pool_of(db: &impl ConnectionTrait, repository: &Repository) -> Result<Option<PoolId>> {
    match repository.connection_id {
        Some(connection) => Ok(connections::find(db, connection).await?.pool_id),
        None => Ok(repository.pool_id),
    }
}

pub(crate) async fn find_or_create_hosted(
    app: &App,
    tx: &Tx,
    Hosted { connection, repository }: &Hosted,
) -> Result<RepositoryId> {
    let forge::Repository { id, name, default_branch } = repository.clone();
    let plain = Repository::new(app, connection.organization_id, connection.clone_url(&name), &Credential::None)?;
    tx.insert_if_new(&Repository {
        connection_id: Some(connection.id),
        external_id: id,
        name,
        default_branch,
        ..plain
    })
    .await?;
    Ok(tx.lock(through(connection.id).filter(Column::ExternalId.eq(&repository.id))).await?.id)
}

pub(crate) async fn find(db: &impl ConnectionTrait, id: RepositoryId) -> Result<Repository> {
    Entity::find_by_id(id).require(db).await
}

pub(crate) async fn lock(tx: &Tx, id: RepositoryId) -> Result<Repository> {
    tx.lock(Entity::find_by_id(id)).await
}

/// When a remote gets another credential, its old tags must not look new.
pub(crate) async fn inherit_tags(tx: &Tx, heir: RepositoryId, former: RepositoryId) -> Result<()> {
    let (heir, mut tags) = (lock(tx, heir).await?, find(tx.db(), former).await?.tags);
    tags.extend(heir.tags.0.clone());
    tx.save(&Repository { tags, ..heir }).await
}

pub(crate) fn through(connection: ConnectionId) -> Select<Entity> {
    Entity::find().filter(Column::ConnectionId.eq(connection))
}

pub(crate) fn ids_through(connection: ConnectionId) -> SelectStatement {
    through(connection).select_only().column(Column::Id).into_query()
}

/// In the order in which to lock them.
pub(crate) fn followers(id: RepositoryId) -> Select<workspaces::entity::Entity> {
    use workspaces::entity::{Column, Entity};
    Entity::find().filter(Column::RepositoryId.eq(id)).order_by_asc(Column::Id)
}

/// By a workspace, a policy set or a module.
pub(crate) async fn is_followed(db: &impl ConnectionTrait, id: RepositoryId) -> Result<bool> {
    Ok(followers(id).one(db).await?.is_some()
        || crate::policies::follow::sets_in(id).one(db).await?.is_some()
        || crate::registry::follow::modules_in(id).one(db).await?.is_some())
}

/// With their checkouts. The caller holds their rows.
pub(crate) async fn remove(tx: &Tx, ids: Vec<RepositoryId>) -> Result<()> {
    for checkout in tx.lock_all(jobs::Entity::find().filter(jobs::Column::RepositoryId.is_in(ids.clone()))).await? {
        checkout.remove(tx).await?;
        if let Some(lease) = checkout.lease_id {
            blobs::release(tx, lease).await?;
        }
    }
    Entity::delete_many().filter(Column::Id.is_in(ids)).exec(tx.db()).await?;
    Ok(())
}
