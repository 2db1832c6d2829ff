//! The approval rule of a workspace: its own, or else its project's.

use sea_orm::{ConnectionTrait, EntityTrait};
use terrace_model::approval::{Changes, Rule};
use terrace_model::id::ProjectId;

use crate::access::{InOrganization, Permit};
use crate::jsonapi::id_in;
use crate::platform::db::{Require, Tx, require_all};
use crate::workspaces::Workspace;
use crate::{Result, projects, teams};

const TEAMS: &str = "approver-team-ids";

pub(crate) async fn of_workspace(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Rule> {
    match &workspace.approvals {
        Some(own) => Ok(own.0.clone()),
        None => of_project(db, workspace.project_id).await,
    }
}

pub(crate) async fn of_project(db: &impl ConnectionTrait, id: ProjectId) -> Result<Rule> {
    Ok(projects::entity::Entity::find_by_id(id).require(db).await?.approvals.0)
}

/// A team that is added must be one that the actor can see.
pub(crate) async fn changed<A: InOrganization>(
    tx: &Tx,
    permit: &Permit<A>,
    old: Rule,
    changes: Changes,
) -> Result<Rule> {
    let added: Vec<_> = changes.teams.iter().flatten().filter(|team| !old.teams.contains(team)).copied().collect();
    require_all(tx, TEAMS, teams::seen(permit), teams::Column::Id, &added).await?;
    Ok(old.changed(changes)?)
}

/// From the API's attributes. `None` if none was given.
pub(crate) fn changes(
    (required, on_destroy): (Option<u32>, Option<u32>),
    teams: Option<Vec<String>>,
    allow_self: Option<bool>,
) -> Result<Option<Changes>> {
    let teams = teams.map(|ids| ids.iter().map(|id| id_in(TEAMS, id)).collect()).transpose()?;
    Ok(Some(Changes { required, on_destroy, teams, allow_self }).filter(|given| *given != Changes::default()))
}

crate::jsonapi::shape! {
    pub ApprovalRule from (rule: &Rule) {
        required_approvals: u32 = rule.required,
        /// In all, for a plan that destroys or replaces something.
        required_approvals_on_destroy: u32 = rule.on_destroy,
        /// With none, whoever may apply approves.
        approver_team_ids: Vec<String> = rule.teams.iter().map(ToString::to_string).collect::<Vec<_>>(),
        allow_self_approval: bool = rule.allow_self,
    }
}
