//! A row for each change to each resource, made just after a version is written. It has addresses and no values.

use std::collections::BTreeMap;

pub use entity::Model as Entry;
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use terrace_model::id::WorkspaceId;
use terrace_model::names;
use terrace_model::plan::{Action, Counts};
use terrace_model::state::Fingerprint;

use self::entity::{Column, Entity};
use super::{StateVersion, browse};
use crate::access::Permit;
use crate::access::actions::{Browse, ListStates, ReadRun};
use crate::platform::Json;
use crate::platform::db::containing;
use crate::platform::paging::{Page, PageRequest};
use crate::workspaces::{self, Workspace};
use crate::{App, Result};

/// PostgreSQL indexes nothing much longer.
const LONGEST_ADDRESS: usize = 2000;

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{OrganizationId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "state_resources")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub workspace_id: WorkspaceId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub address: String,
        /// The state version's.
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i64,
        pub organization_id: OrganizationId,
        pub action: terrace_model::plan::Action,
        pub tainted: bool,
        /// The current state has the resource as this change left it.
        pub is_current: bool,
    }

    crate::plain_entity!();
}

/// Newest first.
pub async fn history(
    app: &App,
    permit: &Permit<ListStates>,
    address: &str,
    page: PageRequest,
) -> Result<Page<(Entry, Option<StateVersion>)>> {
    let own = within(permit.target()).filter(Column::Address.eq(address)).order_by_desc(Column::Number);
    let page = page.fetch(app.db.reader(), own).await?;
    let versions = super::numbered(app, permit.target(), page.items.iter().map(|entry| entry.number)).await?;
    Ok(page.map(|entry| {
        let version = versions.iter().find(|version| version.number == Some(entry.number)).cloned();
        (entry, version)
    }))
}

/// The current resources that have every word in their address, wherever the caller may read the state.
pub async fn search(
    app: &App,
    permit: &Permit<Browse>,
    words: &str,
    page: PageRequest,
) -> Result<Page<(Entry, Option<Workspace>)>> {
    let readable = permit.clearance().in_workspace_allowing::<ListStates>(app.db.reader(), Column::WorkspaceId).await?;
    let own = Entity::find().filter(Column::OrganizationId.eq(permit.target())).filter(Column::IsCurrent.eq(true));
    let words = names::trim(words).split_whitespace().take(20);
    let found = words.fold(own.filter(readable), |found, word| found.filter(containing(Column::Address, word)));
    let found = found.order_by_asc(Column::Address).order_by_asc(Column::WorkspaceId);
    let page = page.fetch_uncounted(app.db.reader(), found).await?;
    let places = workspaces::by_ids(app, permit, page.items.iter().map(|entry| entry.workspace_id)).await?;
    Ok(page.map(|entry| {
        let place = places.iter().find(|place| place.id == entry.workspace_id).cloned();
        (entry, place)
    }))
}

/// Those of a run's resources that are still tainted.
pub async fn tainted_among(app: &App, permit: &Permit<ReadRun>, addresses: Vec<&str>) -> Result<Vec<String>> {
    if addresses.is_empty() {
        return Ok(Vec::new());
    }
    let own = within(permit.workspace().id).filter(Column::Address.is_in(addresses));
    let tainted = own.filter(Column::IsCurrent.eq(true)).filter(Column::Tainted.eq(true));
    Ok(tainted.select_only().column(Column::Address).into_tuple().all(app.db.reader()).await?)
}

fn within(workspace: WorkspaceId) -> Select<Entity> {
    Entity::find().filter(Column::WorkspaceId.eq(workspace))
}

fn unindexed() -> Select<super::Entity> {
    super::Entity::find().filter(super::Column::Changes.is_null()).filter(super::Column::Number.is_not_null())
}

pub(crate) async fn catch_up(app: &App) -> Result<()> {
    let behind = unindexed().select_only().column(super::Column::WorkspaceId).distinct();
    for workspace in behind.into_tuple().all(app.db.reader()).await? {
        crate::background::report("indexing a state", catch_up_in(app, workspace).await);
    }
    Ok(())
}

/// Oldest first.
async fn catch_up_in(app: &App, id: WorkspaceId) -> Result<()> {
    let due = unindexed().filter(super::Column::WorkspaceId.eq(id)).order_by_asc(super::Column::Number);
    while let Some(version) = due.clone().one(app.db.reader()).await? {
        let Some(workspace) = workspaces::entity::Entity::find_by_id(id).one(app.db.reader()).await? else { break };
        let (entries, counts) = changes(app, &workspace, &version).await?;
        let tx = app.db.begin().await?;
        let workspace = workspaces::lock(&tx, id).await?;
        // Another server may have been quicker.
        if let Some(version) = due.clone().filter(super::Column::Id.eq(version.id)).one(tx.db()).await? {
            for some in entries.chunks(500) {
                let outdating = Entity::update_many().col_expr(Column::IsCurrent, Expr::value(false));
                let outdating = outdating.filter(Column::WorkspaceId.eq(id)).filter(Column::IsCurrent.eq(true));
                outdating.filter(Column::Address.is_in(some.iter().map(|entry| &entry.address))).exec(tx.db()).await?;
            }
            tx.put(&entries).await?;
            tx.save(&StateVersion { changes: Some(Json(counts)), ..version }).await?;
            workspaces::announce(&tx, &workspace);
        }
        tx.commit().await?;
    }
    Ok(())
}

async fn changes(app: &App, workspace: &Workspace, version: &StateVersion) -> Result<(Vec<Entry>, Counts)> {
    let number = version.number.unwrap_or_default();
    let previous = super::numbered(app, workspace.id, [number - 1]).await?.pop().map(|previous| previous.id);
    let (old, new) = (browse::file(app, previous).await?, browse::file(app, Some(version.id)).await?);
    let ([old, new], _) = browse::load::<Fingerprint, 2>(app, workspace, [old.as_ref(), new.as_ref()]).await?;
    let (steps, mut entries) = (new.steps_from(&old), BTreeMap::new());
    for step in &steps {
        let left = step.before.filter(|_| matches!(step.action, Action::Forget | Action::Move));
        for (object, is_current) in left.map(|old| (old, false)).into_iter().chain(step.after.map(|new| (new, true))) {
            let (address, (workspace_id, organization_id)) =
                (object.address.clone(), (workspace.id, workspace.organization_id));
            if object.deposed.is_none() && address.len() <= LONGEST_ADDRESS && !address.contains('\0') {
                let (action, tainted) =
                    (if is_current { step.action } else { Action::Forget }, is_current && object.tainted);
                let entry = Entry { workspace_id, address, number, organization_id, action, tainted, is_current };
                entries.insert(&object.address, entry);
            }
        }
    }
    Ok((entries.into_values().collect(), Counts::of_state(steps.iter().map(|step| step.action))))
}
