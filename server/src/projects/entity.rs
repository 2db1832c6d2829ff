use sea_orm::entity::prelude::*;
use terrace_model::execution::Execution;
use terrace_model::id::{OrganizationId, ProjectId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "projects")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ProjectId,
    pub organization_id: OrganizationId,
    pub name: String,
    pub description: String,
    /// For its workspaces that name none. Without it, the organization's.
    pub execution: Option<Execution>,
    /// For its workspaces that have no rule of their own.
    pub approvals: crate::platform::Json<terrace_model::approval::Rule>,
    /// What a workspace gets when it is created here.
    pub idle_limit: Option<terrace_model::expiry::Span>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub(crate) fn blank(organization_id: OrganizationId) -> Self {
        let (name, description, execution) = Default::default();
        Self {
            id: ProjectId::generate(),
            organization_id,
            name,
            description,
            execution,
            approvals: crate::platform::Json(Default::default()),
            idle_limit: None,
            created_at: crate::platform::db::now(),
        }
    }
}
