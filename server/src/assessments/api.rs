use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use chrono::{DateTime, Utc};
use terrace_model::health::Sightings;
use terrace_model::id::{AssessmentId, WorkspaceId};

use super::{Health, Repair};
use crate::access::actions::{ReadRun, StartRun};
use crate::access::{Actor, Bearer};
use crate::jsonapi::*;
use crate::runs::present::{self, Run};
use crate::runs::{self, Origin};
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.get(
        "/organizations/{organization}/assessment-results",
        list,
        "Lists each workspace's latest assessment, the unwell first",
    );
    api.get("/workspaces/{id}/current-assessment-result", current, "Reads a workspace's latest assessment");
    api.post("/workspaces/{id}/actions/assess", assess, "Starts an assessment now");
    api.post("/workspaces/{id}/actions/restore-configuration", restore, "Starts a run that undoes drift");
    api.post(
        "/workspaces/{id}/actions/accept-drift",
        accept,
        "Starts a refresh-only run that records drift in the state",
    );
    api.get("/assessment-results/{id}", read, "Reads an assessment, while it is its workspace's latest");
    api.get("/assessment-results/{id}/json-output", plan_json, "Downloads its plan's JSON, secrets included");
}

shape! {
    AssessmentResult is "assessment-results" from (health: &Health) {
        succeeded: bool = health.findings.error.is_none(),
        /// If it is set, the rest is from the last assessment that succeeded.
        error_msg: Option<String> = health.findings.error,
        drifted: bool = !health.findings.drifted.is_empty(),
        resources_drifted: usize = health.findings.drifted.len(),
        /// Each address, with when its drift was first seen.
        drifted_since: Sightings = health.findings.drifted,
        all_checks_succeeded: bool = health.findings.failed_checks.is_empty(),
        checks_failed: usize = health.findings.failed_checks.len(),
        checks_failed_since: Sightings = health.findings.failed_checks,
        created_at: DateTime<Utc> = health.assessed_at,
    }
}

fn present(health: Health) -> Resource<AssessmentResult> {
    Resource::new(health.run_id.assessment(), AssessmentResult::of(&health))
        .with("workspace", "workspaces", health.workspace_id)
        .with("run", "runs", health.run_id)
        .addressable()
}

async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    name: Path<String>,
    page: Paging,
) -> Result<List<AssessmentResult>> {
    let overview = super::overview(&app, &actor.permit_organization(&app, &name).await?, page.0).await?;
    Ok(List::page(overview.assessed.map(|(_, health)| present(health))))
}

async fn current(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<Document<AssessmentResult>> {
    Ok(present(super::read(&app, &actor.permit(&app, *id).await?).await?.ok_or(Error::NotFound)?).document())
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<AssessmentId>) -> Result<Document<AssessmentResult>> {
    let latest = super::read(&app, &actor.permit::<ReadRun>(&app, id.run()).await?.on_workspace()?).await?;
    Ok(present(latest.filter(|health| health.run_id == id.run()).ok_or(Error::NotFound)?).document())
}

async fn plan_json(app: Data<App>, Bearer(actor): Bearer, id: Path<AssessmentId>) -> Result<HttpResponse> {
    Ok(runs::plan_json(&app, actor.permit(&app, id.run()).await?)
        .await?
        .respond("application/json", &format!("{id}.json")))
}

async fn assess(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>) -> Result<Accepted> {
    super::assess_now(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn repair(app: &App, actor: &Actor, id: WorkspaceId, request: &HttpRequest, how: Repair) -> Result<Created<Run>> {
    let permit = actor.permit::<StartRun>(app, id).await?;
    let run = super::repair(app, permit.also()?, how, Origin::Api).await?;
    present::all(app, &permit, request, vec![run.into()], &Includes::default()).await?.one().map(Created)
}

async fn restore(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
) -> Result<Created<Run>> {
    repair(&app, &actor, *id, &request, Repair::Restore).await
}

async fn accept(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    request: HttpRequest,
) -> Result<Created<Run>> {
    repair(&app, &actor, *id, &request, Repair::Accept).await
}
