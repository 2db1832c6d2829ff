use sea_orm::entity::prelude::*;
use terrace_model::grants::Grants;
use terrace_model::id::{AccessId, ProjectId, TeamId, WorkspaceId};
use terrace_model::rights::Rights;

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "team_access")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: AccessId,
    pub team_id: TeamId,
    pub workspace_id: Option<WorkspaceId>,
    pub project_id: Option<ProjectId>,
    pub rights: crate::platform::Json<Rights>,
}

crate::plain_entity!();

impl Model {
    pub(crate) fn grants(&self) -> Grants {
        if self.project_id.is_some() { self.rights.on_project() } else { self.rights.on_workspace() }
    }
}
