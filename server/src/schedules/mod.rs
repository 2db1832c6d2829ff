//! Runs that start by a cron line. Times that passed while no server ran make one run, not one each.

pub(crate) mod api;
pub(crate) mod entity;

pub use entity::Model as Schedule;
use schemars::JsonSchema;
use sea_orm::{ColumnTrait, EntityTrait, PaginatorTrait, QueryFilter, QueryOrder, Select};
use serde::Deserialize;
use serde_json::{Value, json};
use terrace_model::id::{ScheduleId, WorkspaceId};
use terrace_model::schedule::Timetable;
use terrace_model::text_enum;
use terrace_model::wire::RunOptions;

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::{CreateSchedule, DeleteSchedule, ListRuns, ReadSchedule, UpdateSchedule};
use crate::platform::db::{Require, now};
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin};
use crate::{App, Error, Result, audit, background, workspaces};

/// In one workspace.
const MOST: u64 = 20;

text_enum! {
    #[derive(Default)]
    #[schemars(rename = "ScheduledOperation")]
    pub enum Operation { #[default] PlanAndApply, PlanOnly, RefreshOnly, Destroy }
}

/// `None` keeps a field as it is.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
#[schemars(rename = "ScheduleChanges", description = "")]
pub struct Changes {
    /// Minute, hour, day of the month, month and day of the week.
    pub cron: Option<String>,
    /// Such as `Europe/Berlin`. UTC by default.
    pub time_zone: Option<String>,
    pub operation: Option<Operation>,
    /// Off by default, whatever the workspace's setting is.
    pub auto_apply: Option<bool>,
}

impl Changes {
    fn applied_to(self, old: Schedule) -> Result<Schedule> {
        let times = Timetable::parse(&self.cron.unwrap_or(old.cron), &self.time_zone.unwrap_or(old.time_zone))?;
        Ok(Schedule {
            cron: times.cron(),
            time_zone: times.zone(),
            operation: self.operation.unwrap_or(old.operation),
            auto_apply: self.auto_apply.unwrap_or(old.auto_apply),
            due_at: Some(times.next_after(now())?),
            ..old
        })
    }
}

impl Schedule {
    pub fn in_words(&self) -> String {
        Timetable::parse(&self.cron, &self.time_zone).map_or_else(|_| self.cron.clone(), |times| times.in_words())
    }
}

pub async fn create(app: &App, permit: Permit<CreateSchedule>, changes: Changes) -> Result<Schedule> {
    let (cron, time_zone, operation, auto_apply, due_at, run_id, problem) = Default::default();
    let (id, workspace_id, created_at) = (ScheduleId::generate(), permit.target(), now());
    let schedule = changes.applied_to(Schedule {
        id,
        workspace_id,
        cron,
        time_zone,
        operation,
        auto_apply,
        due_at,
        run_id,
        problem,
        created_at,
    })?;
    let tx = app.db.begin().await?;
    workspaces::lock(&tx, workspace_id).await?;
    if within(workspace_id).count(tx.db()).await? >= MOST {
        return Err(Error::conflict(format!("A workspace may have at most {MOST} schedules.")));
    }
    tx.insert(&schedule).await?;
    audit::record(&tx, &permit, details(&schedule)).await?;
    tx.commit().await.map(|()| schedule)
}

pub async fn update(app: &App, permit: Permit<UpdateSchedule>, changes: Changes) -> Result<Schedule> {
    let tx = app.db.begin().await?;
    let before = tx.lock(Entity::find_by_id(permit.target())).await?;
    let schedule = changes.applied_to(before.clone())?;
    tx.save(&schedule).await?;
    audit::record(&tx, &permit, audit::change(details(&before), details(&schedule))).await?;
    tx.commit().await.map(|()| schedule)
}

pub async fn delete(app: &App, permit: Permit<DeleteSchedule>) -> Result<()> {
    let tx = app.db.begin().await?;
    let schedule = tx.lock(Entity::find_by_id(permit.target())).await?;
    Entity::delete_by_id(schedule.id).exec(tx.db()).await?;
    audit::record(&tx, &permit, details(&schedule)).await?;
    tx.commit().await
}

pub async fn read(app: &App, permit: &Permit<ReadSchedule>) -> Result<Schedule> {
    Entity::find_by_id(permit.target()).require(app.db.reader()).await
}

pub async fn list(app: &App, permit: &Permit<ListRuns>) -> Result<Vec<Schedule>> {
    Ok(within(permit.target()).all(app.db.reader()).await?)
}

pub(crate) async fn start_due(app: &App) -> Result<()> {
    for schedule in due().order_by_asc(Column::DueAt).all(app.db.reader()).await? {
        background::report_one("starting a run for", schedule.id, take_turn(app, &schedule).await);
    }
    Ok(())
}

fn due() -> Select<Entity> {
    Entity::find().filter(Column::DueAt.lte(now()))
}

async fn take_turn(app: &App, found: &Schedule) -> Result<()> {
    let mut queue = Queue::open(app, found.workspace_id).await?;
    // Another server may have been quicker.
    let schedule = queue.tx.lock(due().filter(Column::Id.eq(found.id))).await?;
    let started = start(&mut queue, &schedule).await?;
    let due_at = Timetable::parse(&schedule.cron, &schedule.time_zone).and_then(|times| times.next_after(now())).ok();
    let run_id = started.as_ref().map(|run| run.id).ok().or(schedule.run_id);
    queue.tx.save(&Schedule { due_at, run_id, problem: started.err(), ..schedule }).await?;
    queue.commit().await.map(drop)
}

async fn start(queue: &mut Queue<'_>, schedule: &Schedule) -> Result<Result<runs::Run, String>> {
    if let Some(id) = schedule.run_id
        && let last = queue.run(id).await?
        && !last.status.is_final()
    {
        return Ok(Err(format!("Run #{}, which it started earlier, had not ended.", last.number)));
    }
    let is = |operation| schedule.operation == operation;
    let new = NewRun {
        message: format!("Scheduled: {} ({})", schedule.cron, schedule.time_zone),
        options: RunOptions {
            destroy: is(Operation::Destroy),
            refresh_only: is(Operation::RefreshOnly),
            ..RunOptions::default()
        },
        plan_only: is(Operation::PlanOnly),
        auto_apply: Some(schedule.auto_apply),
        ..Origin::Schedule.into()
    };
    runs::start::unattended(queue, new).await
}

fn within(workspace: WorkspaceId) -> Select<Entity> {
    Entity::find().filter(Column::WorkspaceId.eq(workspace)).order_by_asc(Column::CreatedAt)
}

fn details(schedule: &Schedule) -> Value {
    let Schedule { id, cron, time_zone, operation, auto_apply, .. } = schedule;
    json!({"schedule": id, "cron": cron, "time_zone": time_zone, "operation": operation, "auto_apply": auto_apply})
}
