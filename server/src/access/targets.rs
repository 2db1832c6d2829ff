//! Where each kind of target lives.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QuerySelect, Select};
use terrace_model::id::{Id, Kind, UserId, WorkspaceId, kind};

use super::scopes::{InAccount, InMembership, InProject, InTeam, InWorkspace, Scope, WithHolder, WithSubscriber};
use crate::organizations::{self, Organization};
use crate::platform::db::{Require, with_parent};
use crate::{
    App, Error, Result, accounts, configurations, gates, members, notifications, policies, pools, projects, registry,
    run_triggers, runs, schedules, ssh_keys, states, tags, tasks, teams, variables, vcs, workers, workspaces,
};

pub trait Target: Kind {
    type Scope: Scope;

    fn locate(app: &App, id: Id<Self>) -> impl Future<Output = Result<Self::Scope>> + Send;
}

impl Target for kind::Site {
    type Scope = InAccount;

    async fn locate(_: &App, _: Id<Self>) -> Result<InAccount> {
        Ok(InAccount(None))
    }
}

impl Target for kind::User {
    type Scope = InAccount;

    async fn locate(_: &App, id: UserId) -> Result<InAccount> {
        Ok(InAccount(Some(id)))
    }
}

impl Target for kind::Token {
    type Scope = WithHolder;

    async fn locate(app: &App, id: Id<Self>) -> Result<WithHolder> {
        let token = accounts::token::Entity::find_by_id(id).require(app.db.reader()).await?;
        if let Some(pool) = token.pool_id {
            return Ok(WithHolder::Pool(Box::new(kind::Pool::locate(app, pool).await?)));
        }
        let holder = accounts::entity::Entity::find_by_id(token.user_id.ok_or(Error::NotFound)?);
        let holder = holder.require(app.db.reader()).await?;
        Ok(match holder.team_id {
            Some(team) => WithHolder::Team(Box::new(kind::Team::locate(app, team).await?)),
            None => WithHolder::Account(InAccount(Some(holder.id))),
        })
    }
}

impl Target for kind::Team {
    type Scope = InTeam;

    async fn locate(app: &App, id: Id<Self>) -> Result<InTeam> {
        let team = teams::Entity::find_by_id(id).require(app.db.reader()).await?;
        Ok(InTeam { organization: kind::Organization::locate(app, team.organization_id).await?, team })
    }
}

impl Target for kind::Membership {
    type Scope = InMembership;

    async fn locate(app: &App, id: Id<Self>) -> Result<InMembership> {
        let row = members::Entity::find_by_id(id).require(app.db.reader()).await?;
        Ok(InMembership {
            organization: kind::Organization::locate(app, row.organization_id).await?,
            user: row.user_id,
        })
    }
}

impl Target for kind::Project {
    type Scope = InProject;

    async fn locate(app: &App, id: Id<Self>) -> Result<InProject> {
        use projects::entity::{Column, Entity};
        let owner = locate_parent::<kind::Organization, _>(app, Entity::find_by_id(id), Column::OrganizationId);
        Ok(InProject { organization: owner.await?, project: Some(id) })
    }
}

impl Target for kind::VariableSet {
    type Scope = InProject;

    async fn locate(app: &App, id: Id<Self>) -> Result<InProject> {
        let set = variables::sets::entity::Entity::find_by_id(id).require(app.db.reader()).await?;
        Ok(InProject {
            organization: kind::Organization::locate(app, set.organization_id).await?,
            project: set.project_id,
        })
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
        use workspaces::entity::{Column, Entity};
        let owner = (organizations::entity::Entity, organizations::entity::Column::Id);
        match with_parent(Entity::find_by_id(id), Column::OrganizationId, owner).one(app.db.reader()).await? {
            Some((workspace, Some(organization))) => Ok(InWorkspace { organization, workspace }),
            _ => Err(Error::NotFound),
        }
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

impl Target for kind::Agent {
    type Scope = Organization;

    async fn locate(app: &App, id: Id<Self>) -> Result<Organization> {
        let worker = workers::presence::entity::Entity::find_by_id(id.worker()).require(app.db.reader()).await?;
        kind::Pool::locate(app, worker.pool_id.ok_or(Error::NotFound)?).await
    }
}

impl Target for kind::Notification {
    type Scope = WithSubscriber;

    async fn locate(app: &App, id: Id<Self>) -> Result<WithSubscriber> {
        let row = notifications::entity::Entity::find_by_id(id).require(app.db.reader()).await?;
        Ok(match row.workspace_id {
            Some(id) => WithSubscriber::Workspace(Box::new(kind::Workspace::locate(app, id).await?)),
            None => WithSubscriber::Team(Box::new(kind::Team::locate(app, row.team_id.ok_or(Error::NotFound)?).await?)),
        })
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
    Pool in Organization: pools::entity, OrganizationId;
    SshKey in Organization: ssh_keys::entity, OrganizationId;
    Connection in Organization: vcs::connections::entity, OrganizationId;
    Delivery in Connection: vcs::deliveries::entity, ConnectionId;
    Pull in Organization: vcs::pulls::entity, OrganizationId;
    Configuration in Workspace: configurations::entity, WorkspaceId;
    Run in Workspace: runs::entity, WorkspaceId;
    State in Workspace: states::entity, WorkspaceId;
    Output in State: states::output, StateId;
    Policy in Organization: policies::entity, OrganizationId;
    PolicySet in Organization: policies::sets::entity, OrganizationId;
    PolicyVersion in PolicySet: policies::versions::entity, SetId;
    Module in Organization: registry::entity, OrganizationId;
    ModuleVersion in Module: registry::versions::entity, ModuleId;
    Task in Organization: tasks::entity, OrganizationId;
    Attachment in Workspace: tasks::attachments::entity, WorkspaceId;
    Stage in Run: gates::stage, RunId;
    Check in Run: gates::check, RunId;
    Schedule in Workspace: schedules::entity, WorkspaceId;
    RunTrigger in Workspace: run_triggers::entity, WorkspaceId;
}
