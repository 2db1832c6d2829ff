use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, TokenId, UserId, WorkspaceId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "audit_events")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub at: DateTimeUtc,
    pub organization_id: Option<OrganizationId>,
    pub actor_id: Option<UserId>,
    pub actor_name: String,
    pub token_id: Option<TokenId>,
    pub address: Option<String>,
    /// The workspace that the target is, or is in.
    pub workspace_id: Option<WorkspaceId>,
    pub action: String,
    pub target: String,
    /// In place of `details`, if they have a variable's values, which are never stored in clear.
    pub sealed_details: Option<Vec<u8>>,
    pub details: Json,
}

crate::plain_entity!();
