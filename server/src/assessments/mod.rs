//! Assessments look for drift and failed checks. Each is a refresh-only plan that takes no lock and no turn, and goes last.

pub(crate) mod api;
pub(crate) mod entity;
pub(crate) mod findings;

use chrono::{DateTime, Utc};
pub use entity::Model as Health;
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, ConnectionTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, QuerySelect, Select,
};
use serde_json::json;
use terrace_model::id::{ConfigurationId, WorkspaceId};
use terrace_model::lifecycle::Status;
use terrace_model::wire::RunOptions;
use terrace_model::{schedule, text_enum};

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::{Assess, Browse, ListRuns, StartRun};
use crate::platform::db::now;
use crate::platform::paging::{Page, PageRequest};
use crate::runs::entity::{Column as RunColumn, Entity as Runs};
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit, background, configurations};

text_enum! {
    pub enum Repair {
        /// Changes the infrastructure back.
        Restore,
        /// Records it in the state as it is now.
        Accept,
    }
}

pub struct Overview {
    /// The unwell first.
    pub assessed: Page<(Workspace, Health)>,
    pub unwell: u64,
    /// The workspaces that are not assessed regularly.
    pub unwatched: u64,
}

pub(crate) fn next_due(app: &App, workspace: WorkspaceId) -> DateTime<Utc> {
    schedule::next_assessment(workspace, app.settings.assessment_interval, now())
}

pub async fn read(app: &App, permit: &Permit<ListRuns>) -> Result<Option<Health>> {
    Ok(Entity::find_by_id(permit.target()).one(app.db.reader()).await?)
}

pub async fn is_under_way(app: &App, permit: &Permit<ListRuns>) -> Result<bool> {
    Ok(under_way(permit.target()).one(app.db.reader()).await?.is_some())
}

pub async fn overview(app: &App, permit: &Permit<Browse>, page: PageRequest) -> Result<Overview> {
    let (db, own) = (app.db.reader(), Entity::find().filter(Column::OrganizationId.eq(permit.target())));
    let seen = own.filter(permit.clearance().in_workspace_seen(Column::WorkspaceId));
    let page = page.fetch(db, seen.clone().order_by_asc(Column::IsWell).order_by_desc(Column::AssessedAt)).await?;
    let places = workspaces::by_ids(app, permit, page.items.iter().map(|health| health.workspace_id)).await?;
    let placed = |health: Health| Some((places.iter().find(|place| place.id == health.workspace_id)?.clone(), health));
    Ok(Overview {
        assessed: Page {
            items: page.items.into_iter().filter_map(placed).collect(),
            request: page.request,
            total: page.total,
        },
        unwell: seen.filter(Column::IsWell.eq(false)).count(db).await?,
        unwatched: workspaces::seen(permit)
            .filter(workspaces::entity::Column::AssessmentDueAt.is_null())
            .count(db)
            .await?,
    })
}

pub async fn assess_now(app: &App, permit: Permit<Assess>) -> Result<()> {
    let mut queue = Queue::open(app, permit.target()).await?;
    start(&mut queue).await?.map_err(Error::Conflict)?;
    audit::record(&queue.tx, &permit, json!({})).await?;
    queue.close_as_is().await?.0.commit().await
}

/// Starts an ordinary run of the configuration that was assessed. Someone must confirm it.
pub async fn repair(app: &App, permit: Permit<StartRun>, how: Repair, origin: Origin) -> Result<Run> {
    let configuration =
        Some(applied_configuration(app.db.reader(), permit.workspace()).await?.map_err(Error::Conflict)?);
    let message =
        if how == Repair::Accept { "Accept the drift into the state" } else { "Restore the configuration" }.to_owned();
    let options = RunOptions { refresh_only: how == Repair::Accept, ..RunOptions::default() };
    runs::start(app, permit, NewRun { configuration, message, options, auto_apply: Some(false), ..origin.into() }).await
}

pub(crate) async fn start_due(app: &App) -> Result<()> {
    use workspaces::entity::{Column, Entity};
    let due = Entity::find().filter(Column::AssessmentDueAt.lte(now())).order_by_asc(Column::AssessmentDueAt);
    for id in due.select_only().column(Column::Id).into_tuple::<WorkspaceId>().all(app.db.reader()).await? {
        background::report_one("assessing", id, start_if_due(app, id).await);
    }
    Ok(())
}

/// Another server may have been quicker. One that cannot be assessed now waits for its next turn.
async fn start_if_due(app: &App, workspace: WorkspaceId) -> Result<()> {
    let mut queue = Queue::open(app, workspace).await?;
    if queue.workspace.assessment_due_at.is_none_or(|at| at > now()) {
        return Ok(());
    }
    queue.workspace.assessment_due_at = Some(next_due(app, workspace));
    start(&mut queue).await.map(drop)?;
    queue.close_as_is().await?.0.commit().await
}

/// A run that applied, or that found nothing to do, may have mended what was wrong.
pub(crate) async fn look_again_after(app: &App, run: &Run) -> Result<()> {
    let unwell = Entity::find_by_id(run.workspace_id).filter(Column::IsWell.eq(false));
    if matches!(run.status, Status::Applied | Status::PlannedAndFinished)
        && unwell.one(app.db.reader()).await?.is_some()
    {
        start_unasked(app, run.workspace_id).await?;
    }
    Ok(())
}

async fn start_unasked(app: &App, workspace: WorkspaceId) -> Result<()> {
    let mut queue = Queue::open(app, workspace).await?;
    start(&mut queue).await.map(drop)?;
    queue.close_as_is().await?.0.commit().await
}

/// The inner error says why there can be none now.
async fn start(queue: &mut Queue<'_>) -> Result<Result<(), String>> {
    if under_way(queue.workspace.id).one(queue.tx.db()).await?.is_some() {
        return Ok(Ok(()));
    } else if queue.workspace.state_id.is_none() {
        return Ok(Err("The workspace has no state yet, so nothing can have drifted.".to_owned()));
    } else if is_in_flux(&queue.tx, &queue.workspace).await? {
        return Ok(Err("The workspace is applying or held, so its state may not be whole.".to_owned()));
    }
    let configuration = match applied_configuration(queue.tx.db(), &queue.workspace).await? {
        Ok(id) => Some(id),
        Err(problem) => return Ok(Err(problem)),
    };
    let (options, message) = (RunOptions { refresh_only: true, ..RunOptions::default() }, "Assessment".to_owned());
    let new = NewRun { configuration, message, options, plan_only: true, ..Origin::Assessment.into() };
    Ok(runs::start::unattended(queue, new).await?.map(drop))
}

async fn is_in_flux(tx: &crate::platform::db::Tx, workspace: &Workspace) -> Result<bool> {
    Ok(workspace.held || crate::jobs::is_applying(tx, workspace.id).await?)
}

fn under_way(workspace: WorkspaceId) -> Select<Runs> {
    of_workspace(workspace).filter(RunColumn::Status.is_in(Status::unfinished()))
}

fn of_workspace(workspace: WorkspaceId) -> Select<Runs> {
    Runs::find().filter(RunColumn::WorkspaceId.eq(workspace)).filter(RunColumn::Number.lt(0))
}

/// The one that the state was last found to match. Failing that, the latest.
async fn applied_configuration(
    db: &impl ConnectionTrait,
    workspace: &Workspace,
) -> Result<Result<ConfigurationId, String>> {
    use configurations::entity::{Column, Entity, Status as Files};
    let own = Runs::find().filter(RunColumn::WorkspaceId.eq(workspace.id)).filter(RunColumn::PlanOnly.eq(false));
    let ended = own.filter(RunColumn::Status.is_in([Status::Applied, Status::PlannedAndFinished]));
    // Scheduled refreshes could be all of the latest runs.
    let ended = ended.filter(Expr::cust("CAST(options ->> 'refresh_only' AS TEXT) NOT IN ('true', '1')"));
    let newest = ended.order_by_desc(RunColumn::Number).limit(50).all(db).await?;
    // A saved plan with no changes ends unconfirmed, and may be the upload of someone who may only plan.
    let counts = |run: &&Run| run.options.is_whole() && (run.status == Status::Applied || !run.save_plan);
    let applied = newest.iter().find(counts).map(|run| run.configuration_id);
    for id in applied.into_iter().chain(workspace.configuration_id) {
        if Entity::find_by_id(id).filter(Column::Status.eq(Files::Uploaded)).one(db).await?.is_some() {
            return Ok(Ok(id));
        }
    }
    Ok(Err("The workspace has no configuration. Connect a repository or upload one.".to_owned()))
}
