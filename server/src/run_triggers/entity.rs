use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, RunId, RunTriggerId, WorkspaceId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "run_triggers")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: RunTriggerId,
    pub organization_id: OrganizationId,
    /// Where it starts runs.
    pub workspace_id: WorkspaceId,
    pub source_id: WorkspaceId,
    pub needs_new_outputs: bool,
    /// The latest apply that set it off.
    pub source_run_id: Option<RunId>,
    /// It has been set off, and waits for the triggered runs upstream.
    pub is_due: bool,
    /// Set until that run's end has been passed on downstream.
    pub started_run_id: Option<RunId>,
    /// Why it started no run when it was last due.
    pub problem: Option<String>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
