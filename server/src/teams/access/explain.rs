//! "Who can do what here, and through which team?" and "What can this person reach?"

use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder};
use terrace_model::grants::{Grant, Grants};
use terrace_model::id::{AccessId, ProjectId, TeamId};
use terrace_model::rights::{Level, Rights};

use super::{Access, Column, Door, Entity};
use crate::access::actions::{ReadReach, ReadTeam};
use crate::access::{InOrganization, Permit, Powers};
use crate::organizations::Organization;
use crate::platform::paging::{Page, PageRequest};
use crate::teams::{self, Team};
use crate::{App, Result, members, projects, workspaces};

#[derive(Clone, PartialEq)]
pub enum Place {
    Organization,
    Project(ProjectId, String),
    Workspace(String),
}

/// One team's access to one place.
#[derive(Clone)]
pub struct Way {
    /// `None` if the reader may not see it.
    pub team: Option<Team>,
    pub place: Place,
    pub rights: Rights,
    /// `None` for a right that holds throughout the organization.
    pub id: Option<AccessId>,
    pub powers: Powers,
}

pub struct Holder {
    pub member: members::Member,
    pub ways: Vec<Way>,
    pub powers: Powers,
}

/// The level that a team's organization-wide rights amount to in every workspace.
fn everywhere(team: &Team, of: &Organization) -> Option<Way> {
    let grants = team.grants(of);
    let levels = [
        (Grant::MoveWorkspaces, Level::Admin),
        (Grant::ManageWorkspace, Level::Maintain),
        (Grant::SeeWorkspace, Level::Read),
    ];
    let (_, level) = levels.into_iter().find(|&(grant, _)| grants.has(grant))?;
    Some(Way {
        team: Some(team.clone()),
        place: Place::Organization,
        rights: Rights::of(level),
        id: None,
        powers: Powers(grants),
    })
}

/// Rows whose place the reader may not see are left out.
async fn ways<A: InOrganization>(app: &App, permit: &Permit<A>, rows: &[Access], teams: &[Team]) -> Result<Vec<Way>> {
    let projects = projects::seen_by_ids(app, permit, rows.iter().filter_map(|row| row.project_id)).await?;
    let workspaces = workspaces::by_ids(app, permit, rows.iter().filter_map(|row| row.workspace_id)).await?;
    let way = |row: &Access| {
        let place = match row.project_id {
            Some(id) => Place::Project(id, projects.get(&id)?.name.clone()),
            None => Place::Workspace(workspaces.iter().find(|one| Some(one.id) == row.workspace_id)?.name.clone()),
        };
        let team = teams.iter().find(|team| team.id == row.team_id).cloned();
        Some(Way { team, place, rights: row.rights.0, id: Some(row.id), powers: Powers(row.grants()) })
    };
    Ok(rows.iter().filter_map(way).collect())
}

/// Every way in, from the widest.
pub async fn ways_in(app: &App, door: &Door) -> Result<Vec<Way>> {
    let (db, of) = (app.db.reader(), door.viewer.organization());
    let teams = teams::Entity::find().filter(teams::Column::OrganizationId.eq(of.id)).all(db).await?;
    let here = Condition::any().add(door.own()).add(Column::ProjectId.eq(door.project));
    let mut all: Vec<_> = teams.iter().filter_map(|team| everywhere(team, of)).collect();
    all.extend(ways(app, &door.viewer, &Entity::find().filter(here).all(db).await?, &teams).await?);
    for way in &mut all {
        way.team.take_if(|team| !door.viewer.clearance().sees_team(team));
    }
    all.sort_by_key(|way| {
        let depth = u8::from(way.id.is_some()) + u8::from(matches!(way.place, Place::Workspace(_)));
        (depth, way.team.as_ref().map(|team| team.name.to_lowercase()))
    });
    Ok(all)
}

/// The people who have any of those ways, those who may apply first.
pub async fn holders(app: &App, door: &Door, ways: &[Way]) -> Result<Vec<Holder>> {
    let mut members =
        members::in_teams(app, &door.viewer, ways.iter().filter_map(|way| Some(way.team.as_ref()?.id))).await?;
    members.retain(|member| member.name.is_some() && !member.suspended);
    let holder = |member: members::Member| {
        let is_own =
            |way: &&Way| way.team.as_ref().is_some_and(|team| member.teams.iter().any(|own| own.id == team.id));
        let ways: Vec<_> = ways.iter().filter(is_own).cloned().collect();
        Holder { powers: Powers(ways.iter().map(|way| way.powers.0).collect::<Grants>()), ways, member }
    };
    let mut all: Vec<_> = members.into_iter().map(holder).collect();
    all.sort_by_key(|holder| (!holder.powers.0.has(Grant::Apply), holder.member.title().to_lowercase()));
    Ok(all)
}

pub async fn of_member(app: &App, permit: &Permit<ReadReach>, page: PageRequest) -> Result<Page<Way>> {
    of_teams(app, permit, &members::read(app, &permit.also()?).await?.teams, page).await
}

pub async fn of_team(app: &App, permit: &Permit<ReadTeam>, page: PageRequest) -> Result<Page<Way>> {
    of_teams(app, permit, std::slice::from_ref(permit.team()), page).await
}

/// What holds throughout the organization comes on top of the first page.
async fn of_teams<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    teams: &[Team],
    page: PageRequest,
) -> Result<Page<Way>> {
    let (ids, clearance): (Vec<TeamId>, _) = (teams.iter().map(|team| team.id).collect(), permit.clearance());
    let seen = Condition::any()
        .add(Condition::all().add(clearance.in_project_seen(Column::ProjectId)).add(Column::ProjectId.is_not_null()))
        .add(
            Condition::all()
                .add(clearance.in_workspace_seen(Column::WorkspaceId))
                .add(Column::WorkspaceId.is_not_null()),
        );
    let rows = Entity::find().filter(Column::TeamId.is_in(ids)).filter(seen);
    let rows =
        page.fetch(app.db.reader(), rows.order_by_asc(Column::ProjectId.is_null()).order_by_asc(Column::Id)).await?;
    let wide = teams.iter().filter(|_| page.number == 1).filter_map(|team| everywhere(team, permit.organization()));
    let items = wide.chain(ways(app, permit, &rows.items, teams).await?).collect();
    Ok(Page { items, request: page, total: rows.total })
}
