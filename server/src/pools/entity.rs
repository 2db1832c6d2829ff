use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, PoolId};

#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "agent_pools")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: PoolId,
    pub organization_id: OrganizationId,
    pub name: String,
    /// Whether every workspace that is not excluded may use it, and not only those that are allowed.
    pub serves_all: bool,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
