//! Who gets a notification's email. It is decided for each one, so that someone who lost access hears no more.

use std::collections::BTreeSet;

use sea_orm::{ColumnTrait, QueryFilter};
use terrace_model::id::{OrganizationId, UserId, WorkspaceId};

use super::Notification;
use crate::access::actions::ListRuns;
use crate::access::{InOrganization, Permit};
use crate::members::{self, Membership};
use crate::teams::roster;
use crate::{App, Error, Result, accounts};

fn is_named(membership: &Membership, id: UserId) -> bool {
    membership.user_id == Some(id) || membership.invited_user_id() == id
}

/// Every member's id and address, for a form. Someone who was chosen while only invited keeps the id of that time.
pub async fn choices<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    chosen: &[UserId],
) -> Result<Vec<(UserId, String)>> {
    let mut all = members::within(permit.organization().id).all(app.db.reader()).await?;
    all.sort_by(|a, b| a.email.cmp(&b.email));
    let id =
        |membership: &Membership| chosen.iter().copied().find(|&id| is_named(membership, id)).or(membership.user_id);
    Ok(all.into_iter().filter_map(|membership| Some((id(&membership)?, membership.email))).collect())
}

pub(super) async fn require_members(app: &App, organization: OrganizationId, ids: &[UserId]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let all = members::within(organization).all(app.db.reader()).await?;
    let stranger = ids.iter().find(|&&id| !all.iter().any(|membership| is_named(membership, id)));
    stranger.map_or(Ok(()), |id| Err(Error::unknown("users", id)))
}

/// Of the members, only those who may read the runs of the workspace that the news is about.
pub(super) async fn of(
    app: &App,
    notification: &Notification,
    organization: OrganizationId,
    about: Option<WorkspaceId>,
) -> Result<Vec<String>> {
    let mut candidates = members::within(organization).filter(members::Column::UserId.is_not_null());
    if let Some(team) = notification.team_id {
        candidates = candidates.filter(members::Column::Id.in_subquery(roster::members_of([team])));
    }
    let is_for_all =
        notification.team_id.is_some() && notification.members.is_empty() && notification.addresses.is_empty();
    let mut addresses = BTreeSet::from_iter(notification.addresses.iter().cloned());
    for membership in candidates.all(app.db.reader()).await? {
        if !is_for_all && !notification.members.iter().any(|&id| is_named(&membership, id)) {
            continue;
        }
        if let Some(workspace) = about {
            match accounts::actor(app, membership.user_id).await?.permit::<ListRuns>(app, workspace).await {
                Err(Error::NotFound | Error::Forbidden) => continue,
                other => other.map(drop)?,
            }
        }
        addresses.insert(membership.email);
    }
    Ok(addresses.into_iter().collect())
}
