//! Finding a repository through a connection.

use sea_orm::QueryFilter;
use serde_json::Value;
use terrace_model::{forge, names};

use super::client::Client;
use super::connections::{self, Connection, Method};
use super::trouble::Kind;
use crate::access::Permit;
use crate::access::actions::{CreateWorkspace, ReadConnection, UpdateConnection};
use crate::platform::db::named;
use crate::{App, Error, Result, repositories};

/// Proof that someone may see what a connection reaches: they manage it, or may create a workspace somewhere.
pub struct Picker {
    pub(super) connection: Connection,
}

pub(crate) struct Hosted {
    pub connection: Connection,
    pub repository: forge::Repository,
}

impl Picker {
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub async fn new(app: &App, permit: &Permit<ReadConnection>) -> Result<Self> {
        if !permit.may::<UpdateConnection>() && !permit.powers_in_projects(app).await?.anywhere::<CreateWorkspace>() {
            return Err(Error::Forbidden);
        }
        Ok(Self { connection: connections::read(app, permit).await? })
    }
}

/// By name.
pub async fn list(app: &App, picker: &Picker, search: &str) -> Result<Vec<forge::Repository>> {
    let (client, mut all) = (Client::of(app, picker.connection.id).await?, Vec::new());
    let owners = match client.forge.owners() {
        Some(path) => client.list(path).await?,
        None => vec![Value::Null],
    };
    for owner in owners {
        let path = match picker.connection.method {
            Method::App => "/installation/repositories".to_owned(),
            _ => client.forge.repositories(&owner),
        };
        all.extend(client.list(&path).await?.iter().map(|one| client.forge.repository(one)));
    }
    let search = names::trim(search).to_lowercase();
    all.retain(|repository| repository.name.to_lowercase().contains(&search));
    all.sort_by_cached_key(|repository| repository.name.to_lowercase());
    Ok(all)
}

/// Takes `owner/name`, or the repository's address. One that is in use is found without asking the service.
pub(crate) async fn look_up(app: &App, connection: Connection, identifier: &str) -> Result<Hosted> {
    let typed = names::line("identifier", identifier, 1000)?;
    let name = typed.strip_prefix(&connection.http_url).unwrap_or(&typed).trim_matches('/').trim_end_matches(".git");
    if !name.contains('/')
        || name.contains([':', '@', '?'])
        || name.split('/').any(|part| matches!(part, "" | "." | ".."))
    {
        return Err(Error::invalid(
            "identifier",
            format!("A repository at {} is named like owner/name.", connection.http_url),
        ));
    }
    let known = repositories::through(connection.id).filter(named(repositories::entity::Column::Name, name));
    if let Some(known) = known.one(app.db.reader()).await? {
        return Ok(Hosted { connection, repository: known.at_service() });
    }
    let client = Client::of(app, connection.id).await?;
    let repository = client.repository(&client.forge.by_name(name)).await.map_err(|trouble| match trouble.kind {
        Kind::Missing | Kind::Moved => Error::invalid(
            "identifier",
            format!("{} has no repository {name} that the connection can reach.", connection.name),
        ),
        _ => Error::invalid("identifier", trouble.message),
    })?;
    Ok(Hosted { connection, repository })
}
