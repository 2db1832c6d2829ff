//! Where each kind of target lives, and what an actor may do there.

use sea_orm::sea_query::SelectStatement;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, QueryTrait, Select};
use terrace_model::grants::Grants;
use terrace_model::id::{Id, Kind, UserId, WorkspaceId, kind};

use super::Actor;
use crate::organizations::{self, Organization, member};
use crate::platform::db::Require;
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, accounts, configurations, projects, runs, ssh_keys, states, tags, variables};

pub trait Target: Kind {
    type Scope: Scope;

    fn locate(app: &App, id: Id<Self>) -> impl Future<Output = Result<Self::Scope>> + Send;
}

pub trait Scope: Clone + Send + Sync {
    /// `None` if the actor may not know that this exists.
    fn grants(&self, app: &App, actor: &Actor) -> impl Future<Output = Result<Option<Grants>>> + Send;

    fn organization(&self) -> Option<&Organization>;
}

/// One person's account, or the site itself.
#[derive(Clone)]
pub struct InAccount(Option<UserId>);

#[derive(Clone)]
pub struct InWorkspace {
    pub(super) organization: Organization,
    pub(super) workspace: Workspace,
}

/// The ids of the teams that a user is in.
pub(crate) fn memberships(user: UserId) -> SelectStatement {
    member::Entity::find()
        .select_only()
        .column(member::Column::TeamId)
        .filter(member::Column::UserId.eq(user))
        .into_query()
}

impl Scope for InAccount {
    async fn grants(&self, _: &App, actor: &Actor) -> Result<Option<Grants>> {
        Ok(actor
            .person()
            .filter(|person| self.0 == Some(person.id) && person.service_of.is_none())
            .map(|_| Grants::holder()))
    }

    fn organization(&self) -> Option<&Organization> {
        None
    }
}

impl Scope for Organization {
    async fn grants(&self, app: &App, actor: &Actor) -> Result<Option<Grants>> {
        Ok(match actor {
            Actor::User(person) if person.service_of == Some(self.id) => Some(Grants::organization_token()),
            Actor::User(person) => {
                let owner = member::Entity::find_by_id((person.id, self.owners_team_id)).one(app.db.reader()).await?;
                owner.map(|_| Grants::all())
            }
            Actor::Job(job) => (job.organization == self.id).then(Grants::visitor),
            Actor::System => Some(Grants::all()),
        })
    }

    fn organization(&self) -> Option<&Organization> {
        Some(self)
    }
}

impl Scope for InWorkspace {
    async fn grants(&self, app: &App, actor: &Actor) -> Result<Option<Grants>> {
        match actor {
            Actor::Job(job) if job.workspace == self.workspace.id => Ok(Some(Grants::job(job.phase))),
            Actor::Job(job) => {
                Ok(workspaces::sharing::is_shared(app, &self.workspace, job.workspace).await?.then(Grants::consumer))
            }
            Actor::User(_) | Actor::System => self.organization.grants(app, actor).await,
        }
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

impl AsRef<Organization> for InWorkspace {
    fn as_ref(&self) -> &Organization {
        &self.organization
    }
}

impl Target for kind::User {
    type Scope = InAccount;

    async fn locate(_: &App, id: UserId) -> Result<InAccount> {
        Ok(InAccount(Some(id)))
    }
}

impl Target for kind::Token {
    type Scope = InAccount;

    async fn locate(app: &App, id: Id<Self>) -> Result<InAccount> {
        let token = accounts::token::Entity::find_by_id(id).one(app.db.reader()).await?;
        Ok(InAccount(token.and_then(|token| token.user_id)))
    }
}

impl Target for kind::Organization {
    type Scope = Organization;

    async fn locate(app: &App, id: Id<Self>) -> Result<Organization> {
        organizations::entity::Entity::find_by_id(id).require(app.db.reader()).await
    }
}

impl Target for kind::Workspace {
    type Scope = InWorkspace;

    async fn locate(app: &App, id: WorkspaceId) -> Result<InWorkspace> {
        let workspace = workspaces::entity::Entity::find_by_id(id).require(app.db.reader()).await?;
        Ok(InWorkspace { organization: kind::Organization::locate(app, workspace.organization_id).await?, workspace })
    }
}

/// Locates the parent whose id is in `column` of the selected row.
async fn locate_parent<P: Target, E: EntityTrait>(app: &App, row: Select<E>, column: E::Column) -> Result<P::Scope> {
    let parent = row.select_only().column(column).into_tuple::<Id<P>>().one(app.db.reader()).await?;
    P::locate(app, parent.ok_or(Error::NotFound)?).await
}

impl Target for kind::Tag {
    type Scope = Organization;

    async fn locate(app: &App, id: Id<Self>) -> Result<Organization> {
        use tags::entity::{Column, Entity};
        locate_parent::<kind::Organization, _>(app, Entity::find().filter(Column::TagId.eq(id)), Column::OrganizationId)
            .await
    }
}

impl Target for kind::RunEvent {
    type Scope = InWorkspace;

    async fn locate(app: &App, id: Id<Self>) -> Result<InWorkspace> {
        use runs::timeline::entity::{Column, Entity};
        locate_parent::<kind::Run, _>(app, Entity::find().filter(Column::PublicId.eq(id)), Column::RunId).await
    }
}

macro_rules! children {
    ($($child:ident in $parent:ident: $($table:ident)::+, $column:ident;)*) => {
        $(impl Target for kind::$child {
            type Scope = <kind::$parent as Target>::Scope;

            async fn locate(app: &App, id: Id<Self>) -> Result<Self::Scope> {
                use $($table)::+::{Column, Entity};
                locate_parent::<kind::$parent, _>(app, Entity::find_by_id(id), Column::$column).await
            }
        })*
    };
}

children! {
    Project in Organization: projects::entity, OrganizationId;
    SshKey in Organization: ssh_keys::entity, OrganizationId;
    VariableSet in Organization: variables::sets::entity, OrganizationId;
    Configuration in Workspace: configurations::entity, WorkspaceId;
    Run in Workspace: runs::entity, WorkspaceId;
    State in Workspace: states::entity, WorkspaceId;
    Output in State: states::output, StateId;
}
