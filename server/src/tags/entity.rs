use sea_orm::entity::prelude::*;
use terrace_model::id::{OrganizationId, ProjectId, TagId, WorkspaceId};
use terrace_model::tags::Tag;

/// One tag on one workspace or project.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "tags")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    /// The same wherever the organization uses this key.
    pub tag_id: TagId,
    pub organization_id: OrganizationId,
    pub workspace_id: Option<WorkspaceId>,
    pub project_id: Option<ProjectId>,
    pub key: String,
    pub value: String,
}

crate::plain_entity!();

impl Model {
    pub fn tag(&self) -> Tag {
        Tag { key: self.key.clone(), value: self.value.clone() }
    }
}
