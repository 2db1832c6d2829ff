//! Run triggers: an apply in one workspace queues a run in another. They change only while their organization is locked.

pub(crate) mod api;
pub(crate) mod entity;
pub mod map;
pub(crate) mod release;

pub use entity::Model as RunTrigger;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, Select};
use serde_json::{Value, json};
use terrace_model::chain::Chain;
use terrace_model::id::{OrganizationId, RunTriggerId, WorkspaceId};
use terrace_model::text_enum;

use self::entity::{Column, Entity};
use crate::access::actions::{CreateRunTrigger, DeleteRunTrigger, ListRuns, ReadRunTrigger};
use crate::access::{InOrganization, Permit};
use crate::platform::db::{Require, now};
use crate::{App, Error, Result, audit, organizations, workspaces};

/// Of one workspace.
const MOST_SOURCES: usize = 20;

text_enum! {
    pub enum Direction { Inbound, Outbound }
}

/// A trigger with the names of its two ends.
pub struct Named {
    pub trigger: RunTrigger,
    pub source: String,
    pub workspace: String,
}

pub async fn create(
    app: &App,
    permit: Permit<CreateRunTrigger>,
    source: WorkspaceId,
    needs_new_outputs: bool,
) -> Result<Named> {
    let from = permit.on_named::<ListRuns>(app, "sourceable", source).await?;
    let (workspace_id, tx) = (permit.target(), app.db.begin().await?);
    organizations::lock(&tx, permit.organization().id).await?;
    let all = within(permit.organization().id).all(tx.db()).await?;
    let way_back =
        if source == workspace_id { Some(vec![source]) } else { chain(&all).way_from(|at| at == workspace_id, source) };
    if let Some(way) = way_back {
        drop(tx);
        return Err(cycle(app, &permit, way).await?);
    } else if all.iter().filter(|one| one.workspace_id == workspace_id).count() >= MOST_SOURCES {
        return Err(Error::invalid("sourceable", format!("A workspace may have at most {MOST_SOURCES} sources.")));
    }
    let trigger = RunTrigger {
        id: RunTriggerId::generate(),
        organization_id: permit.organization().id,
        workspace_id,
        source_id: source,
        needs_new_outputs,
        source_run_id: None,
        is_due: false,
        started_run_id: None,
        problem: None,
        created_at: now(),
    };
    let source = from.workspace().name.clone();
    tx.insert(&trigger)
        .await
        .map_err(|error| error.if_taken("sourceable", format!("{source} is already a source.")))?;
    audit::record(&tx, &permit, details(&trigger)).await?;
    tx.commit().await.map(|()| Named { trigger, source, workspace: permit.workspace().name.clone() })
}

async fn cycle<A: InOrganization>(app: &App, permit: &Permit<A>, way: Vec<WorkspaceId>) -> Result<Error> {
    let seen = workspaces::by_ids(app, permit, way.iter().copied()).await?;
    let name = |id: &WorkspaceId| seen.iter().find(|one| one.id == *id).map_or("(another workspace)", |one| &one.name);
    let names = Vec::from_iter(way.iter().chain(way.first()).map(name)).join(" → ");
    Ok(Error::invalid("sourceable", format!("That would make a cycle: {names}.")))
}

pub async fn delete(app: &App, permit: Permit<DeleteRunTrigger>) -> Result<()> {
    let tx = app.db.begin().await?;
    organizations::lock(&tx, permit.organization().id).await?;
    let trigger = Entity::find_by_id(permit.target()).require(tx.db()).await?;
    Entity::delete_by_id(trigger.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(&trigger)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadRunTrigger>) -> Result<Named> {
    named(app, Entity::find_by_id(permit.target())).await?.pop().ok_or(Error::NotFound)
}

/// A workspace's readers know what starts its runs. They know what it starts only where they may look.
pub async fn list(app: &App, permit: &Permit<ListRuns>, direction: Direction) -> Result<Vec<Named>> {
    let all = within(permit.organization().id);
    let own = match direction {
        Direction::Inbound => all.filter(Column::WorkspaceId.eq(permit.target())),
        Direction::Outbound => all
            .filter(Column::SourceId.eq(permit.target()))
            .filter(permit.clearance().in_workspace_seen(Column::WorkspaceId)),
    };
    named(app, own).await
}

async fn named(app: &App, select: Select<Entity>) -> Result<Vec<Named>> {
    use workspaces::entity::{Column, Entity};
    let triggers = select.all(app.db.reader()).await?;
    let ends = Column::Id.is_in(triggers.iter().flat_map(|one| [one.source_id, one.workspace_id]));
    let ends = Entity::find().filter(ends).all(app.db.reader()).await?;
    let name = |id| Some(ends.iter().find(|one| one.id == id)?.name.clone());
    let named = |trigger: RunTrigger| {
        Some(Named { source: name(trigger.source_id)?, workspace: name(trigger.workspace_id)?, trigger })
    };
    Ok(triggers.into_iter().filter_map(named).collect())
}

fn chain(all: &[RunTrigger]) -> Chain<WorkspaceId> {
    Chain::new(all.iter().map(|one| (one.source_id, one.workspace_id)))
}

fn within(organization: OrganizationId) -> Select<Entity> {
    Entity::find().filter(Column::OrganizationId.eq(organization)).order_by_asc(Column::CreatedAt)
}

fn details(trigger: &RunTrigger) -> Value {
    json!({"run_trigger": trigger.id, "source": trigger.source_id, "only_if_outputs_change": trigger.needs_new_outputs})
}
