//! Gives a preview all that its template has: settings, variables, teams, policies, run tasks and what it may read.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::id::{Id, WorkspaceId};

use crate::platform::db::Tx;
use crate::workspaces::{self, Workspace};
use crate::{Result, policies, pools, tags, tasks, teams, variables};

pub fn settings(template: &Workspace, preview: Workspace) -> Workspace {
    let Workspace {
        project_id,
        engine,
        engine_version,
        uses_terragrunt,
        working_directory,
        execution,
        approvals,
        ssh_key_id,
        structured_output,
        ..
    } = template.clone();
    Workspace {
        project_id,
        engine,
        engine_version,
        uses_terragrunt,
        working_directory,
        execution,
        approvals,
        ssh_key_id,
        structured_output,
        ..preview
    }
}

/// In place of those that the preview had.
pub async fn attachments(tx: &Tx, template: WorkspaceId, preview: WorkspaceId) -> Result<()> {
    macro_rules! copy {
        ($($table:ident)::+ by $column:ident, $write:ident { $($field:ident: $value:expr),* }) => {{
            use $($table)::+::{Column, Entity, Model};
            Entity::delete_many().filter(Column::$column.eq(preview)).exec(tx.db()).await?;
            for row in Entity::find().filter(Column::$column.eq(template)).all(tx.db()).await? {
                tx.$write(&Model { $($field: $value,)* ..row }).await?;
            }
        }};
    }
    let own = Some(preview);
    copy!(variables::entity by WorkspaceId, insert { id: Id::generate(), workspace_id: own });
    copy!(teams::access::entity by WorkspaceId, insert { id: Id::generate(), workspace_id: own });
    copy!(tasks::attachments::entity by WorkspaceId, insert { id: Id::generate(), workspace_id: preview });
    copy!(workspaces::sharing::entity by ConsumerId, insert { consumer_id: preview });
    copy!(variables::sets::uses::entity by WorkspaceId, append { workspace_id: own });
    copy!(policies::links::entity by WorkspaceId, append { workspace_id: own });
    copy!(pools::scope::entity by WorkspaceId, append { workspace_id: own });
    copy!(tags::entity by WorkspaceId, append { workspace_id: own });
    Ok(())
}
