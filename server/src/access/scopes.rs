//! The kinds of place in which grants differ, and what an actor may do in each.

use terrace_model::grants::{Grant, Grants};
use terrace_model::id::{ProjectId, UserId, WorkspaceId};

use super::{Actor, Clearance};
use crate::organizations::Organization;
use crate::teams::Team;
use crate::workspaces::{self, Workspace};
use crate::{App, Result};

/// What an actor may do in one place, and in the organization around it.
pub type Standing = (Grants, Clearance);

pub trait Scope: Clone + Send + Sync {
    /// `None` if the actor may not know that this exists.
    fn standing(&self, app: &App, actor: &Actor) -> impl Future<Output = Result<Option<Standing>>> + Send;

    fn organization(&self) -> Option<&Organization>;

    fn workspace(&self) -> Option<WorkspaceId> {
        None
    }
}

/// One person's account, or the site itself.
#[derive(Clone)]
pub struct InAccount(pub(super) Option<UserId>);

#[derive(Clone)]
pub struct InWorkspace {
    pub(super) organization: Organization,
    pub(super) workspace: Workspace,
}

/// A project, or for what no project owns, the organization.
#[derive(Clone)]
pub struct InProject {
    pub(super) organization: Organization,
    pub(super) project: Option<ProjectId>,
}

#[derive(Clone)]
pub struct InTeam {
    pub(super) organization: Organization,
    pub(super) team: Team,
}

#[derive(Clone)]
pub struct InMembership {
    pub(super) organization: Organization,
    pub(super) user: Option<UserId>,
}

#[derive(Clone)]
pub enum WithHolder {
    Account(InAccount),
    Team(Box<InTeam>),
    Pool(Box<Organization>),
}

/// Whose a notification is.
#[derive(Clone)]
pub enum WithSubscriber {
    Workspace(Box<InWorkspace>),
    Team(Box<InTeam>),
}

impl Scope for WithSubscriber {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        match self {
            Self::Workspace(workspace) => workspace.standing(app, actor).await,
            Self::Team(team) => Ok(team.standing(app, actor).await?.map(|(grants, clearance)| {
                (Grants::default().and(grants.has(Grant::ManageTeams), &[Grant::ManageWorkspace]), clearance)
            })),
        }
    }

    fn organization(&self) -> Option<&Organization> {
        Some(self.as_ref())
    }

    fn workspace(&self) -> Option<WorkspaceId> {
        if let Self::Workspace(place) = self { place.workspace() } else { None }
    }
}

impl AsRef<Organization> for WithSubscriber {
    fn as_ref(&self) -> &Organization {
        match self {
            Self::Workspace(place) => &place.organization,
            Self::Team(team) => &team.organization,
        }
    }
}

impl Scope for InAccount {
    async fn standing(&self, _: &App, actor: &Actor) -> Result<Option<Standing>> {
        let Some(person) = actor.person().filter(|person| person.is_human() && !person.suspended) else {
            return Ok(None);
        };
        let own = if self.0 == Some(person.id) { Grants::holder() } else { Grants::default() };
        let grants = own.and(person.site_admin, &[Grant::AdministerSite]);
        Ok((grants != Grants::default()).then(|| (grants, Clearance::default())))
    }

    fn organization(&self) -> Option<&Organization> {
        None
    }
}

impl Scope for WithHolder {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        match self {
            Self::Account(account) => account.standing(app, actor).await,
            Self::Team(team) => team.standing(app, actor).await,
            Self::Pool(organization) => Ok(organization.standing(app, actor).await?.map(|(grants, clearance)| {
                (Grants::default().and(grants.has(Grant::ManageAgentPools), &[Grant::ManageTokens]), clearance)
            })),
        }
    }

    fn organization(&self) -> Option<&Organization> {
        match self {
            Self::Account(_) => None,
            Self::Team(team) => team.organization(),
            Self::Pool(organization) => Some(organization),
        }
    }
}

impl Scope for Organization {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        Ok(Clearance::of(app.db.reader(), actor, self).await?.map(|clearance| (clearance.everywhere, clearance)))
    }

    fn organization(&self) -> Option<&Organization> {
        Some(self)
    }
}

impl Scope for InWorkspace {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        if let Actor::Job(job) = actor {
            let grants = match job.workspace == self.workspace.id {
                true => Some(Grants::job(job.phase)),
                false => {
                    workspaces::sharing::is_shared(app, &self.workspace, job.workspace).await?.then(Grants::consumer)
                }
            };
            return Ok(grants.map(|grants| (grants, grants.into())));
        }
        let Some((_, clearance)) = self.organization.standing(app, actor).await? else { return Ok(None) };
        let territory = clearance.in_workspaces(app.db.reader(), std::slice::from_ref(&self.workspace)).await?;
        let grants = territory.in_workspace(&self.workspace).0;
        Ok(grants.has(Grant::SeeWorkspace).then_some((grants, clearance)))
    }

    fn organization(&self) -> Option<&Organization> {
        Some(&self.organization)
    }

    fn workspace(&self) -> Option<WorkspaceId> {
        Some(self.workspace.id)
    }
}

impl Scope for InProject {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        let Some((everywhere, clearance)) = self.organization.standing(app, actor).await? else { return Ok(None) };
        let Some(project) = self.project else { return Ok(Some((everywhere, clearance))) };
        let grants = clearance.in_projects(app.db.reader()).await?.in_project(project).0;
        let is_seen = grants.has(Grant::SeeProject) || clearance.sees_project(app.db.reader(), project).await?;
        Ok(is_seen.then(|| (grants.and(true, &[Grant::SeeProject]), clearance)))
    }

    fn organization(&self) -> Option<&Organization> {
        Some(&self.organization)
    }
}

impl Scope for InTeam {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        let standing = self.organization.standing(app, actor).await?;
        let standing =
            standing.filter(|(grants, clearance)| grants.has(Grant::Browse) && clearance.sees_team(&self.team));
        Ok(standing.map(|(mut grants, clearance)| {
            if !self.team.is_manageable_with(grants, &self.organization) {
                use Grant::*;
                grants = grants.without(&[ManageMembers, ManageTeams, ManageTeamRights, ManageTokens]);
            }
            let is_member = clearance.teams.contains(&self.team.id) && actor.person().is_some_and(|one| one.is_human());
            (grants.and(is_member && self.team.members_manage_tokens, &[Grant::ManageTokens]), clearance)
        }))
    }

    fn organization(&self) -> Option<&Organization> {
        Some(&self.organization)
    }
}

impl Scope for InMembership {
    async fn standing(&self, app: &App, actor: &Actor) -> Result<Option<Standing>> {
        let is_own = self.user.is_some() && self.user == actor.user_id();
        let standing = self.organization.standing(app, actor).await?.filter(|(grants, _)| grants.has(Grant::Browse));
        Ok(standing.map(|(grants, clearance)| (grants.and(is_own, &[Grant::ManageMembership]), clearance)))
    }

    fn organization(&self) -> Option<&Organization> {
        Some(&self.organization)
    }
}

impl AsRef<Organization> for Organization {
    fn as_ref(&self) -> &Organization {
        self
    }
}

macro_rules! in_organization {
    ($($scope:ty),*) => {
        $(impl AsRef<Organization> for $scope {
            fn as_ref(&self) -> &Organization {
                &self.organization
            }
        })*
    };
}

in_organization!(InWorkspace, InProject, InTeam, InMembership);
