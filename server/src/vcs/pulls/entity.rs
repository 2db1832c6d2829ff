use sea_orm::entity::prelude::*;
use serde::{Deserialize, Serialize};
use terrace_model::forge::{Pull, PullState, Status};
use terrace_model::id::{OrganizationId, PullId, RepositoryId};

/// What the service has been sent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    pub statuses: Vec<Status>,
    /// Empty if one was posted and no answer came.
    pub comment_id: Option<String>,
    pub comment_digest: String,
}

#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "pull_requests")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: PullId,
    pub organization_id: OrganizationId,
    pub repository_id: RepositoryId,
    pub number: i64,
    pub facts: crate::platform::Json<Pull>,
    pub state: PullState,
    /// Abbreviated.
    pub merged_as: Option<String>,
    /// Rises whenever a checkout that is under way may have the wrong question.
    pub version: i64,
    /// A checkout must say which workspaces it concerns.
    pub is_due: bool,
    /// How often its head has not been where the service said.
    pub tries: i32,
    /// The head that its plans are of.
    pub judged_sha: Option<String>,
    pub behind: i64,
    pub problem: Option<String>,
    pub told: crate::platform::Json<Told>,
    pub updated_at: DateTimeUtc,
}

crate::plain_entity!();

impl Model {
    pub(super) fn is_at(&self, sha: &str) -> bool {
        sha.starts_with(&self.facts.sha)
    }
}
