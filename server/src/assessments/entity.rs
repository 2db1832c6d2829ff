use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, RunId, WorkspaceId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "workspace_health")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub workspace_id: WorkspaceId,
    pub organization_id: OrganizationId,
    /// The latest assessment.
    pub run_id: RunId,
    /// The latest that succeeded, which has the diffs.
    pub plan_run_id: Option<RunId>,
    pub findings: crate::platform::Json<terrace_model::health::Findings>,
    pub is_well: bool,
    pub assessed_at: DateTimeUtc,
}

crate::plain_entity!();
