use sea_orm::entity::prelude::*;
use terrace_model::id::{RunId, StateId, UserId, WorkspaceId};
use terrace_model::text_enum;

use crate::platform::blobs::Slot;

/// The roles of a state file and of its `show -json` rendering among the blobs.
pub const RAW: &str = "state";
pub const RENDERED: &str = "state_json";

text_enum! {
    pub enum Status {
        Pending,
        /// A run has it under review.
        Proposed,
        Finalized,
        /// It came from a run that no longer held the workspace, and is kept beside the history.
        SetAside,
        /// Its content is past its retention.
        Expired,
    }
}

text_enum! {
    /// Which of the checks against the current state a version skips.
    pub enum Force { Nothing, Lineage, Everything }
}

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "state_versions")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: StateId,
    pub workspace_id: WorkspaceId,
    pub status: Status,
    /// Its place in the history, once it has one.
    pub number: Option<i64>,
    /// As it was announced. The API's clients may announce less than the file says.
    pub serial: i64,
    /// What orders states, once the file is here.
    pub file_serial: Option<i64>,
    pub lineage: String,
    pub md5: String,
    pub force: Force,
    pub size: i64,
    pub resource_count: i64,
    pub engine_version: String,
    /// Against the version before it, once it is indexed.
    pub changes: Option<crate::platform::Json<terrace_model::plan::Counts>>,
    pub run_id: Option<RunId>,
    pub creator_id: Option<UserId>,
    pub creator_name: Option<String>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();

pub fn raw(id: StateId) -> Slot {
    Slot::new(id, RAW)
}

pub fn rendered(id: StateId) -> Slot {
    Slot::new(id, RENDERED)
}
