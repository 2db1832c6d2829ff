use sea_orm::entity::prelude::*;
use terrace_model::forge::Notice;
use terrace_model::id::{ConnectionId, DeliveryId, RepositoryId};

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "vcs_deliveries")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: DeliveryId,
    pub connection_id: ConnectionId,
    /// The service's name for it, or the digest of its body.
    pub key: String,
    pub repository_id: Option<RepositoryId>,
    pub event: String,
    /// That of its first change.
    pub subject: String,
    /// The commit, abbreviated, if that change is a push.
    pub pushed: Option<String>,
    pub notice: crate::platform::Json<Notice>,
    /// The start of its body.
    pub sealed_payload: Vec<u8>,
    pub received_at: DateTimeUtc,
    pub redelivered_at: Option<DateTimeUtc>,
}

crate::plain_entity!();

impl Model {
    pub fn title(&self) -> String {
        match self.notice.changes.as_slice() {
            [] => format!("Ignored event: {}", self.event),
            [only] => only.to_string(),
            [first, others @ ..] => format!("{first}, and {} more", others.len()),
        }
    }
}
