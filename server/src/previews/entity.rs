use sea_orm::entity::prelude::*;
use terrace_model::id::{PreviewId, PullId, RunId, WorkspaceId};
use terrace_model::text_enum;

text_enum! {
    #[schemars(rename = "PreviewStatus")]
    pub enum Standing {
        /// For its turn under the template's limit.
        Waiting,
        Live,
        /// Its workspace has expired, and stays until its destroy has succeeded.
        Closing,
        Destroyed,
        /// It never had a workspace.
        Skipped,
    }
}

#[derive(Debug, Clone, PartialEq, DeriveEntityModel)]
#[sea_orm(table_name = "previews")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: PreviewId,
    /// The row outlives this and the next, so that its workspace is still destroyed.
    pub pull_id: Option<PullId>,
    pub template_id: Option<WorkspaceId>,
    pub workspace_id: Option<WorkspaceId>,
    /// Its workspace's, once it has had a turn.
    pub name: String,
    /// The template's plan of the pull request, whose files it should have. `None` if it should not exist.
    pub wanted_id: Option<RunId>,
    /// The last `wanted_id` that was dealt with.
    pub deployed_id: Option<RunId>,
    /// Its own latest.
    pub run_id: Option<RunId>,
    pub standing: Standing,
    pub problem: Option<String>,
    pub created_at: DateTimeUtc,
}

crate::plain_entity!();
