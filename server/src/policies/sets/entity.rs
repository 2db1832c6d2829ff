use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, PolicySetId, PolicyVersionId, RepositoryId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "policy_sets")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: PolicySetId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub description: String,
    /// It holds in every workspace that is not excluded.
    pub is_global: bool,
    pub is_overridable: bool,
    pub repository_id: Option<RepositoryId>,
    pub branch: String,
    /// As it was typed.
    pub directory: String,
    pub last_commit: Option<String>,
    /// Why the repository's tip is not the current version.
    pub problem: Option<String>,
    /// The latest whose files were good.
    pub current_version_id: Option<PolicyVersionId>,
    pub newest_version_id: Option<PolicyVersionId>,
    pub created_at: DateTimeUtc,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();
