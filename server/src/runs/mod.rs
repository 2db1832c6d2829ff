//! Runs: starting them, deciding on them, and reading them.

pub(crate) mod api;
pub mod approvals;
pub(crate) mod approvals_api;
mod crew;
mod decisions;
pub(crate) mod entity;
mod filter;
mod intake;
pub(crate) mod lists_api;
mod log_reader;
pub(crate) mod phases_api;
pub(crate) mod present;
pub(crate) mod queue;
pub mod review;
pub(crate) mod review_api;
mod saved;
pub(crate) mod start;
mod supersede;
pub(crate) mod terminal;
pub mod timeline;
pub(crate) mod timeline_api;
mod waits;

use std::collections::HashMap;

pub use decisions::{cancel, confirm, discard, force_cancel, force_execute};
pub use entity::{Model as Run, Origin, Setup};
pub use filter::{Filter, Group};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
pub use start::{NewRun, start};
use terrace_model::id::{RunId, WorkspaceId};
use terrace_model::lifecycle::{Phase, Status};
use terrace_model::wire::Artifact;
pub use waits::Wait;

use self::entity::{Column, Entity, artifact};
use self::waits::Obstacles;
use crate::access::actions::{Browse, DownloadPlanJson, ListRuns, ReadRun};
use crate::access::{InOrganization, Permit};
use crate::configurations::{self, Configuration};
use crate::logs::Log;
use crate::platform::db::{Require, Tx, is_unindexed};
use crate::platform::paging::{Page, PageRequest};
use crate::platform::{Download, blobs};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit, jobs};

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

/// Newest first.
pub async fn list(app: &App, permit: &Permit<ListRuns>, filter: &Filter, page: PageRequest) -> Result<Page<Listed>> {
    let own =
        Entity::find().filter(Column::WorkspaceId.eq(permit.target())).filter(listed()).order_by_desc(Column::Number);
    let page = match filter.condition() {
        all if all.is_empty() => page.fetch_counted(app.db.reader(), own, permit.workspace().run_count as u64).await?,
        some => page.fetch(app.db.reader(), own.filter(some)).await?,
    };
    let describe = describer(app, permit.target(), &page.items).await?;
    Ok(page.map(describe))
}

/// Leaves the assessments out.
pub(crate) fn listed() -> Expr {
    Column::Number.gt(0)
}

/// Newest first, and not counted. No names means every workspace.
pub async fn list_all(
    app: &App,
    permit: &Permit<Browse>,
    workspace_names: &[String],
    filter: &Filter,
    page: PageRequest,
) -> Result<Page<Run>> {
    use workspaces::entity as workspace;
    let is_narrow = filter.names_a_commit() || !workspace_names.is_empty();
    let within = match is_narrow {
        true => is_unindexed(Column::OrganizationId, permit.target()),
        false => Column::OrganizationId.eq(permit.target()),
    };
    let mut own = Entity::find().filter(within).filter(filter.condition());
    own = own.filter(listed()).filter(permit.clearance().in_workspace_seen(Column::WorkspaceId));
    if !workspace_names.is_empty() {
        let named = workspace::Entity::find().filter(workspace::Column::OrganizationId.eq(permit.target()));
        let named =
            named.filter(workspace::Column::Name.is_in(workspace_names)).select_only().column(workspace::Column::Id);
        own = own.filter(Column::WorkspaceId.in_subquery(named.into_query()));
    }
    // Found first and sorted afterwards, or SQLite would go through every run in order.
    if filter.wants_unfinished() {
        own = Entity::find().filter(Column::Id.in_subquery(own.select_only().column(Column::Id).into_query()));
    }
    page.fetch_uncounted(app.db.reader(), own.order_by_desc(Column::CreatedAt)).await
}

/// The runs that have a worker or wait for one, in the order in which they got one or will.
pub(crate) async fn with_jobs(app: &App, permit: &Permit<Browse>) -> Result<Vec<(RunId, bool)>> {
    let own = jobs::Entity::find().filter(jobs::Column::OrganizationId.eq(permit.target()));
    let own = own.filter(jobs::Column::Priority.ne(jobs::ASSESSMENT_PRIORITY));
    let own = own.filter(permit.clearance().in_workspace_seen(jobs::Column::WorkspaceId));
    let all = own.order_by_asc(jobs::Column::Priority).order_by_asc(jobs::Column::Id).all(app.db.reader()).await?;
    let mut live: Vec<_> =
        all.iter().filter(|job| !job.is_lost()).filter_map(|job| Some((job.run_id?, job.lease_id.is_some()))).collect();
    live.sort_by_key(|&(_, is_running)| !is_running);
    Ok(live)
}

pub(crate) async fn by_ids(app: &App, ids: impl IntoIterator<Item = RunId>) -> Result<Vec<Run>> {
    Ok(Entity::find().filter(Column::Id.is_in(ids)).all(app.db.reader()).await?)
}

/// A plan and a running engine both find their state by the names of its organization and workspace.
pub(crate) async fn refuse_rename(tx: &Tx, concerned: Expr) -> Result<()> {
    let begun = Status::unfinished().filter(|status| !matches!(status, Status::Fetching | Status::Pending));
    let holders = workspaces::entity::Entity::find().filter(workspaces::entity::Column::Held.eq(true));
    let holders = holders.select_only().column(workspaces::entity::Column::ActiveRunId).into_query();
    let under_way = sea_orm::Condition::any().add(Column::Status.is_in(begun)).add(Column::Id.in_subquery(holders));
    match Entity::find().filter(concerned).filter(listed()).filter(under_way).one(tx.db()).await? {
        Some(run) => {
            Err(Error::invalid("name", format!("It cannot be renamed while a run is under way. End {} first.", run.id)))
        }
        None => Ok(()),
    }
}

async fn describer(app: &App, workspace: WorkspaceId, runs: &[Run]) -> Result<impl Fn(Run) -> Listed + use<>> {
    let configurations = configurations::by_ids(app, runs.iter().map(|run| run.configuration_id)).await?;
    let mut obstacles = None;
    if runs.iter().any(|run| !run.status.is_final()) {
        // Read after the runs, so that it is at least as new as they are.
        let workspace = workspaces::entity::Entity::find_by_id(workspace).require(app.db.reader()).await?;
        obstacles = Some(Obstacles::load(app, &workspace, runs).await?);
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
    Ok(by_ids(app, ids).await?.into_iter().map(|run| (run.workspace_id, run)).collect())
}

/// The newest run whose plan was applied, at least in part.
pub(crate) async fn last_applied(app: &App, workspace: WorkspaceId) -> Result<RunId> {
    Ok(last_applied_in(app.db.reader(), workspace).await?.ok_or(Error::NotFound)?.id)
}

pub(crate) async fn last_applied_in(db: &impl sea_orm::ConnectionTrait, workspace: WorkspaceId) -> Result<Option<Run>> {
    let own = Entity::find().filter(Column::WorkspaceId.eq(workspace)).filter(Column::Applied.is_not_null());
    let newest = own.order_by_desc(Column::Number).limit(50).all(db).await?;
    Ok(newest.into_iter().find(|run| run.options.edit.is_none()))
}

pub(crate) async fn document<T: serde::de::DeserializeOwned + Send + 'static>(
    app: &App,
    run: RunId,
    name: Artifact,
) -> Result<Option<T>> {
    let Some(blob) = artifact(run, name).find(app.db.reader()).await? else { return Ok(None) };
    app.blobs.json(&blob, 0..blob.size).await.map(Some)
}

/// What a CLI draws its diff from. Only a run that a `cloud` block started has it.
pub(crate) async fn redacted_plan(app: &App, permit: &Permit<ReadRun>) -> Result<Download> {
    app.blobs.download(&artifact(permit.target(), Artifact::RedactedPlan).require(app.db.reader()).await?).await
}

pub async fn plan_json(app: &App, permit: Permit<DownloadPlanJson>) -> Result<Download> {
    let blob = artifact(permit.target(), Artifact::PlanJson).require(app.db.reader()).await?;
    audit::record_read(app, &permit).await?;
    app.blobs.download(&blob).await
}

/// Compacts the logs that can no longer grow, and drops what only an apply needs once there can be none.
pub(crate) async fn tidy(app: &App, run: &Run) -> Result<()> {
    let id = run.id;
    let writer = jobs::of_run(id).one(app.db.reader()).await?.and_then(|job| job.run()).map(|(.., phase)| phase);
    for log in Log::in_rows(app, id).await? {
        if run.progress().of(log.phase()).is_over() && writer != Some(log.phase()) {
            log.keep_activity(app, run.workspace_id).await?;
            log.compact(app, run.workspace_id).await?;
        }
    }
    if run.status.is_final() && writer.is_none() {
        if !run.plan_only {
            count_warnings(app, run).await?;
        }
        blobs::clear_all(app, id, &[Artifact::PlanFile, Artifact::Tree, Artifact::Secrets]).await?;
    }
    Ok(())
}

async fn count_warnings(app: &App, run: &Run) -> Result<()> {
    let warnings = Log::new(run.id, Phase::Apply).activity(app).await?.warnings() as i32;
    if warnings > run.warnings {
        let queue = queue::Queue::open(app, run.workspace_id).await?;
        queue.tx.save(&Run { warnings, ..queue.run(run.id).await? }).await?;
        queue.commit().await?;
    }
    Ok(())
}
