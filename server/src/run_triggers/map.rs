//! How an organization's workspaces depend on each other: by run triggers, and by the outputs that their runs read.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use terrace_model::id::WorkspaceId;

use super::Column;
use crate::access::Permit;
use crate::access::actions::Browse;
use crate::states::reads;
use crate::workspaces::{self, Workspace};
use crate::{App, Result};

#[derive(Default)]
pub struct Link {
    pub has_trigger: bool,
    pub read_at: Option<DateTime<Utc>>,
}

/// Only what the actor may see at both ends.
pub struct Map {
    /// Those that have a link, by name.
    pub workspaces: Vec<Workspace>,
    /// By the workspace upstream, and the one that depends on it.
    pub links: BTreeMap<(WorkspaceId, WorkspaceId), Link>,
}

pub async fn read(app: &App, permit: &Permit<Browse>) -> Result<Map> {
    use sea_orm::QueryFilter;
    let [source, workspace] =
        [Column::SourceId, Column::WorkspaceId].map(|end| permit.clearance().in_workspace_seen(end));
    let mut links = BTreeMap::<_, Link>::new();
    for trigger in super::within(permit.target()).filter(source).filter(workspace).all(app.db.reader()).await? {
        links.entry((trigger.source_id, trigger.workspace_id)).or_default().has_trigger = true;
    }
    for read in reads::seen(app, permit).await? {
        links.entry((read.workspace_id, read.reader_id)).or_default().read_at = Some(read.read_at);
    }
    let (ends, mut workspaces) = (BTreeSet::from_iter(links.keys().flat_map(|&(from, to)| [from, to])), Vec::new());
    // A statement can have only so many parameters.
    for some in Vec::from_iter(ends).chunks(5000) {
        workspaces.extend(workspaces::by_ids(app, permit, some.iter().copied()).await?);
    }
    Ok(Map { workspaces, links })
}
