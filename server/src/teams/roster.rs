//! Who is in which team. Every change holds the organization's row, so that two cannot each remove the other owner.

use sea_orm::sea_query::SelectStatement;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use serde_json::json;
use terrace_model::grants::Grant;
use terrace_model::id::{MembershipId, ProviderId, TeamId};

use self::entity::{Column, Entity, Model as Seat};
use crate::access::actions::ChangeRoster;
use crate::access::{Actor, InOrganization, Permit};
use crate::accounts::{self, service};
use crate::members::{self, Membership};
use crate::organizations::{self, Organization};
use crate::platform::bus::Topic;
use crate::platform::db::{Tx, named};
use crate::{App, Error, Result, audit};

const MOST_AT_ONCE: usize = 1000;

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{MembershipId, ProviderId, TeamId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "team_members")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub membership_id: MembershipId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub team_id: TeamId,
        /// The sign-in provider whose groups put them there, and can take them out.
        pub provider_id: Option<ProviderId>,
    }

    crate::plain_entity!();
}

pub enum Who {
    Id(MembershipId),
    /// A username or an email address.
    Named(String),
}

pub async fn add(app: &App, permit: Permit<ChangeRoster>, people: Vec<Who>) -> Result<()> {
    let tx = app.db.begin().await?;
    for membership in find(&tx, &permit, people).await? {
        require_trusted_link(&tx, &permit, &membership).await?;
        join(&tx, permit.actor(), &membership, permit.target(), None).await?;
    }
    tx.commit().await
}

pub async fn remove(app: &App, permit: Permit<ChangeRoster>, people: Vec<Who>) -> Result<()> {
    let tx = app.db.begin().await?;
    for membership in find(&tx, &permit, people).await? {
        leave(&tx, permit.actor(), permit.organization(), &membership, permit.target()).await?;
    }
    require_an_owner(&tx, permit.organization()).await?;
    tx.commit().await
}

/// Whoever sent an invitation has its link, and could take for themselves a team that is added to it later.
async fn require_trusted_link(tx: &Tx, permit: &Permit<ChangeRoster>, membership: &Membership) -> Result<()> {
    if membership.user_id.is_some() {
        return Ok(());
    }
    let (inviter, of) = (accounts::actor_in(tx.db(), membership.inviter_id).await?, permit.organization());
    let inviter = crate::access::Clearance::of(tx.db(), &inviter, of).await?.unwrap_or_default();
    match inviter.sees_team(permit.team()) && permit.team().is_manageable_with(inviter.powers().0, of) {
        true => Ok(()),
        false => Err(Error::conflict(format!(
            "{} was invited by someone who may not add people to this team. Send the invitation again first.",
            membership.email
        ))),
    }
}

async fn find(tx: &Tx, permit: &Permit<ChangeRoster>, people: Vec<Who>) -> Result<Vec<Membership>> {
    if people.len() > MOST_AT_ONCE {
        return Err(Error::invalid("", format!("`data` is over the limit of {MOST_AT_ONCE} members.")));
    }
    let (organization, mut found) = (organizations::lock(tx, permit.organization().id).await?, Vec::new());
    for who in people {
        use accounts::entity::Column as Account;
        let (wanted, typed) = match who {
            Who::Id(id) => (members::Column::Id.eq(id), id.to_string()),
            Who::Named(text) if text.contains('@') => (named(members::Column::Email, text.trim()), text),
            Who::Named(text) => {
                let user =
                    accounts::people().filter(named(Account::Name, text.trim())).select_only().column(Account::Id);
                (members::Column::UserId.in_subquery(user.into_query()), text)
            }
        };
        // An account's address is only what its holder typed, so it must single someone out.
        match members::within(organization.id).filter(wanted).all(tx.db()).await?.as_slice() {
            [only] => found.push(only.clone()),
            [] => {
                return Err(Error::invalid(
                    "member",
                    format!("\"{typed:.90}\" in `data` is not a member here. Invite them first."),
                ));
            }
            _ => {
                return Err(Error::invalid(
                    "member",
                    format!("Several members have the address {typed}. Give a username."),
                ));
            }
        }
    }
    Ok(found)
}

pub(crate) async fn join(
    tx: &Tx,
    actor: &Actor,
    who: &Membership,
    team_id: TeamId,
    provider_id: Option<ProviderId>,
) -> Result<()> {
    if Entity::find_by_id((who.id, team_id)).one(tx.db()).await?.is_some() {
        return Ok(());
    }
    tx.insert(&Seat { membership_id: who.id, team_id, provider_id }).await?;
    let details = json!({"user": who.user_id, "email": who.email, "provider": provider_id});
    audit::record_event(tx, actor, Some(who.organization_id), "team.add_member", team_id, details).await
}

pub(crate) async fn leave(tx: &Tx, actor: &Actor, of: &Organization, who: &Membership, team: TeamId) -> Result<()> {
    if Entity::delete_by_id((who.id, team)).exec(tx.db()).await?.rows_affected == 0 {
        return Ok(());
    }
    tx.notify(Topic::Access);
    let details = json!({"user": who.user_id, "email": who.email});
    audit::record_event(tx, actor, Some(of.id), "team.remove_member", team, details).await?;
    let Some(user) = who.user_id else { return Ok(()) };
    let made_any = super::Entity::find_by_id(team)
        .one(tx.db())
        .await?
        .is_some_and(|left| left.grants(of).has(Grant::ManageTokens));
    let is_owner = Entity::find_by_id((who.id, of.owners_team_id)).one(tx.db()).await?.is_some();
    service::revoke_made_by(tx, actor, user, of.id, (is_owner || !made_any).then_some(team)).await
}

pub(crate) fn owners(of: &Organization) -> Select<members::Entity> {
    let seated = members::Column::Id.in_subquery(members_of([of.owners_team_id]));
    members::Entity::find().filter(seated).filter(members::Column::UserId.is_not_null())
}

pub(crate) async fn require_an_owner(tx: &Tx, of: &Organization) -> Result<()> {
    let refusal = || Error::conflict("The last owner cannot be removed. Make someone else an owner first.");
    owners(of).one(tx.db()).await?.map(drop).ok_or_else(refusal)
}

/// Nobody removes, or takes the invitation of, someone who has rights that they lack.
pub(crate) async fn require_manageable<A: InOrganization>(tx: &Tx, permit: &Permit<A>, who: &Membership) -> Result<()> {
    let theirs = super::Column::Id.in_subquery(teams_of(members::Entity::find_by_id(who.id)));
    let is_fine = |team: &super::Team| {
        super::may_staff(permit, team) && (who.user_id.is_some() || permit.clearance().sees_team(team))
    };
    match super::Entity::find().filter(theirs).all(tx.db()).await?.iter().all(is_fine) {
        true => Ok(()),
        false => Err(Error::Denied(format!("{} is in a team that you may not manage.", who.email))),
    }
}

pub(crate) async fn seats(db: &impl ConnectionTrait, of: &[Membership]) -> Result<Vec<Seat>> {
    Ok(Entity::find().filter(Column::MembershipId.is_in(of.iter().map(|one| one.id))).all(db).await?)
}

pub(crate) fn teams_of(memberships: Select<members::Entity>) -> SelectStatement {
    let ids = memberships.select_only().column(members::Column::Id).into_query();
    Entity::find().select_only().column(Column::TeamId).filter(Column::MembershipId.in_subquery(ids)).into_query()
}

pub(crate) fn members_of(teams: impl IntoIterator<Item = TeamId>) -> SelectStatement {
    Entity::find().select_only().column(Column::MembershipId).filter(Column::TeamId.is_in(teams)).into_query()
}
