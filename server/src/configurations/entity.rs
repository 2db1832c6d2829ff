use sea_orm::entity::prelude::*;
use terrace_model::git::Commit;
use terrace_model::id::{ConfigurationId, UserId, WorkspaceId};
use terrace_model::text_enum;

use crate::platform::blobs::Slot;
use crate::platform::db::now;

/// The role of a configuration's archive among the blobs.
pub const ARCHIVE: &str = "archive";

text_enum! {
    #[schemars(rename = "ConfigurationStatus")]
    pub enum Status { Pending, Fetching, Uploaded, Errored, Archived }
}

/// The version of a registry module that a configuration is a copy of.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct FromModule {
    pub id: terrace_model::id::ModuleId,
    pub installed: terrace_model::registry::Installed,
}

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "configurations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: ConfigurationId,
    pub workspace_id: WorkspaceId,
    pub status: Status,
    pub speculative: bool,
    /// It is for a saved plan, and becomes the workspace's latest only if that is applied.
    pub provisional: bool,
    /// Set if a CLI uploaded it.
    pub backend: Option<crate::platform::client::Backend>,
    pub auto_queue_runs: bool,
    pub creator_id: Option<UserId>,
    /// The person behind the token that created it.
    pub sponsor_id: Option<UserId>,
    /// The checkout that will fill it, while it is `fetching`.
    pub checkout_job_id: Option<i64>,
    pub git: Option<crate::platform::Json<Commit>>,
    pub module: Option<crate::platform::Json<FromModule>>,
    pub error: Option<String>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub fn has_archive(&self) -> bool {
        self.status == Status::Uploaded
    }

    pub(crate) fn new(workspace_id: WorkspaceId, status: Status) -> Self {
        Self {
            id: ConfigurationId::generate(),
            workspace_id,
            status,
            speculative: false,
            provisional: false,
            backend: None,
            auto_queue_runs: false,
            creator_id: None,
            sponsor_id: None,
            checkout_job_id: None,
            git: None,
            module: None,
            error: None,
            created_at: now(),
        }
    }
}

pub fn archive(id: ConfigurationId) -> Slot {
    Slot::new(id, ARCHIVE)
}
