//! Runs: starting them, deciding on them, and reading them.

pub(crate) mod api;
mod decisions;
pub(crate) mod entity;
mod phases_api;
pub(crate) mod present;
pub(crate) mod queue;
mod start;
pub mod timeline;
mod waits;

use std::collections::HashMap;

pub use decisions::{cancel, confirm, discard, force_cancel};
pub use entity::{Model as Run, Origin, Setup};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
pub use start::{NewRun, start};
use terrace_model::id::{RunId, WorkspaceId};
use terrace_model::lifecycle::{Phase, Status};
use terrace_model::plan::Summary;
use terrace_model::wire::Artifact;
pub use waits::Wait;

use self::entity::{Column, Entity, artifact};
use self::waits::Obstacles;
use crate::access::actions::{DownloadPlanJson, ListRuns, ReadRun};
use crate::access::{InOrganization, Permit};
use crate::configurations::{self, Configuration};
use crate::logs::Log;
use crate::platform::Download;
use crate::platform::db::Require;
use crate::platform::paging::{Page, PageRequest};
use crate::workspaces::{self, Workspace};
use crate::{App, Result, audit, jobs};

/// A run with what a list shows beside it.
pub struct Listed {
    pub run: Run,
    pub configuration: Option<Configuration>,
    pub wait: Option<Wait>,
}

pub async fn read(app: &App, permit: &Permit<ReadRun>) -> Result<Listed> {
    let run = Entity::find_by_id(permit.target()).require(app.db.reader()).await?;
    let describe = describer(app, permit.workspace().id, std::slice::from_ref(&run)).await?;
    Ok(describe(run))
}

/// Newest first. No statuses means all.
pub async fn list(
    app: &App,
    permit: &Permit<ListRuns>,
    statuses: &[Status],
    page: PageRequest,
) -> Result<Page<Listed>> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(permit.target())).order_by_desc(Column::Number);
    let page = match statuses {
        [] => page.fetch_counted(app.db.reader(), own, permit.workspace().run_count as u64).await?,
        _ => page.fetch(app.db.reader(), own.filter(Column::Status.is_in(statuses.to_vec()))).await?,
    };
    let describe = describer(app, permit.target(), &page.items).await?;
    Ok(page.map(describe))
}

async fn describer(app: &App, workspace: WorkspaceId, runs: &[Run]) -> Result<impl Fn(Run) -> Listed + use<>> {
    use configurations::entity::{Column, Entity};
    let ids = Column::Id.is_in(runs.iter().map(|run| run.configuration_id));
    let configurations = Entity::find().filter(ids).all(app.db.reader()).await?;
    let mut obstacles = None;
    if runs.iter().any(|run| !run.status.is_final()) {
        // Read after the runs, so that it is at least as new as they are.
        let workspace = workspaces::entity::Entity::find_by_id(workspace).require(app.db.reader()).await?;
        obstacles = Some(Obstacles::load(app, &workspace).await?);
    }
    Ok(move |run: Run| Listed {
        configuration: configurations.iter().find(|one| one.id == run.configuration_id).cloned(),
        wait: obstacles.as_ref().and_then(|obstacles| obstacles.wait(&run)),
        run,
    })
}

/// The current run of each workspace that the permit led to.
pub async fn current_in<A: InOrganization>(
    app: &App,
    permit: &Permit<A>,
    workspaces: &[Workspace],
) -> Result<HashMap<WorkspaceId, Run>> {
    let ids = workspaces.iter().filter_map(Workspace::current_run_id).filter(|_| permit.may::<ReadRun>());
    let runs = Entity::find().filter(Column::Id.is_in(ids)).all(app.db.reader()).await?;
    Ok(runs.into_iter().map(|run| (run.workspace_id, run)).collect())
}

/// What the plan would change, with secrets removed. `None` if there is no plan, or it is past its retention.
pub async fn summary(app: &App, permit: &Permit<ReadRun>) -> Result<Option<Summary>> {
    let Some(blob) = artifact(permit.target(), Artifact::Summary).find(app.db.reader()).await? else { return Ok(None) };
    Ok(Some(app.blobs.parse(&blob, |json| serde_json::from_reader(std::io::BufReader::new(json))).await??))
}

pub async fn plan_json(app: &App, permit: Permit<DownloadPlanJson>) -> Result<Download> {
    let blob = artifact(permit.target(), Artifact::PlanJson).require(app.db.reader()).await?;
    audit::record_read(app, &permit).await?;
    app.blobs.download(&blob).await
}

/// Compacts the logs that can no longer grow, and drops what only an apply needs once there can be none.
pub(crate) async fn tidy(app: &App, id: RunId) -> Result<()> {
    let Some(run) = Entity::find_by_id(id).one(app.db.reader()).await? else { return Ok(()) };
    let writer = jobs::of_run(id).one(app.db.reader()).await?.and_then(|job| job.run()).map(|(.., phase)| phase);
    for phase in [Phase::Plan, Phase::Apply] {
        if run.progress().of(phase).is_over() && writer != Some(phase) {
            Log::new(id, phase).compact(app, run.workspace_id).await?;
        }
    }
    if run.status.is_final() && writer.is_none() {
        let tx = app.db.begin().await?;
        for spent in [Artifact::PlanFile, Artifact::Tree, Artifact::Secrets] {
            artifact(id, spent).clear(&tx).await?;
        }
        tx.commit().await?;
    }
    Ok(())
}
