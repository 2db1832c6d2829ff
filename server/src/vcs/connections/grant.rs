//! A connection's token. A refresh token works once, so one server at a time renews it, under a lease in its row.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::EntityTrait;
use serde::{Deserialize, Serialize};
use terrace_model::git::Credential;
use terrace_model::id::ConnectionId;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::{self, Secret};

use super::{Connection, Entity, Method, github_app, health, oauth};
use crate::platform::db::{Db, now};
use crate::platform::keys::Keys;
use crate::vcs::trouble::{Kind, Outcome, Trouble};
use crate::{App, Error};

/// Longer than a request can take.
const LEASE: Duration = Duration::from_secs(30);
const MARGIN: Duration = Duration::from_secs(600);

#[derive(Default, Serialize, Deserialize)]
pub struct Grant {
    #[serde(serialize_with = "secret::expose")]
    pub access: Secret,
    /// Empty if there is none.
    #[serde(serialize_with = "secret::expose")]
    pub refresh: Secret,
    /// The callback with which it was asked for. GitLab wants it at each refresh.
    pub redirect: String,
    renew_at: Option<DateTime<Utc>>,
    expires_at: Option<DateTime<Utc>>,
}

impl Grant {
    pub fn lasting(access: Secret) -> Self {
        Self { access, ..Self::default() }
    }

    pub fn expiring_in(self, life: Option<Duration>) -> Self {
        let life = life.map(|life| life.min(Duration::from_secs(1 << 30)));
        Self {
            renew_at: life.map(|life| now() + life - MARGIN.min(life / 2)),
            expires_at: life.map(|life| now() + life),
            ..self
        }
    }

    fn of(keys: &Keys, connection: &Connection) -> anyhow::Result<Option<Self>> {
        connection.sealed_grant.as_ref().map(|sealed| keys.open_json(sealed)).transpose()
    }

    fn lasts(&self, until: Option<DateTime<Utc>>, refused: Option<&Secret>) -> bool {
        until.is_none_or(|until| now() < until) && refused != Some(&self.access)
    }
}

/// One that is not the token that the service has just `refused`.
pub async fn token(app: &App, id: ConnectionId, refused: Option<&Secret>) -> Outcome<Secret> {
    loop {
        let seen = super::find(app.db.reader(), id).await?;
        let grant = Grant::of(&app.keys, &seen)?;
        if let Some(grant) = grant.as_ref().filter(|grant| grant.lasts(grant.renew_at, refused)) {
            return Ok(grant.access.clone());
        }
        let renewal = Renewal { db: app.db.clone(), keys: app.keys.clone(), rule: app.settings.outbound.clone(), seen };
        // In a task, so that a request that is dropped does not lose the new token.
        match tokio::spawn(renewal.attempt()).await.map_err(Error::from)? {
            Ok(Some(token)) => return Ok(token),
            Ok(None) => tokio::time::sleep(Duration::from_millis(100)).await,
            Err(trouble) => {
                let is_usable = |grant: &Grant| !trouble.is_lasting() && grant.lasts(grant.expires_at, refused);
                return grant.filter(is_usable).map(|grant| grant.access).ok_or(trouble);
            }
        }
    }
}

pub async fn for_git(app: &App, id: ConnectionId) -> Outcome<Credential> {
    let (connection, token) = (super::find(app.db.reader(), id).await?, token(app, id, None).await);
    if let Err(trouble) = &token {
        health::note(app, &connection, Some(trouble)).await?;
    }
    let username = match connection.username.is_empty() {
        true => connection.service.forge().dialect().git_user,
        false => "x-bitbucket-api-token-auth",
    };
    Ok(Credential::Token { username: username.to_owned(), token: token? })
}

struct Renewal {
    db: Db,
    keys: Keys,
    rule: OutboundRule,
    seen: Connection,
}

impl Renewal {
    /// `None` if another server is at it, or has been.
    async fn attempt(self) -> Outcome<Option<Secret>> {
        let (old, service) = (Grant::of(&self.keys, &self.seen)?, self.seen.service.title());
        if old.as_ref().is_none_or(|old| old.refresh.expose().is_empty()) && self.seen.method != Method::App {
            return Err(Trouble::new(Kind::Revoked, format!("The connection is not authorized at {service}.")));
        }
        let tx = self.db.begin().await?;
        let row = tx.lock(Entity::find_by_id(self.seen.id)).await?;
        if row.sealed_grant != self.seen.sealed_grant || row.refreshing_until.is_some_and(|until| until > now()) {
            return Ok(None);
        }
        tx.save(&Connection { refreshing_until: Some(now() + LEASE), ..row }).await?;
        tx.commit().await?;

        let new = match old.filter(|_| self.seen.method == Method::Oauth) {
            Some(old) => oauth::refresh(&self.rule, &self.keys, &self.seen, old).await,
            None => github_app::mint(&self.rule, &self.keys, &self.seen).await,
        };
        let tx = self.db.begin().await?;
        let mut row = tx.lock(Entity::find_by_id(self.seen.id)).await?;
        if let Ok(new) = &new
            && row.sealed_grant == self.seen.sealed_grant
        {
            (row.sealed_grant, row.granted_at) = (Some(self.keys.seal_json(new)?), Some(now()));
        }
        tx.save(&Connection { refreshing_until: None, ..row }).await?;
        tx.commit().await?;
        new.map(|new| Some(new.access))
    }
}
