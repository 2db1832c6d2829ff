use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, UserId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "users")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: UserId,
    pub name: String,
    pub email: String,
    pub password_hash: String,
    pub site_admin: bool,
    /// Set for the account behind an organization's token, which is no person and has no password.
    pub service_of: Option<OrganizationId>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
