use sea_orm::entity::prelude::*;
use terrace_model::id::{NotificationId, TeamId, UserId, WorkspaceId};
use terrace_model::notice::{Destination, Trigger};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "notifications")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: NotificationId,
    /// It is either a workspace's or a team's.
    pub workspace_id: Option<WorkspaceId>,
    pub team_id: Option<TeamId>,
    pub name: String,
    pub destination: Destination,
    pub is_enabled: bool,
    pub triggers: crate::platform::Json<Vec<Trigger>>,
    pub sealed_receiver: Vec<u8>,
    /// Who gets an email. A team's with none goes to the whole team.
    pub members: crate::platform::Json<Vec<UserId>>,
    pub addresses: crate::platform::Json<Vec<String>>,
    /// Terrace's address when it was saved, for a server that has no public one.
    pub base_url: String,
    pub created_at: DateTimeUtc,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();
