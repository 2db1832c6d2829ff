use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, TeamId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "teams")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: TeamId,
    pub organization_id: OrganizationId,
    pub name: String,
}

crate::plain_entity!();
