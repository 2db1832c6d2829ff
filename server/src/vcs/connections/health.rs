//! Whether a connection works, and what is wrong if it does not.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder};
use serde_json::Value;
use terrace_model::forge::Service;

use super::grant::Grant;
use super::{Column, Connection, Entity, Method, github_app};
use crate::access::Permit;
use crate::access::actions::{InspectConnection, UpdateConnection};
use crate::repositories::{self, Repository};
use crate::vcs::client::{self, Client};
use crate::vcs::errands::{self, Errand};
use crate::vcs::trouble::{Kind, Outcome, Trouble};
use crate::{App, Error, Result, audit};

pub struct Followed {
    pub repository: Repository,
    /// What failed, and will be tried again.
    pub setbacks: Vec<Errand>,
}

pub async fn repositories(app: &App, permit: &Permit<InspectConnection>) -> Result<Vec<Followed>> {
    let own = repositories::through(permit.target()).order_by_asc(repositories::entity::Column::Name);
    let (all, setbacks) = (own.all(app.db.reader()).await?, errands::setbacks(app, permit.target()).await?);
    let followed = |repository: Repository| Followed {
        setbacks: setbacks.iter().filter(|errand| errand.repository_id == repository.id).cloned().collect(),
        repository,
    };
    Ok(all.into_iter().map(followed).collect())
}

/// Calls the service now. If that works, whatever had failed is tried again.
pub async fn test(app: &App, permit: Permit<UpdateConnection>) -> Result<()> {
    identify(app, Client::of(app, permit.target()).await?).await?;
    let tx = app.db.begin().await?;
    audit::record_event(
        &tx,
        permit.actor(),
        permit.organization_id(),
        "vcs_connection.test",
        permit.target(),
        serde_json::json!({}),
    )
    .await?;
    tx.commit().await
}

pub(super) async fn identify(app: &App, mut client: Client<'_>) -> Result<()> {
    client.connection.paused_until = None;
    if client.connection.method == Method::App {
        github_app::install(app, &mut client.connection).await?;
        client.get("/installation/repositories?per_page=1").await?;
    } else {
        client.connection.account = account(&client.connection, client.get("/user").await)?;
    }
    let tx = app.db.begin().await?;
    let Connection { id, account, installation, .. } = client.connection;
    let stored = tx.lock(Entity::find_by_id(id)).await?;
    tx.save(&Connection { account, installation, problem: None, paused_until: None, ..stored }).await?;
    tx.commit().await?;
    errands::retry_all(app, id).await
}

/// Tries a credential that is not stored yet.
pub(super) async fn probe(app: &App, connection: &mut Connection) -> Result<()> {
    let (field, outcome) = match (connection.method, &connection.sealed_grant) {
        (Method::Token, Some(sealed)) => {
            let token = app.keys.open_json::<Grant>(sealed)?.access;
            let user = client::call(&app.settings.outbound, connection, &token, "GET", "/user", &Value::Null).await;
            (
                "oauth-token-string",
                account(connection, user.map(|user| user.body)).map(|name| connection.account = name),
            )
        }
        (Method::App, _) => ("private-key", github_app::install(app, connection).await),
        _ => return Ok(()),
    };
    outcome.map_err(|trouble| Error::invalid(if trouble.kind == Kind::Revoked { field } else { "" }, trouble.message))
}

fn account(connection: &Connection, user: Outcome<Value>) -> Outcome<String> {
    match user.map(|user| connection.service.forge().account(&user)) {
        Ok(name) if name.is_empty() => Err(client::unexpected(connection, "/user")),
        // The token of a Bitbucket repository or workspace is no user's.
        Err(refusal) if refusal.kind == Kind::Forbidden && connection.service == Service::BitbucketHosted => {
            Ok(String::new())
        }
        other => other,
    }
}

/// Remembers what a call showed of the connection as a whole.
pub(in crate::vcs) async fn note(app: &App, connection: &Connection, trouble: Option<&Trouble>) -> Result<()> {
    let (column, value, still) = match trouble {
        None if connection.problem.is_some() => (Column::Problem, Expr::cust("NULL"), Condition::all()),
        Some(Trouble { kind: Kind::Limited(until), .. }) => {
            (Column::PausedUntil, Expr::value(*until), Condition::all())
        }
        Some(Trouble { kind: Kind::Revoked, message }) if connection.problem.as_ref() != Some(message) => {
            // Not if the credential has just been replaced.
            let same = Column::GrantedAt.eq(connection.granted_at);
            (Column::Problem, Expr::value(message), Condition::any().add(same).add(Column::GrantedAt.is_null()))
        }
        _ => return Ok(()),
    };
    let tx = app.db.begin().await?;
    Entity::update_many()
        .col_expr(column, value)
        .filter(Column::Id.eq(connection.id))
        .filter(still)
        .exec(tx.db())
        .await?;
    tx.commit().await
}
