//! The accounts behind the tokens of organizations and teams.

use chrono::{DateTime, Utc};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::id::{OrganizationId, TeamId, UserId};
use terrace_model::secret::Secret;

use super::token::{self, Token};
use super::{AccountKind, Column, Entity, User};
use crate::access::{Action, Actor, Permit};
use crate::platform::db::Tx;
use crate::teams::Team;
use crate::{App, Error, Result, audit, organizations};

pub(crate) struct Service(User);

impl Service {
    pub fn of_organization(id: OrganizationId, kind: AccountKind) -> Self {
        let blank = User::person(UserId::derived(id, kind.into()), format!("{kind} token"), String::new());
        Self(User { kind, service_of: Some(id), ..blank })
    }

    pub fn of_team(team: &Team) -> Self {
        let (id, name) = (UserId::derived(team.id, "team"), format!("{} (team token)", team.name));
        Self(User {
            id,
            name,
            team_id: Some(team.id),
            ..Self::of_organization(team.organization_id, AccountKind::Team).0
        })
    }

    pub fn tokens(&self) -> Select<token::Entity> {
        token::Entity::find().filter(token::Column::UserId.eq(self.0.id))
    }

    pub fn sole_token(&self) -> Select<token::Entity> {
        self.tokens().filter(token::Column::Description.is_null())
    }

    /// One with no description is the sole token, and takes the place of the last.
    pub async fn issue<A: Action>(
        &self,
        app: &App,
        permit: &Permit<A>,
        description: Option<&str>,
        expires_at: Option<DateTime<Utc>>,
    ) -> Result<(Token, Secret)> {
        let (token, secret) = Token::for_api(self.0.id, description, expires_at)?;
        let (token, tx) = (Token { creator_id: permit.actor().sponsor(), ..token }, app.db.begin().await?);
        organizations::lock(&tx, self.0.service_of.ok_or(Error::NotFound)?).await?;
        if Entity::find_by_id(self.0.id).one(tx.db()).await?.is_none() {
            tx.insert(&self.0).await?;
        }
        let namesake = self.tokens().all(tx.db()).await?.into_iter().find(|old| old.description == token.description);
        match (&namesake, description) {
            (Some(old), None) => _ = token::Entity::delete_by_id(old.id).exec(tx.db()).await?,
            (Some(_), Some(_)) => return Err(Error::invalid("description", "The description has already been taken.")),
            (None, _) => {}
        }
        tx.insert(&token).await?;
        let (revoked, holder) = (namesake.map(|old| old.id), self.0.id);
        let details =
            json!({"created": token.id, "revoked": revoked, "holder": holder, "description": token.description});
        audit::record(&tx, permit, details).await?;
        tx.commit().await?;
        Ok((token, secret))
    }

    pub async fn revoke_sole_token<A: Action>(&self, app: &App, permit: &Permit<A>) -> Result<()> {
        let tx = app.db.begin().await?;
        let token = tx.lock(self.sole_token()).await?;
        token::Entity::delete_by_id(token.id).exec(tx.db()).await?;
        audit::record(&tx, permit, json!({"revoked": token.id, "holder": self.0.id})).await?;
        tx.commit().await
    }

    pub async fn rename(&self, tx: &Tx) -> Result<()> {
        let renaming = Entity::update_many().col_expr(Column::Name, self.0.name.clone().into());
        renaming.filter(Column::Id.eq(self.0.id)).exec(tx.db()).await?;
        Ok(())
    }

    /// The account stays, because runs and states name it.
    pub async fn retire(&self, tx: &Tx) -> Result<()> {
        token::delete_all(tx, &[token::TokenKind::Api], self.0.id).await
    }
}

/// Someone who leaves has seen the tokens that they made: those of one team, or with none all of the organization's.
pub(crate) async fn revoke_made_by(
    tx: &Tx,
    actor: &Actor,
    maker: UserId,
    organization: OrganizationId,
    team: Option<TeamId>,
) -> Result<()> {
    let holders = Entity::find().filter(Column::ServiceOf.eq(organization)).select_only().column(Column::Id);
    let holders = holders.apply_if(team, |all, team| all.filter(Column::TeamId.eq(team))).into_query();
    let made = token::Entity::delete_many().filter(token::Column::UserId.in_subquery(holders));
    for token in made.filter(token::Column::CreatorId.eq(maker)).exec_with_returning(tx.db()).await? {
        let details = json!({"holder": token.user_id, "description": token.description, "its_maker_left": maker});
        audit::record_event(tx, actor, Some(organization), "token.revoke", token.id, details).await?;
    }
    Ok(())
}
