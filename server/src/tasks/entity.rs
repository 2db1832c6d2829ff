use sea_orm::entity::prelude::*;
use terrace_model::gates::{Level, Stage};
use terrace_model::id::{OrganizationId, TaskId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "tasks")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: TaskId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub description: String,
    pub sealed_receiver: Vec<u8>,
    /// Terrace's address when the task was saved, for a server that has no public one.
    pub base_url: String,
    pub is_enabled: bool,
    /// It runs in every workspace, whatever their admins choose.
    pub is_global: bool,
    pub global_stages: crate::platform::Json<Vec<Stage>>,
    pub global_level: Level,
}

crate::plain_entity!();
