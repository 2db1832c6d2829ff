//! A team's tokens. Each can do what the team can, except approve.

use chrono::{DateTime, Utc};
use sea_orm::sea_query::NullOrdering;
use sea_orm::{ColumnTrait, EntityTrait, Order, QueryFilter, QueryOrder};
use terrace_model::id::TeamId;
use terrace_model::secret::Secret;

use crate::access::Permit;
use crate::access::actions::{ListTeamTokens, ManageTeamTokens};
use crate::accounts;
use crate::accounts::service::Service;
use crate::accounts::token::{Column, Entity, Token};
use crate::platform::db::{Require, containing};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Result};

pub async fn list(app: &App, permit: &Permit<ManageTeamTokens>) -> Result<Vec<Token>> {
    Ok(Service::of_team(permit.team()).tokens().order_by_desc(Column::CreatedAt).all(app.db.reader()).await?)
}

/// One with no description takes the place of the last such.
pub async fn create(
    app: &App,
    permit: Permit<ManageTeamTokens>,
    description: Option<&str>,
    expires_at: Option<DateTime<Utc>>,
) -> Result<(Token, Secret)> {
    Service::of_team(permit.team()).issue(app, &permit, description, expires_at).await
}

pub(super) async fn read_sole(app: &App, permit: &Permit<ManageTeamTokens>) -> Result<Token> {
    Service::of_team(permit.team()).sole_token().require(app.db.reader()).await
}

pub(super) async fn revoke_sole(app: &App, permit: Permit<ManageTeamTokens>) -> Result<()> {
    Service::of_team(permit.team()).revoke_sole_token(app, &permit).await
}

/// Of the teams that the actor manages and whose names contain `search`.
pub(super) async fn list_all(
    app: &App,
    permit: &Permit<ListTeamTokens>,
    search: &str,
    (column, order): (Column, Order),
    page: PageRequest,
) -> Result<Page<(Token, Option<TeamId>)>> {
    let mut teams = super::seen(permit).filter(containing(super::Column::Name, search)).all(app.db.reader()).await?;
    teams.retain(|team| super::may_staff(permit, team));
    let holders = accounts::entity::Entity::find().filter(accounts::entity::Column::ServiceOf.eq(permit.target()));
    let mut holders = holders.all(app.db.reader()).await?;
    holders.retain(|holder| teams.iter().any(|team| Some(team.id) == holder.team_id));
    let tokens = Entity::find().filter(Column::UserId.is_in(holders.iter().map(|holder| holder.id)));
    let page = page.fetch(app.db.reader(), tokens.order_by_with_nulls(column, order, NullOrdering::Last)).await?;
    Ok(page.map(|token| {
        let team = holders.iter().find(|holder| Some(holder.id) == token.user_id).and_then(|holder| holder.team_id);
        (token, team)
    }))
}
