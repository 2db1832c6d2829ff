//! Why a commit did or did not start a run in a workspace.

pub use entity::Model as Decision;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use terrace_model::checkout::Verdict;
use terrace_model::git::{self, Commit};
use terrace_model::id::{RunId, WorkspaceId};

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::ListRuns;
use crate::platform::db::now;
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Result};

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{RunId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "vcs_decisions")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub workspace_id: WorkspaceId,
        /// A branch, a tag or a pull request, as a delivery names it.
        #[sea_orm(primary_key, auto_increment = false)]
        pub subject: String,
        /// Abbreviated.
        #[sea_orm(primary_key, auto_increment = false)]
        pub sha: String,
        /// The commit that it was compared with.
        pub since: Option<String>,
        pub why: String,
        pub run_id: Option<RunId>,
        pub at: DateTimeUtc,
    }

    crate::plain_entity!();
}

impl Decision {
    pub(super) fn new(workspace_id: WorkspaceId, commit: &Commit, verdict: &Verdict) -> Self {
        let (sha, since, why) = (git::abbreviated(&commit.sha).to_owned(), verdict.since.clone(), verdict.why.clone());
        Self { workspace_id, subject: commit.subject(), sha, since, why, run_id: None, at: now() }
    }

    pub(super) fn because(self, why: &str) -> Self {
        Self { why: why.to_owned(), ..self }
    }

    pub(super) fn with_run(self, run: RunId) -> Self {
        Self { run_id: Some(run), ..self }
    }
}

/// Newest first.
pub async fn list(app: &App, permit: &Permit<ListRuns>, page: PageRequest) -> Result<Page<Decision>> {
    page.fetch(
        app.db.reader(),
        Entity::find().filter(Column::WorkspaceId.eq(permit.target())).order_by_desc(Column::At),
    )
    .await
}
