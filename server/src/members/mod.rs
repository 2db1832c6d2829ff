//! Who belongs to an organization. Belonging gives nothing by itself: rights come through teams.

pub(crate) mod api;
mod entity;
pub mod invitations;

pub use entity::Model as Membership;
pub(crate) use entity::{Column, Entity};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::id::{OrganizationId, TeamId, UserId};

use crate::access::actions::{Browse, ReadMembership, ReadTeam, RemoveMember};
use crate::access::{Actor, InOrganization, Permit};
use crate::accounts::{self, User, service};
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, containing, lower, named};
use crate::platform::paging::{Page, PageRequest};
use crate::teams::{self, Team, roster};
use crate::{App, Error, Result, audit, organizations};

pub struct Member {
    pub membership: Membership,
    /// `None` while it is an invitation.
    pub name: Option<String>,
    pub suspended: bool,
    /// Those that the reader may see.
    pub teams: Vec<Team>,
}

#[derive(Default)]
pub struct Filter {
    /// In the name or the email.
    pub search: String,
    pub emails: Vec<String>,
    pub is_invited: Option<bool>,
}

impl Member {
    pub fn title(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.membership.email)
    }
}

pub async fn list(app: &App, permit: &Permit<Browse>, filter: &Filter, page: PageRequest) -> Result<Page<Member>> {
    use accounts::entity::Column as Account;
    let called = accounts::people().filter(containing(Account::Name, &filter.search)).select_only().column(Account::Id);
    let searched = Condition::any()
        .add(containing(Column::Email, &filter.search))
        .add(Column::UserId.in_subquery(called.into_query()));
    let emails = filter.emails.iter().map(|email| named(Column::Email, email)).fold(Condition::any(), Condition::add);
    let wanted = Condition::all()
        .add_option((!filter.search.is_empty()).then_some(searched))
        .add_option((!filter.emails.is_empty()).then_some(emails))
        .add_option(
            filter.is_invited.map(|is| if is { Column::UserId.is_null() } else { Column::UserId.is_not_null() }),
        );
    let Page { items, request, total } = page.fetch(app.db.reader(), within(permit.target()).filter(wanted)).await?;
    Ok(Page { items: describe(app, permit, items).await?, request, total })
}

pub async fn read(app: &App, permit: &Permit<ReadMembership>) -> Result<Member> {
    let row = Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    describe(app, permit, vec![row]).await?.pop().ok_or(Error::NotFound)
}

pub async fn of_team(app: &App, permit: &Permit<ReadTeam>) -> Result<Vec<Member>> {
    in_teams(app, permit, [permit.target()]).await
}

/// For teams that the permit led to.
pub(crate) async fn in_teams<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    teams: impl IntoIterator<Item = TeamId>,
) -> Result<Vec<Member>> {
    let rows = within(permit.organization().id).filter(Column::Id.in_subquery(roster::members_of(teams)));
    describe(app, permit, rows.all(app.db.reader()).await?).await
}

async fn describe<A: InOrganization>(app: &App, permit: &Permit<A>, rows: Vec<Membership>) -> Result<Vec<Member>> {
    let db = app.db.reader();
    let users = accounts::entity::Column::Id.is_in(rows.iter().filter_map(|row| row.user_id));
    let (users, seats) = (accounts::people().filter(users).all(db).await?, roster::seats(db, &rows).await?);
    let seated: std::collections::BTreeSet<_> = seats.iter().map(|seat| seat.team_id).collect();
    let teams = teams::seen(permit).filter(teams::Column::Id.is_in(seated)).all(db).await?;
    let describe = |membership: Membership| {
        let user = users.iter().find(|user| Some(user.id) == membership.user_id);
        let own: Vec<_> =
            seats.iter().filter(|seat| seat.membership_id == membership.id).map(|seat| seat.team_id).collect();
        Member {
            name: user.map(|user| user.name.clone()),
            suspended: user.is_some_and(|user| user.suspended),
            teams: teams.iter().filter(|team| own.contains(&team.id)).cloned().collect(),
            membership,
        }
    };
    Ok(rows.into_iter().map(describe).collect())
}

/// It also withdraws an invitation. The tokens that they made go with them.
pub async fn remove(app: &App, permit: Permit<RemoveMember>) -> Result<()> {
    let (tx, organization) = (app.db.begin().await?, permit.organization());
    organizations::lock(&tx, organization.id).await?;
    let membership = Entity::find_by_id(permit.target()).require(tx.db()).await?;
    if membership.user_id.is_none() || membership.user_id != permit.actor().user_id() {
        roster::require_manageable(&tx, &permit, &membership).await?;
    }
    Entity::delete_by_id(membership.id).exec(tx.db()).await?;
    roster::require_an_owner(&tx, organization).await?;
    audit::record(&tx, &permit, json!({"user": membership.user_id, "email": membership.email})).await?;
    if let Some(user) = membership.user_id {
        service::revoke_made_by(&tx, permit.actor(), user, organization.id, None).await?;
    }
    tx.notify(Topic::Access);
    tx.commit().await
}

/// The caller holds the organization's row.
pub(crate) async fn ensure(tx: &Tx, actor: &Actor, organization: OrganizationId, user: &User) -> Result<Membership> {
    if let Some(known) = of_user(organization, user.id).one(tx.db()).await? {
        return Ok(known);
    }
    let new = Membership::new(organization, Some(user.id), user.email.clone());
    tx.insert(&new).await?;
    audit::record_event(tx, actor, Some(organization), "member.join", new.id, json!({"user": user.id})).await?;
    Ok(new)
}

/// Only for a verified address, because admins add people to teams by it.
pub(crate) async fn follow_email(tx: &Tx, user: &User) -> Result<()> {
    let own = Entity::update_many().filter(Column::UserId.eq(user.id));
    own.col_expr(Column::Email, user.email.clone().into()).exec(tx.db()).await?;
    Ok(())
}

/// Whether what someone set going with a shared token may go on. With nobody behind it, it may.
pub(crate) async fn still_belongs(
    db: &impl sea_orm::ConnectionTrait,
    to: OrganizationId,
    sponsor: Option<UserId>,
) -> Result<bool> {
    let Some(user) = sponsor else { return Ok(true) };
    let is_suspended = crate::accounts::actor_in(db, sponsor).await?.person().is_some_and(|one| one.suspended);
    Ok(!is_suspended && of_user(to, user).one(db).await?.is_some())
}

pub(crate) fn of_user(organization: OrganizationId, user: UserId) -> Select<Entity> {
    Entity::find().filter(Column::UserId.eq(user)).filter(Column::OrganizationId.eq(organization))
}

pub(crate) fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(lower(Column::Email))
}
