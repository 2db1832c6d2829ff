//! Keeps someone's teams in step with their groups at a provider. Teams that they were put in by hand stay.

use std::collections::BTreeSet;

use sea_orm::{ColumnTrait, EntityTrait, ExprTrait, PaginatorTrait, QueryFilter};

use super::providers::Provider;
use crate::access::Actor;
use crate::accounts::User;
use crate::platform::db::{Tx, lower};
use crate::teams::{self, roster};
use crate::{Error, Result, members, organizations};

const MOST: usize = 5000;

pub(super) async fn follow(tx: &Tx, actor: &Actor, provider: &Provider, user: &User, groups: &[String]) -> Result<()> {
    if groups.len() > MOST {
        return Err(Error::conflict(format!("Your groups are over the limit of {MOST}.")));
    }
    // SQLite lowers only ASCII letters, and PostgreSQL all.
    let spellings: BTreeSet<_> =
        groups.iter().flat_map(|group| [group.to_lowercase(), group.to_ascii_lowercase()]).collect();
    let wanted = teams::Entity::find().filter(lower(teams::Column::SsoGroup).is_in(spellings)).all(tx.db()).await?;
    let joined =
        members::Entity::find().filter(ColumnTrait::eq(&members::Column::UserId, user.id)).all(tx.db()).await?;
    let mut stale = roster::seats(tx.db(), &joined).await?;
    stale.retain(|seat| seat.provider_id == Some(provider.id) && wanted.iter().all(|team| team.id != seat.team_id));
    let leaving = joined.iter().filter(|one| stale.iter().any(|seat| seat.membership_id == one.id));
    let concerned: BTreeSet<_> =
        leaving.map(|one| one.organization_id).chain(wanted.iter().map(|team| team.organization_id)).collect();
    for id in concerned {
        let (organization, membership) =
            (organizations::lock(tx, id).await?, members::ensure(tx, actor, id, user).await?);
        for team in wanted.iter().filter(|team| team.organization_id == id) {
            roster::join(tx, actor, &membership, team.id, Some(provider.id)).await?;
        }
        for seat in stale.iter().filter(|seat| seat.membership_id == membership.id) {
            if seat.team_id != organization.owners_team_id || roster::owners(&organization).count(tx.db()).await? > 1 {
                roster::leave(tx, actor, &organization, &membership, seat.team_id).await?;
            }
        }
    }
    Ok(())
}
