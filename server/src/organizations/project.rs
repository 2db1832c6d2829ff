use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, ProjectId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "projects")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ProjectId,
    pub organization_id: OrganizationId,
    pub name: String,
}

crate::plain_entity!();
