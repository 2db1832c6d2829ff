//! What an actor has in one organization, and so what its lists may hold. Nothing is cached: a change holds at once.

use sea_orm::sea_query::SelectStatement;
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use terrace_model::grants::{Grant, Grants};
use terrace_model::id::{ProjectId, TeamId};

use super::{Action, Actor, Person, Powers};
use crate::accounts::AccountKind;
use crate::organizations::Organization;
use crate::teams::access::entity::{Column, Entity, Model as Access};
use crate::teams::{self, Visibility, roster};
use crate::workspaces::{self, Workspace};
use crate::{Error, Result, members, projects};

#[derive(Clone, Default)]
pub struct Clearance {
    pub(super) everywhere: Grants,
    pub(crate) teams: Vec<TeamId>,
}

/// An actor's powers in each of the projects and workspaces that were asked about.
pub struct Territory {
    everywhere: Grants,
    rows: Vec<Access>,
}

impl From<Grants> for Clearance {
    fn from(everywhere: Grants) -> Self {
        Self { everywhere, teams: Vec::new() }
    }
}

impl Clearance {
    /// `None` for an outsider.
    pub(crate) async fn of(db: &impl ConnectionTrait, actor: &Actor, of: &Organization) -> Result<Option<Self>> {
        let person = match actor {
            Actor::System => return Ok(Some(Grants::all().into())),
            Actor::Job(job) => {
                return Ok((job.organization == of.id).then(|| Grants::of(&[Grant::SeeOrganization]).into()));
            }
            Actor::User(person) => person,
        };
        match person.kind {
            _ if person.suspended || person.service_of.is_some_and(|own| own != of.id) => Ok(None),
            AccountKind::Organization => Ok(Some(Grants::organization_token().into())),
            AccountKind::Audit => Ok(Some(Grants::of(&[Grant::ReadAudit]).into())),
            AccountKind::Team => {
                let team = teams::Entity::find().filter(teams::Column::Id.is_in(person.team)).one(db).await?;
                Ok(team.map(|team| Self::through(&[team], of)))
            }
            AccountKind::Person => Self::of_person(db, person, of).await,
        }
    }

    async fn of_person(db: &impl ConnectionTrait, person: &Person, of: &Organization) -> Result<Option<Self>> {
        let membership = members::of_user(of.id, person.id);
        let own = teams::Column::Id.in_subquery(roster::teams_of(membership.clone()));
        let teams = teams::Entity::find().filter(own).all(db).await?;
        if teams.is_empty() && membership.one(db).await?.is_none() {
            Ok(None)
        } else if person.token.is_some() && !of.allows_user_tokens {
            Err(Error::Unauthorized)
        } else {
            Ok(Some(Self::through(&teams, of)))
        }
    }

    pub(super) async fn teams_of(
        db: &impl ConnectionTrait,
        actor: &Actor,
        within: &[Organization],
    ) -> Result<Vec<teams::Team>> {
        let joined = members::Entity::find().filter(members::Column::UserId.is_in(actor.user_id()));
        let joined = joined.filter(members::Column::OrganizationId.is_in(within.iter().map(|one| one.id)));
        Ok(teams::Entity::find().filter(teams::Column::Id.in_subquery(roster::teams_of(joined))).all(db).await?)
    }

    pub(super) fn through(teams: &[teams::Team], of: &Organization) -> Self {
        let everywhere = teams.iter().map(|team| team.grants(of)).chain([Grants::member()]).collect::<Grants>();
        Self {
            everywhere: everywhere.and(of.allows_force_delete, &[Grant::ForceDelete]),
            teams: teams.iter().map(|team| team.id).collect(),
        }
    }

    pub(crate) fn powers(&self) -> Powers {
        Powers(self.everywhere)
    }

    pub(crate) fn has(&self, grant: Grant) -> bool {
        self.everywhere.has(grant)
    }

    pub(crate) async fn in_workspaces(&self, db: &impl ConnectionTrait, all: &[Workspace]) -> Result<Territory> {
        let places = Condition::any()
            .add(Column::WorkspaceId.is_in(all.iter().map(|workspace| workspace.id)))
            .add(Column::ProjectId.is_in(all.iter().map(|workspace| workspace.project_id)));
        self.territory(db, places).await
    }

    pub(super) async fn in_projects(&self, db: &impl ConnectionTrait) -> Result<Territory> {
        self.territory(db, Condition::all().add(Column::ProjectId.is_not_null())).await
    }

    async fn territory(&self, db: &impl ConnectionTrait, places: Condition) -> Result<Territory> {
        let is_uniform = self.teams.is_empty() || self.everywhere == Grants::all();
        let rows = if is_uniform { Vec::new() } else { self.rows().filter(places).all(db).await? };
        Ok(Territory { everywhere: self.everywhere, rows })
    }

    /// On the table of workspaces. Access of any kind shows a workspace and its runs.
    pub(crate) fn workspaces(&self) -> Condition {
        self.unless(Grant::SeeWorkspace, || {
            Condition::any()
                .add(workspaces::entity::Column::ProjectId.in_subquery(self.places(Column::ProjectId)))
                .add(workspaces::entity::Column::Id.in_subquery(self.places(Column::WorkspaceId)))
        })
    }

    /// On a column that holds the id of one of the organization's workspaces.
    pub(crate) fn in_workspace_seen(&self, column: impl ColumnTrait) -> Condition {
        self.unless(Grant::SeeWorkspace, || {
            let seen = workspaces::entity::Entity::find().select_only().column(workspaces::entity::Column::Id);
            Condition::all().add(column.in_subquery(seen.filter(self.workspaces()).into_query()))
        })
    }

    /// The same, for a grant that not every kind of access gives.
    pub(crate) async fn in_workspace_allowing<B: Action>(
        &self,
        db: &impl ConnectionTrait,
        column: impl ColumnTrait,
    ) -> Result<Condition> {
        use workspaces::entity::{Column as Place, Entity};
        let mut rows = self.territory(db, Condition::all()).await?.rows;
        rows.retain(|row| row.grants().has(B::NEEDS));
        let places = Condition::any()
            .add(Place::ProjectId.is_in(rows.iter().filter_map(|row| row.project_id)))
            .add(Place::Id.is_in(rows.iter().filter_map(|row| row.workspace_id)));
        let allowed = Entity::find().select_only().column(Place::Id).filter(places).into_query();
        Ok(self.unless(B::NEEDS, || Condition::all().add(column.in_subquery(allowed))))
    }

    /// On a column that holds a project's id. Seeing a workspace shows its project, which the CLIs look for by name.
    pub(crate) fn in_project_seen(&self, column: impl ColumnTrait) -> Condition {
        use workspaces::entity::{Column as Member, Entity};
        self.unless(Grant::SeeProject, || {
            let named = Entity::find().filter(Member::Id.in_subquery(self.places(Column::WorkspaceId)));
            Condition::any()
                .add(column.in_subquery(self.places(Column::ProjectId)))
                .add(column.in_subquery(named.select_only().column(Member::ProjectId).into_query()))
        })
    }

    /// On the table of teams.
    pub(crate) fn teams_seen(&self) -> Condition {
        self.unless(Grant::SeeSecretTeams, || {
            Condition::any()
                .add(teams::Column::Visibility.eq(Visibility::Organization))
                .add(teams::Column::Id.is_in(self.teams.iter().copied()))
        })
    }

    pub(crate) fn sees_team(&self, team: &teams::Team) -> bool {
        self.everywhere.has(Grant::SeeSecretTeams)
            || team.visibility == Visibility::Organization
            || self.teams.contains(&team.id)
    }

    pub(super) async fn sees_project(&self, db: &impl ConnectionTrait, id: ProjectId) -> Result<bool> {
        let project = projects::entity::Entity::find_by_id(id);
        Ok(project.filter(self.in_project_seen(projects::entity::Column::Id)).one(db).await?.is_some())
    }

    fn unless(&self, grant: Grant, narrow: impl FnOnce() -> Condition) -> Condition {
        if self.everywhere.has(grant) { Condition::all() } else { narrow() }
    }

    fn rows(&self) -> Select<Entity> {
        Entity::find().filter(Column::TeamId.is_in(self.teams.iter().copied()))
    }

    fn places(&self, kind: Column) -> SelectStatement {
        self.rows().select_only().column(kind).filter(kind.is_not_null()).into_query()
    }
}

impl Territory {
    pub fn in_workspace(&self, workspace: &Workspace) -> Powers {
        self.sum(|row| row.workspace_id == Some(workspace.id) || row.project_id == Some(workspace.project_id))
    }

    pub(crate) fn allowing<'a, B: Action>(&self, all: &'a [Workspace]) -> impl Iterator<Item = &'a Workspace> {
        all.iter().filter(|workspace| self.in_workspace(workspace).may::<B>())
    }

    pub fn anywhere<B: Action>(&self) -> bool {
        self.sum(|_| true).may::<B>()
    }

    pub fn in_project(&self, project: ProjectId) -> Powers {
        self.sum(|row| row.project_id == Some(project))
    }

    /// The projects in which a team gives the grant, whether or not it also holds everywhere.
    pub(crate) fn projects_with(&self, grant: Grant) -> impl Iterator<Item = ProjectId> {
        self.rows.iter().filter(move |row| row.grants().has(grant)).filter_map(|row| row.project_id)
    }

    fn sum(&self, counts: impl Fn(&Access) -> bool) -> Powers {
        Powers(self.rows.iter().filter(|row| counts(row)).map(Access::grants).chain([self.everywhere]).collect())
    }
}
