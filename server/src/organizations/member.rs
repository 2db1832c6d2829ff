use sea_orm::entity::prelude::*;
use terrace_model::id::{TeamId, UserId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "team_members")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub user_id: UserId,
    #[sea_orm(primary_key, auto_increment = false)]
    pub team_id: TeamId,
}

crate::plain_entity!();
