//! Who may do what. A service takes a [`Permit`], and only this module can make one.

pub mod actions;
mod actor;
mod bearer;
mod clearance;
mod scopes;
mod targets;

use std::marker::PhantomData;

pub use actor::{Actor, JobAccess, Person};
pub(crate) use bearer::{Bearer, bearer_token};
pub use clearance::{Clearance, Territory};
pub use scopes::{InWorkspace, Scope};
use sea_orm::{EntityTrait, QueryFilter};
pub use targets::Target;
use terrace_model::grants::{Grant, Grants};
use terrace_model::id::{Id, OrganizationId, SiteId, WorkspaceId, kind};

use crate::organizations::{self, Organization};
use crate::platform::db::{Require, named};
use crate::teams::Team;
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result};

pub trait Action {
    type Target: Target;
    const NEEDS: Grant;
    /// Its name in the audit trail.
    const NAME: &str;
    /// Whether those who are refused may not even know that the target exists.
    const HIDES: bool;
}

/// An action on an organization or on something in it.
pub trait InOrganization: Action<Target: Target<Scope: AsRef<Organization>>> {}

impl<A: Action<Target: Target<Scope: AsRef<Organization>>>> InOrganization for A {}

type ScopeOf<A> = <<A as Action>::Target as Target>::Scope;

/// What an actor could do in one place, for deciding what to offer. It permits nothing.
#[derive(Clone, Copy, Default)]
pub struct Powers(pub(crate) Grants);

impl Powers {
    /// Those of an organization's owner.
    pub(crate) fn all() -> Self {
        Self(Grants::all())
    }

    /// In organizations that a person belongs to, with one query.
    pub(crate) async fn in_each(app: &App, actor: &Actor, all: &[Organization]) -> Result<Vec<Self>> {
        let teams = Clearance::teams_of(app.db.reader(), actor, all).await?;
        let own =
            |of: &Organization| teams.iter().filter(|team| team.organization_id == of.id).cloned().collect::<Vec<_>>();
        Ok(all.iter().map(|of| Self(Clearance::through(&own(of), of).everywhere)).collect())
    }

    pub fn may<B: Action>(self) -> bool {
        self.0.has(B::NEEDS)
    }
}

/// Proof that an actor may do `A` to one target.
pub struct Permit<A: Action> {
    actor: Actor,
    target: Id<A::Target>,
    scope: ScopeOf<A>,
    grants: Grants,
    clearance: Clearance,
    action: PhantomData<fn() -> A>,
}

impl Actor {
    pub async fn permit<A: Action>(&self, app: &App, target: Id<A::Target>) -> Result<Permit<A>> {
        self.permit_in(app, target, A::Target::locate(app, target).await?).await
    }

    pub async fn permit_site<A: Action<Target = kind::Site>>(&self, app: &App) -> Result<Permit<A>> {
        self.permit(app, SiteId::THIS).await
    }

    /// A permit on the actor's own account.
    pub async fn own<A: Action<Target = kind::User>>(&self, app: &App) -> Result<Permit<A>> {
        self.permit(app, self.user_id().ok_or(Error::NotFound)?).await
    }

    pub async fn permit_organization<A>(&self, app: &App, name: &str) -> Result<Permit<A>>
    where
        A: Action<Target = kind::Organization>,
    {
        let organization = organization_named(app, name).await?;
        self.permit_in(app, organization.id, organization).await
    }

    pub async fn permit_workspace<A>(&self, app: &App, organization: &str, name: &str) -> Result<Permit<A>>
    where
        A: Action<Target = kind::Workspace>,
    {
        use workspaces::entity::{Column, Entity};
        let organization = organization_named(app, organization).await?;
        let within = Entity::find().filter(sea_orm::ColumnTrait::eq(&Column::OrganizationId, organization.id));
        let is_own_job = self.job().is_some_and(|job| job.organization == organization.id);
        let permit = async {
            let workspace = within.filter(named(Column::Name, name)).require(app.db.reader()).await?;
            self.permit_in(app, workspace.id, InWorkspace { organization, workspace }).await
        };
        match permit.await {
            // An engine drops the text of a 404, and then tries to create the workspace.
            Err(Error::NotFound) if is_own_job => Err(Error::Denied(format!(
                "The workspace {name} does not exist, or does not share its state with this run's workspace. \
                 Sharing is in its settings."
            ))),
            other => other,
        }
    }

    async fn permit_in<A: Action>(&self, app: &App, target: Id<A::Target>, scope: ScopeOf<A>) -> Result<Permit<A>> {
        let standing = match self {
            Self::System => (Grants::all(), Grants::all().into()),
            // To someone with no access at all, the target does not exist.
            _ => scope.standing(app, self).await?.ok_or(Error::NotFound)?,
        };
        Permit::checked(self.clone(), target, scope, standing)
    }
}

async fn organization_named(app: &App, name: &str) -> Result<Organization> {
    use organizations::entity::{Column, Entity};
    Entity::find().filter(named(Column::Name, name)).require(app.db.reader()).await
}

impl<A: Action> Permit<A> {
    fn checked(actor: Actor, target: Id<A::Target>, scope: ScopeOf<A>, standing: scopes::Standing) -> Result<Self> {
        let (grants, clearance) = standing;
        match grants.has(A::NEEDS) {
            true => Ok(Self { actor, target, scope, grants, clearance, action: PhantomData }),
            false => Err(if A::HIDES { Error::NotFound } else { Error::Forbidden }),
        }
    }

    fn standing(&self) -> scopes::Standing {
        (self.grants, self.clearance.clone())
    }

    /// Whether it would be given again now.
    pub async fn still_holds(&self, app: &App) -> bool {
        self.actor.permit::<A>(app, self.target).await.is_ok()
    }

    pub fn actor(&self) -> &Actor {
        &self.actor
    }

    pub fn target(&self) -> Id<A::Target> {
        self.target
    }

    /// Whether the actor could also do `B` here, for deciding what to offer.
    pub fn may<B: Action>(&self) -> bool {
        self.grants.has(B::NEEDS)
    }

    pub fn powers(&self) -> Powers {
        Powers(self.grants)
    }

    /// Another permit on the same target, without a query.
    pub fn also<B: Action<Target = A::Target>>(&self) -> Result<Permit<B>> {
        Permit::checked(self.actor.clone(), self.target, self.scope.clone(), self.standing())
    }

    pub(crate) fn organization_id(&self) -> Option<OrganizationId> {
        self.scope.organization().map(|organization| organization.id)
    }

    pub(crate) fn workspace_id(&self) -> Option<WorkspaceId> {
        self.scope.workspace()
    }
}

impl<A: InOrganization> Permit<A> {
    pub fn organization(&self) -> &Organization {
        self.scope.as_ref()
    }

    pub(crate) fn clearance(&self) -> &Clearance {
        &self.clearance
    }

    /// Those that hold throughout the organization.
    pub fn powers_everywhere(&self) -> Powers {
        self.clearance.powers()
    }

    pub async fn powers_in(&self, app: &App, workspaces: &[Workspace]) -> Result<Territory> {
        self.clearance.in_workspaces(app.db.reader(), workspaces).await
    }

    pub async fn powers_in_projects(&self, app: &App) -> Result<Territory> {
        self.clearance.in_projects(app.db.reader()).await
    }

    /// A permit on the target's organization, without a query.
    pub fn on_organization<B: Action<Target = kind::Organization>>(&self) -> Result<Permit<B>> {
        let (organization, standing) = (self.organization(), (self.clearance.everywhere, self.clearance.clone()));
        Permit::checked(self.actor.clone(), organization.id, organization.clone(), standing)
    }

    /// A permit on something in the same organization that a request's `field` names.
    pub async fn on_named<B: InOrganization>(
        &self,
        app: &App,
        field: &'static str,
        id: Id<B::Target>,
    ) -> Result<Permit<B>> {
        match self.actor.permit::<B>(app, id).await {
            Ok(permit) if permit.organization().id == self.organization().id => Ok(permit),
            Ok(_) | Err(Error::NotFound) => Err(Error::unknown(field, id)),
            Err(other) => Err(other),
        }
    }
}

impl<A: Action<Target = kind::Team>> Permit<A> {
    /// The team as it was when the permit was made.
    pub fn team(&self) -> &Team {
        &self.scope.team
    }
}

impl<A: Action<Target: Target<Scope = InWorkspace>>> Permit<A> {
    /// The workspace as it was when the permit was made. A change must lock it and read it again.
    pub fn workspace(&self) -> &Workspace {
        &self.scope.workspace
    }

    /// For an address that names both the target and its workspace.
    pub fn within(self, workspace: WorkspaceId) -> Result<Self> {
        (self.workspace().id == workspace).then_some(self).ok_or(Error::NotFound)
    }

    /// A permit on the target's workspace, without a query.
    pub fn on_workspace<B: Action<Target = kind::Workspace>>(&self) -> Result<Permit<B>> {
        Permit::checked(self.actor.clone(), self.workspace().id, self.scope.clone(), self.standing())
    }
}
