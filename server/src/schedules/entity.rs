use sea_orm::entity::prelude::*;
use terrace_model::id::{RunId, ScheduleId, WorkspaceId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "schedules")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ScheduleId,
    pub workspace_id: WorkspaceId,
    pub cron: String,
    pub time_zone: String,
    pub operation: super::Operation,
    pub auto_apply: bool,
    pub due_at: Option<DateTimeUtc>,
    /// The latest that it started.
    pub run_id: Option<RunId>,
    /// Why it started none when it was last due.
    pub problem: Option<String>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
