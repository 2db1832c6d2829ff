use sea_orm::entity::prelude::*;
use terrace_model::engine::Engine;
use terrace_model::execution::Execution;
use terrace_model::id::{OrganizationId, ProjectId, TeamId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "organizations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: OrganizationId,
    pub name: String,
    pub email: String,
    pub default_project_id: ProjectId,
    pub owners_team_id: TeamId,
    /// For the projects and workspaces that name none.
    pub execution: Execution,
    /// How many plans and applies it may have running. Only a site admin sets it.
    pub concurrency_limit: Option<i32>,
    /// For new workspaces that name none.
    pub engine: Engine,
    /// Whether people's own API tokens work here.
    pub allows_user_tokens: bool,
    /// Whether others than owners may delete a workspace that has resources.
    pub allows_force_delete: bool,
    /// Until it has, a plan that starts need not look for any.
    pub has_had_policies: bool,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
