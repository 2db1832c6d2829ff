//! Invitations. Whoever has the link can accept, once, for as long as its sender could still send it.

use std::net::IpAddr;
use std::time::Duration;

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, Select};
use serde_json::json;
use terrace_model::grants::Grant;
use terrace_model::id::{MembershipId, TeamId, UserId};
use terrace_model::names;
use terrace_model::secret::Secret;

use super::{Column, Entity, Member, Membership};
use crate::access::actions::{ChangeRoster, Invite, ReadAccount, RenewInvitation, UpdateAccount};
use crate::access::{Actor, Clearance, InOrganization, Permit};
use crate::accounts::{self, NewUser, User, emails, policy, sign_in};
use crate::organizations::{self, Organization};
use crate::platform::db::{Require, Tx, lower, named, now};
use crate::platform::mail::{self, Letter};
use crate::teams::{self, roster};
use crate::{App, Error, Result, audit};

const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
const MOST_TEAMS: usize = 100;

pub struct Invitation {
    pub id: MembershipId,
    pub email: String,
    pub organization: String,
}

/// Returns the link's path too, which is never shown again.
pub async fn invite(app: &App, permit: Permit<Invite>, email: &str, teams: &[TeamId]) -> Result<(Member, Secret)> {
    if teams.len() > MOST_TEAMS {
        return Err(Error::invalid("teams", format!("`teams` is over the limit of {MOST_TEAMS} members.")));
    }
    for &team in teams {
        permit.on_named::<ChangeRoster>(app, "teams", team).await?;
    }
    let (email, tx) = (names::email(email)?, app.db.begin().await?);
    organizations::lock(&tx, permit.target()).await?;
    if super::within(permit.target()).filter(named(Column::Email, &email)).one(tx.db()).await?.is_some() {
        return Err(Error::invalid("email", format!("{email} is already a member, or has been invited.")));
    }
    let mut membership = Membership::new(permit.target(), None, email);
    tx.insert(&membership).await?;
    let path = send(app, &tx, &permit, &mut membership).await?;
    for &team in teams {
        roster::join(&tx, permit.actor(), &membership, team, None).await?;
    }
    tx.commit().await?;
    Ok((super::describe(app, &permit, vec![membership]).await?.pop().ok_or(Error::NotFound)?, path))
}

/// The earlier link stops working.
pub async fn renew(app: &App, permit: Permit<RenewInvitation>) -> Result<Secret> {
    let tx = app.db.begin().await?;
    organizations::lock(&tx, permit.organization().id).await?;
    let mut membership = Entity::find_by_id(permit.target()).require(tx.db()).await?;
    if membership.user_id.is_some() {
        return Err(Error::conflict("The invitation has already been accepted."));
    }
    roster::require_manageable(&tx, &permit, &membership).await?;
    let path = send(app, &tx, &permit, &mut membership).await?;
    tx.commit().await.map(|()| path)
}

async fn send<A: InOrganization>(app: &App, tx: &Tx, permit: &Permit<A>, to: &mut Membership) -> Result<Secret> {
    let secret = Secret::token("");
    (to.invitation_digest, to.expires_at) = (Some(secret.digest()), Some(now() + LIFETIME));
    // A shared token's account outlives whoever made it.
    to.inviter_id = permit.actor().sponsor().or(permit.actor().user_id());
    tx.save(to).await?;
    audit::record(tx, permit, json!({"membership": to.id, "email": to.email})).await?;
    let (path, organization) = (format!("/invitations/{}", secret.expose()), &permit.organization().name);
    let letter = |base: &str| Letter {
        to: to.email.clone(),
        subject: format!("Join {organization} on Terrace"),
        text: format!(
            "{} invites you to {organization}. Open this link within a week:\n\n{base}{path}?proof={}\n",
            permit.actor().name(),
            app.keys.sign(&mailed(&secret))
        ),
    };
    if app.sends_mail() {
        app.throttles.letter(&format!("{organization}/{}", to.email))?;
        mail::post(app, tx, letter).await?;
    }
    Ok(path.into())
}

/// Only the mailed link carries a signature of this, so it shows that its reader has the address.
fn mailed(secret: &Secret) -> String {
    format!("invitation/{}", secret.digest())
}

fn pending() -> Select<Entity> {
    Entity::find().filter(Column::UserId.is_null()).filter(Column::ExpiresAt.gt(now()))
}

fn linked_by(secret: &Secret) -> Select<Entity> {
    pending().filter(Column::InvitationDigest.eq(secret.digest()))
}

fn addressed_to(emails: &[String]) -> Select<Entity> {
    pending().filter(sea_orm::ExprTrait::is_in(lower(Column::Email), emails.iter().map(|one| one.to_lowercase())))
}

/// Someone who is about to be removed must not be able to leave themselves a way back in.
async fn standing(db: &impl ConnectionTrait, select: Select<Entity>) -> Result<Vec<(Membership, Organization)>> {
    let mut good = Vec::new();
    for row in select.all(db).await? {
        let organization = organizations::entity::Entity::find_by_id(row.organization_id).require(db).await?;
        let inviter = Clearance::of(db, &accounts::actor_in(db, row.inviter_id).await?, &organization).await?;
        let (grants, theirs) = (inviter.unwrap_or_default().powers().0, roster::teams_of(Entity::find_by_id(row.id)));
        let teams = teams::Entity::find().filter(teams::Column::Id.in_subquery(theirs)).all(db).await?;
        if grants.has(Grant::ManageMembers) && teams.iter().all(|team| team.is_manageable_with(grants, &organization)) {
            good.push((row, organization));
        }
    }
    Ok(good)
}

async fn require(db: &impl ConnectionTrait, select: Select<Entity>) -> Result<(Membership, Organization)> {
    let gone = "This invitation is wrong, or has been used, withdrawn or has expired. Ask for a new one.";
    standing(db, select).await?.pop().ok_or_else(|| Error::conflict(gone))
}

fn shown((row, organization): (Membership, Organization)) -> Invitation {
    Invitation { id: row.id, email: row.email, organization: organization.name }
}

pub async fn open(app: &App, secret: &Secret) -> Result<Invitation> {
    require(app.db.reader(), linked_by(secret)).await.map(shown)
}

/// Those for an address that is known to be the person's. They need no link.
pub async fn waiting(app: &App, permit: &Permit<ReadAccount>) -> Result<Vec<Invitation>> {
    let user = accounts::entity::Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    let own = addressed_to(emails::current(app.db.reader(), &user).await?.as_slice());
    Ok(standing(app.db.reader(), own).await?.into_iter().map(shown).collect())
}

/// For someone who has no account yet.
pub(crate) async fn is_invited(tx: &Tx, verified_emails: &[String], link: Option<&Secret>) -> Result<bool> {
    let select = link.map_or_else(|| addressed_to(verified_emails), linked_by);
    Ok(!standing(tx.db(), select).await?.is_empty())
}

pub enum Proof<'a> {
    /// With what the mailed link has besides, if anything.
    Link(&'a Secret, &'a str),
    Address(MembershipId),
}

/// Returns the organization's name.
pub async fn accept(app: &App, permit: Permit<UpdateAccount>, proof: Proof<'_>) -> Result<String> {
    let tx = app.db.begin().await?;
    let user = accounts::lock(&tx, permit.target()).await?;
    let select = match proof {
        Proof::Link(secret, _) => linked_by(secret),
        Proof::Address(id) => addressed_to(emails::current(tx.db(), &user).await?.as_slice()).filter(Column::Id.eq(id)),
    };
    let (invitation, organization) = take(&tx, permit.actor(), select, &user).await?;
    // A link can be passed on, so it proves only the address that the account already claims.
    if let Proof::Link(secret, signature) = proof
        && app.keys.verify(&mailed(secret), signature)
        && invitation.email.eq_ignore_ascii_case(&user.email)
    {
        emails::learn(&tx, user.id, &user.email).await?;
    }
    tx.commit().await.map(|()| organization.name)
}

pub struct Newcomer {
    pub name: String,
    pub password: Secret,
    pub from: Option<IpAddr>,
}

/// Makes an account with the invited address. Returns its sign-in cookie.
pub async fn accept_as_new(app: &App, secret: &Secret, signature: &str, newcomer: Newcomer) -> Result<Secret> {
    let (Newcomer { name, password, from }, email) = (newcomer, open(app, secret).await?.email);
    let policy = policy::read(app).await?;
    policy.require_passwords().and_then(|()| policy.admit(&email))?;
    app.throttles.stranger(from).await?;
    let user = accounts::prepare(UserId::generate(), NewUser { name, email, password, site_admin: false }).await?;
    let (tx, actor) = (app.db.begin().await?, Actor::at(user.clone(), from));
    let is_verified = app.keys.verify(&mailed(secret), signature);
    accounts::insert(&tx, &actor, &user, is_verified).await?;
    let (invitation, _) = take(&tx, &actor, linked_by(secret), &user).await?;
    // Anyone who may invite can type an address at an allowed domain, and hand the link to someone else.
    let inviter = accounts::actor_in(tx.db(), invitation.inviter_id).await?;
    if !policy.domains.is_empty() && !is_verified && inviter.person().is_some_and(|one| !one.site_admin) {
        return Err(Error::conflict(
            "Your address must be verified. Open the link that was mailed, or ask a site admin for one.",
        ));
    }
    let cookie = sign_in::begin(&tx, user, from, "invitation").await?;
    tx.commit().await.map(|()| cookie)
}

async fn take(tx: &Tx, actor: &Actor, select: Select<Entity>, user: &User) -> Result<(Membership, Organization)> {
    organizations::lock(tx, require(tx.db(), select.clone()).await?.1.id).await?;
    let (invitation, organization) = require(tx.db(), select).await?;
    if let Some(own) = super::of_user(organization.id, user.id).one(tx.db()).await? {
        // A newcomer's groups can let them in on the way here. Any other member may be trying out a link they sent.
        let seats = roster::seats(tx.db(), std::slice::from_ref(&own)).await?;
        let came_by_groups = !seats.is_empty() && seats.iter().all(|seat| seat.provider_id.is_some());
        let is_invited =
            own.email.eq_ignore_ascii_case(&invitation.email) && emails::is_verified(tx.db(), user).await?;
        if !is_invited && (!came_by_groups || invitation.inviter_id == Some(user.id)) {
            let (name, email) = (&organization.name, &invitation.email);
            return Err(Error::conflict(format!("You are already in {name}. Send this link to {email}.")));
        }
        for seat in roster::seats(tx.db(), std::slice::from_ref(&invitation)).await? {
            roster::join(tx, actor, &own, seat.team_id, None).await?;
        }
        Entity::delete_by_id(invitation.id).exec(tx.db()).await?;
    } else {
        tx.save(&Membership {
            id: invitation.id,
            ..Membership::new(organization.id, Some(user.id), user.email.clone())
        })
        .await?;
    }
    let details = json!({"user": user.id, "invited": invitation.email, "invited_by": invitation.inviter_id});
    audit::record_event(tx, actor, Some(organization.id), "member.join", invitation.id, details).await?;
    Ok((invitation, organization))
}
