use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, SshKeyId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "ssh_keys")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: SshKeyId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub sealed_key: Vec<u8>,
    /// Whether it has the form of a private key. The API's clients expect any text to be accepted.
    pub is_usable: bool,
    pub known_hosts: String,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
