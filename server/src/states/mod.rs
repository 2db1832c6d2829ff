//! State versions. The history is append-only, and a version is durable before its upload is answered.

pub(crate) mod api;
pub mod browse;
pub(crate) mod browse_api;
pub(crate) mod contents_api;
pub mod edits;
pub(crate) mod edits_api;
pub(crate) mod entity;
pub(crate) mod errored;
pub mod file;
pub mod index;
mod intake;
pub mod output;
pub(crate) mod present;
pub(crate) mod proposal;
pub mod reads;
pub(crate) mod write;

pub use entity::{Model as StateVersion, Status};
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder};
use terrace_model::id::{StateId, WorkspaceId};
use terrace_model::lifecycle::Phase;
use terrace_model::state::{self, ManagedInstance, State};

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::{DownloadState, DownloadStateOutputs, ListStates, ReadCurrentState, ReadState};
use crate::configurations::{self, Configuration};
use crate::platform::Download;
use crate::platform::blobs::Slot;
use crate::platform::db::Require;
use crate::platform::paging::{Page, PageRequest};
use crate::runs::{self, Run};
use crate::{App, Result, audit};

/// The history, newest first.
pub async fn list(app: &App, permit: &Permit<ListStates>, page: PageRequest) -> Result<Page<StateVersion>> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(permit.target())).filter(Column::Number.is_not_null());
    page.fetch_counted(app.db.reader(), own.order_by_desc(Column::Number), permit.workspace().state_count as u64).await
}

pub async fn list_set_aside(app: &App, permit: &Permit<ListStates>, page: PageRequest) -> Result<Page<StateVersion>> {
    let own =
        Entity::find().filter(Column::WorkspaceId.eq(permit.target())).filter(Column::Status.eq(Status::SetAside));
    page.fetch(app.db.reader(), own.order_by_desc(Column::CreatedAt)).await
}

/// For a plan's engine, the version that was current when the plan started.
pub async fn current(app: &App, permit: &Permit<ReadCurrentState>) -> Result<Option<StateVersion>> {
    let id = match permit.actor().job() {
        Some(job) if job.phase == Phase::Plan && job.workspace == permit.target() => job.planned_state,
        _ => permit.workspace().state_id,
    };
    find(app.db.reader(), id).await
}

async fn find(db: &impl ConnectionTrait, id: Option<StateId>) -> Result<Option<StateVersion>> {
    let Some(id) = id else { return Ok(None) };
    Ok(Some(Entity::find_by_id(id).require(db).await?))
}

pub async fn read(app: &App, permit: &Permit<ReadState>) -> Result<StateVersion> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

/// The one before it in the history, or for one that has no place there, the current one.
pub async fn previous(app: &App, permit: &Permit<ReadState>) -> Result<Option<StateVersion>> {
    match read(app, permit).await?.number {
        Some(number) => Ok(numbered(app, permit.workspace().id, [number - 1]).await?.pop()),
        None => find(app.db.reader(), permit.workspace().state_id).await,
    }
}

pub async fn by_number(app: &App, permit: &Permit<ListStates>, number: i64) -> Result<Option<StateVersion>> {
    Ok(numbered(app, permit.target(), [number]).await?.pop())
}

/// Newest first.
async fn numbered(
    app: &App,
    workspace: WorkspaceId,
    numbers: impl IntoIterator<Item = i64>,
) -> Result<Vec<StateVersion>> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(workspace)).filter(Column::Number.is_in(numbers));
    Ok(own.order_by_desc(Column::Number).all(app.db.reader()).await?)
}

/// A version with the run that wrote it, and that run's configuration.
pub struct Traced {
    pub version: StateVersion,
    pub run: Option<Run>,
    pub configuration: Option<Configuration>,
}

/// The versions are ones that the permit led to.
pub async fn trace(app: &App, _: &Permit<ListStates>, versions: Vec<StateVersion>) -> Result<Vec<Traced>> {
    let runs = runs::by_ids(app, versions.iter().filter_map(|version| version.run_id)).await?;
    let planned = runs.iter().filter(|run| run.options.edit.is_none());
    let configurations = configurations::by_ids(app, planned.map(|run| run.configuration_id)).await?;
    let trace = |version: StateVersion| {
        let run = runs.iter().find(|run| Some(run.id) == version.run_id);
        let source = run.filter(|run| run.options.edit.is_none()).map(|run| run.configuration_id);
        let configuration = configurations.iter().find(|one| Some(one.id) == source).cloned();
        Traced { version, run: run.cloned(), configuration }
    };
    Ok(versions.into_iter().map(trace).collect())
}

pub async fn download(app: &App, permit: Permit<DownloadState>) -> Result<Download> {
    download_from(app, entity::raw(permit.target()), permit).await
}

/// All that `terraform_remote_state` reads. The resources' attributes, secrets included, stay behind.
pub(crate) async fn download_outputs(app: &App, permit: Permit<DownloadStateOutputs>) -> Result<Vec<u8>> {
    let blob = entity::raw(permit.target()).require(app.db.reader()).await?;
    let tx = app.db.begin().await?;
    let details = serde_json::json!({"workspace": permit.workspace().id, "reader": permit.actor().job().map(|job| job.workspace)});
    audit::record(&tx, &permit, details).await?;
    tx.commit().await?;
    reads::note(app, &permit).await?;
    Ok(app.blobs.parse(&blob, |json| state::outputs_only(json)).await??)
}

pub(crate) async fn by_ids(app: &App, ids: impl IntoIterator<Item = StateId>) -> Result<Vec<StateVersion>> {
    Ok(Entity::find().filter(Column::Id.is_in(ids)).all(app.db.reader()).await?)
}

async fn download_from(app: &App, slot: Slot, permit: Permit<DownloadState>) -> Result<Download> {
    let blob = slot.require(app.db.reader()).await?;
    audit::record_read(app, &permit).await?;
    app.blobs.download(&blob).await
}

pub(crate) async fn managed(app: &App, id: StateId) -> Result<Vec<ManagedInstance>> {
    Ok(parsed(app, id).await?.iter().flat_map(State::managed).collect())
}

/// `None` if it is past its retention.
async fn parsed(app: &App, id: StateId) -> Result<Option<State>> {
    let Some(blob) = entity::raw(id).find(app.db.reader()).await? else { return Ok(None) };
    Ok(Some(intake::understand(app, &blob).await??))
}
