//! Teams: the only way in which people get rights.

pub mod access;
pub(crate) mod api;
mod entity;
pub mod roster;
pub mod tokens;
pub(crate) mod tokens_api;

use std::collections::BTreeMap;

pub(crate) use entity::{Column, Entity};
pub use entity::{Model as Team, Visibility};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::json;
use terrace_model::grants::Grant;
use terrace_model::names;
use terrace_model::rights::Right;

use crate::access::actions::{Browse, ChangeTeamRights, CreateTeam, DeleteTeam, UpdateTeam};
use crate::access::{InOrganization, Permit};
use crate::accounts::service::Service;
use crate::platform::bus::Topic;
use crate::platform::db::{containing, lower, named};
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit};

/// `None` keeps a setting as it is, and so does a right that is not mentioned.
#[derive(Default)]
pub struct Changes {
    pub name: Option<String>,
    pub visibility: Option<Visibility>,
    pub rights: BTreeMap<Right, bool>,
    pub sso_group: Option<String>,
    pub members_manage_tokens: Option<bool>,
}

impl Changes {
    fn applied_to<A: InOrganization>(self, permit: &Permit<A>, old: &Team) -> Result<Team> {
        let mut team = Team {
            name: names::title(self.name.as_ref().unwrap_or(&old.name))?,
            visibility: self.visibility.unwrap_or(old.visibility),
            sso_group: names::line("sso-team-id", self.sso_group.as_ref().unwrap_or(&old.sso_group), 255)?,
            members_manage_tokens: self.members_manage_tokens.unwrap_or(old.members_manage_tokens),
            ..old.clone()
        };
        for (right, is_given) in self.rights {
            if is_given {
                team.rights.insert(right)
            } else {
                team.rights.remove(&right)
            };
        }
        let (organization, has_new_rights) = (permit.organization(), team.rights != old.rights);
        if team.id == organization.owners_team_id && (has_new_rights || team.name != old.name) {
            Err(Error::invalid("name", "The owners team keeps its name, and has every right."))
        } else if has_new_rights
            && !(permit.may::<ChangeTeamRights>() && team.is_manageable_with(permit.powers().0, organization))
        {
            Err(Error::Denied("You may give a team only organization-wide rights that you manage and have.".to_owned()))
        } else if !permit.clearance().sees_team(&team) {
            Err(Error::invalid("visibility", "You could not see this team if it were secret. Set its visibility."))
        } else {
            Ok(team)
        }
    }
}

pub async fn create(app: &App, permit: Permit<CreateTeam>, changes: Changes) -> Result<Team> {
    let mut blank = Team::blank(permit.target());
    if !permit.clearance().has(Grant::SeeSecretTeams) {
        blank.visibility = Visibility::Organization;
    }
    let (team, tx) = (changes.applied_to(&permit, &blank)?, app.db.begin().await?);
    tx.insert(&team).await.map_err(|error| name_taken(error, &team))?;
    audit::record(&tx, &permit, json!({"team": team.id, "after": team})).await?;
    tx.commit().await?;
    Ok(team)
}

pub async fn update(app: &App, permit: Permit<UpdateTeam>, changes: Changes) -> Result<Team> {
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let team = changes.applied_to(&permit, &before)?;
    if team != before {
        tx.save(&team).await.map_err(|error| name_taken(error, &team))?;
        Service::of_team(&team).rename(&tx).await?;
        audit::record(&tx, &permit, audit::change(&before, &team)).await?;
        tx.notify(Topic::Access);
    }
    tx.commit().await?;
    Ok(team)
}

/// A rule that names it stays as it is, so deleting a team lets nobody else approve.
pub async fn delete(app: &App, permit: Permit<DeleteTeam>) -> Result<()> {
    if permit.target() == permit.organization().owners_team_id {
        return Err(Error::conflict("The owners team cannot be deleted."));
    }
    let tx = app.db.begin().await?;
    let team = tx.lock(Entity::find_by_id(permit.target())).await?;
    Service::of_team(&team).retire(&tx).await?;
    Entity::delete_by_id(team.id).exec(tx.db()).await?;
    tx.notify(Topic::Access);
    audit::record(&tx, &permit, json!({"before": team})).await?;
    tx.commit().await
}

pub async fn list(
    app: &App,
    permit: &Permit<Browse>,
    search: &str,
    names: &[String],
    page: PageRequest,
) -> Result<Page<Team>> {
    let called = names.iter().map(|name| named(Column::Name, name)).fold(Condition::any(), Condition::add);
    let wanted =
        Condition::all().add(containing(Column::Name, search)).add_option((!names.is_empty()).then_some(called));
    page.fetch(app.db.reader(), seen(permit).filter(wanted)).await
}

/// Every team that the actor may see, for a menu.
pub async fn all<A: InOrganization>(app: &App, permit: &Permit<A>) -> Result<Vec<Team>> {
    Ok(seen(permit).all(app.db.reader()).await?)
}

/// Whether the actor could change who is in it, for deciding what to offer.
pub fn may_staff<A: InOrganization>(permit: &Permit<A>, team: &Team) -> bool {
    permit.clearance().has(Grant::ManageMembers)
        && team.is_manageable_with(permit.powers_everywhere().0, permit.organization())
}

pub(crate) fn seen<A: InOrganization>(permit: &Permit<A>) -> Select<Entity> {
    let own = Entity::find().filter(Column::OrganizationId.eq(permit.organization().id));
    own.filter(permit.clearance().teams_seen()).order_by_asc(lower(Column::Name))
}

fn name_taken(error: Error, team: &Team) -> Error {
    error.if_taken("name", format!("The name {} has already been taken.", team.name))
}
