use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, ProjectId, VariableSetId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "variable_sets")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: VariableSetId,
    pub organization_id: OrganizationId,
    /// The project that owns it. It then applies nowhere outside that project.
    pub project_id: Option<ProjectId>,
    pub name: String,
    pub description: String,
    pub is_global: bool,
    pub priority: bool,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();
