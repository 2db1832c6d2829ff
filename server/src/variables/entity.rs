use sea_orm::entity::prelude::*;
use terrace_model::id::{VariableId, VariableSetId, WorkspaceId};
use terrace_model::variable::Category;

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "variables")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: VariableId,
    pub workspace_id: Option<WorkspaceId>,
    pub set_id: Option<VariableSetId>,
    pub version: i64,
    pub category: Category,
    pub key: String,
    pub sealed_value: Vec<u8>,
    pub description: String,
    pub hcl: bool,
    pub sensitive: bool,
    pub apply_only: bool,
    /// It was imported without its value.
    pub value_missing: bool,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
