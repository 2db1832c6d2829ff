//! Who may do what. A service takes a [`Permit`], and only this module can make one.

pub mod actions;
mod bearer;
mod targets;

use std::marker::PhantomData;

pub(crate) use bearer::{Bearer, bearer_token};
use sea_orm::{EntityTrait, QueryFilter};
pub(crate) use targets::memberships;
pub use targets::{InWorkspace, Scope, Target};
use terrace_model::grants::{Grant, Grants};
use terrace_model::id::{Id, OrganizationId, RunId, StateId, UserId, WorkspaceId, kind};
use terrace_model::lifecycle::Phase;

use crate::accounts::User;
use crate::organizations::{self, Organization};
use crate::platform::db::{Require, named};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result};

#[derive(Debug, Clone)]
pub enum Actor {
    User(Person),
    Job(JobAccess),
    /// Terrace itself, or someone at the server's command line, who holds its key anyway.
    System,
}

#[derive(Debug, Clone)]
pub struct Person {
    pub id: UserId,
    pub name: String,
    pub email: String,
    pub site_admin: bool,
    /// Set for the account behind an organization's token.
    pub service_of: Option<OrganizationId>,
}

/// An engine, running one phase of one run.
#[derive(Debug, Clone)]
pub struct JobAccess {
    pub(crate) run: RunId,
    pub(crate) phase: Phase,
    pub(crate) organization: OrganizationId,
    pub(crate) workspace: WorkspaceId,
    /// The state that was current when the plan started.
    pub(crate) planned_state: Option<StateId>,
}

impl From<User> for Person {
    fn from(user: User) -> Self {
        let User { id, name, email, site_admin, service_of, .. } = user;
        Self { id, name, email, site_admin, service_of }
    }
}

pub trait Action {
    type Target: Target;
    const NEEDS: Grant;
    /// Its name in the audit trail.
    const NAME: &str;
}

/// An action on an organization or on something in it.
pub trait InOrganization: Action<Target: Target<Scope: AsRef<Organization>>> {}

impl<A: Action<Target: Target<Scope: AsRef<Organization>>>> InOrganization for A {}

type ScopeOf<A> = <<A as Action>::Target as Target>::Scope;

/// What an actor could do in one place, for deciding what to offer. It permits nothing.
#[derive(Clone, Copy)]
pub struct Powers(Grants);

impl Powers {
    /// Those of an organization's owner.
    pub(crate) fn all() -> Self {
        Self(Grants::all())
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
    action: PhantomData<fn() -> A>,
}

impl Actor {
    pub async fn permit<A: Action>(&self, app: &App, target: Id<A::Target>) -> Result<Permit<A>> {
        self.permit_in(app, target, A::Target::locate(app, target).await?).await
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
        let grants = match self {
            Self::System => Grants::all(),
            // To someone with no access at all, the target does not exist.
            _ => scope.grants(app, self).await?.ok_or(Error::NotFound)?,
        };
        Permit::checked(self.clone(), target, scope, grants)
    }

    pub fn user_id(&self) -> Option<UserId> {
        self.person().map(|person| person.id)
    }

    pub fn person(&self) -> Option<&Person> {
        match self {
            Self::User(person) => Some(person),
            Self::Job(_) | Self::System => None,
        }
    }

    pub(crate) fn job(&self) -> Option<&JobAccess> {
        match self {
            Self::Job(job) => Some(job),
            Self::User(_) | Self::System => None,
        }
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::User(person) => person.name.clone(),
            Self::Job(job) => job.run.to_string(),
            Self::System => "(system)".to_owned(),
        }
    }
}

async fn organization_named(app: &App, name: &str) -> Result<Organization> {
    use organizations::entity::{Column, Entity};
    Entity::find().filter(named(Column::Name, name)).require(app.db.reader()).await
}

impl<A: Action> Permit<A> {
    fn checked(actor: Actor, target: Id<A::Target>, scope: ScopeOf<A>, grants: Grants) -> Result<Self> {
        grants
            .has(A::NEEDS)
            .then_some(Self { actor, target, scope, grants, action: PhantomData })
            .ok_or(Error::Forbidden)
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
        Permit::checked(self.actor.clone(), self.target, self.scope.clone(), self.grants)
    }

    pub(crate) fn organization_id(&self) -> Option<OrganizationId> {
        self.scope.organization().map(|organization| organization.id)
    }
}

impl<A: InOrganization> Permit<A> {
    pub fn organization(&self) -> &Organization {
        self.scope.as_ref()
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
        Permit::checked(self.actor.clone(), self.workspace().id, self.scope.clone(), self.grants)
    }
}
