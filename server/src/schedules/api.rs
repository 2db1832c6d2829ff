use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::id::{ScheduleId, WorkspaceId};

use super::{Changes, Operation};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Result};

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/schedules", list, "Lists a workspace's schedules");
    api.post("/workspaces/{id}/schedules", create, "Starts runs by a cron line");
    api.get("/schedules/{id}", read, "Reads a schedule");
    api.patch("/schedules/{id}", update, "Changes a schedule");
    api.delete("/schedules/{id}", delete, "Deletes a schedule");
}

shape! {
    Schedule is "schedules" from (schedule: &super::Schedule) {
        cron: String = schedule.cron,
        time_zone: String = schedule.time_zone,
        operation: Operation = schedule.operation,
        auto_apply: bool = schedule.auto_apply,
        next_run_at: Option<DateTime<Utc>> = schedule.due_at,
        /// Why it started no run when it was last due.
        last_error: Option<String> = schedule.problem,
        created_at: DateTime<Utc> = schedule.created_at,
    }
}

fn present(schedule: super::Schedule) -> Resource<Schedule> {
    Resource::new(schedule.id, Schedule::of(&schedule))
        .with("workspace", "workspaces", schedule.workspace_id)
        .maybe_with("last-run", "runs", schedule.run_id)
        .addressable()
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<List<Schedule>> {
    Ok(List::all(super::list(&app, &actor.permit(&app, *id).await?).await?.into_iter().map(present)))
}

async fn create(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    body: Body<Changes>,
) -> Result<Created<Schedule>> {
    let permit = actor.permit(&app, *id).await?;
    Ok(present(super::create(&app, permit, body.read(&app).await?.attributes).await?).created())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<ScheduleId>) -> Result<Document<Schedule>> {
    Ok(present(super::read(&app, &actor.permit(&app, *id).await?).await?).document())
}

async fn update(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ScheduleId>,
    body: Body<Changes>,
) -> Result<Document<Schedule>> {
    let permit = actor.permit(&app, *id).await?;
    Ok(present(super::update(&app, permit, body.read(&app).await?.attributes).await?).document())
}

async fn delete(app: Data<App>, Bearer(actor): Bearer, id: Path<ScheduleId>) -> Result<NoContent> {
    super::delete(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}
