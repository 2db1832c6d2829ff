use actix_web::HttpResponse;
use actix_web::web::{Data, Path};
use chrono::{DateTime, Utc};
use terrace_model::diff::Attribute;
use terrace_model::id::{ApplyId, PlanId, RunId};
use terrace_model::lifecycle::Phase;
use terrace_model::log::activity::{Operation, Outcome, Step};
use terrace_model::plan::{Action, Change, Filter, Kind};

use super::review;
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::logs::Log;
use crate::{App, Error, Result};

pub const FILTERS: &[&str] = &["filter[kind]", "filter[module]", "filter[address]", "q"];

pub fn routes(api: &mut Routes) {
    api.get(
        "/plans/{id}/summary",
        summary,
        "Gives every change without its attributes, the failed checks and the cautions",
    );
    api.get("/plans/{id}/changes", changes, "Lists the changes with their diffs, riskiest first").filtered(FILTERS);
    api.get("/plans/{id}/graph", graph, "Gives the plan's blocks, and what each depends on");
    api.get("/applies/{id}/operations", operations, "Lists what was done to each resource, with its provisioner steps");
    api.get("/runs/{id}/diagnostics", diagnostics, "Lists the engine's errors and warnings");
}

shape! {
    pub ResourceChange is "changes" from (kind: Kind, change: &Change, attributes: &[Attribute]) {
        kind: Kind = kind,
        action: Action = change.action,
        address: String = change.address,
        notes: Vec<String> = change.notes,
        forced_by: Vec<String> = change.forced_by,
        diff: Vec<Attribute> = attributes,
    }

    ApplyOperation is "operations" from (operation: &Operation) {
        address: String = operation.address,
        action: String = operation.action,
        outcome: Outcome = operation.outcome,
        started_at: DateTime<Utc> = operation.started,
        ended_at: Option<DateTime<Utc>> = operation.ended,
        steps: Vec<Step> = operation.steps,
    }

    RunDiagnostic is "diagnostics" from (phase: Phase, diagnostic: &terrace_model::log::Diagnostic) {
        phase: Phase = phase,
        #[serde(flatten)]
        diagnostic: terrace_model::log::Diagnostic = diagnostic,
    }
}

pub fn filter(query: &Query) -> Result<Filter> {
    let [module, resource, q] = ["filter[module]", "filter[address]", "q"].map(|name| query.owned(name));
    Ok(Filter { action: query.parsed("filter[kind]")?, module, resource, q, group: None })
}

pub fn present(kind: Kind, change: &Change, attributes: &[Attribute]) -> Resource<ResourceChange> {
    Resource::new(change.diff.start, ResourceChange::of(kind, change, attributes))
}

async fn summary(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>) -> Result<HttpResponse> {
    let summary = review::summary(&app, &actor.permit(&app, id.run()).await?).await?;
    Ok(HttpResponse::Ok().json(summary.ok_or(Error::NotFound)?))
}

async fn graph(app: Data<App>, Bearer(actor): Bearer, id: Path<PlanId>) -> Result<HttpResponse> {
    let graph = review::graph(&app, &actor.permit(&app, id.run()).await?).await?;
    Ok(HttpResponse::Ok().json(graph.ok_or(Error::NotFound)?))
}

async fn changes(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PlanId>,
    query: Query,
    Paging(page): Paging,
) -> Result<List<ResourceChange>> {
    let permit = actor.permit(&app, id.run()).await?;
    let summary = review::summary(&app, &permit).await?.ok_or(Error::NotFound)?;
    let page = page.of(summary.matching(&filter(&query)?).collect());
    let shown = Vec::from_iter(page.items.iter().map(|&(_, change)| change));
    let mut diffs = review::attributes(&app, &permit, &shown).await?.into_iter();
    Ok(List::page(page.map(|(kind, change)| present(kind, change, &diffs.next().unwrap_or_default()))))
}

async fn operations(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<ApplyId>,
    Paging(page): Paging,
) -> Result<List<ApplyOperation>> {
    let activity = Log::of(&actor.permit(&app, id.run()).await?, Phase::Apply).activity(&app).await?;
    let page = page.of(activity.operations.iter().enumerate().collect());
    Ok(List::page(page.map(|(at, operation)| Resource::new(at, ApplyOperation::of(operation)))))
}

async fn diagnostics(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<List<RunDiagnostic>> {
    let (permit, mut all) = (actor.permit(&app, *id).await?, Vec::new());
    for phase in [Phase::Plan, Phase::Apply] {
        let activity = Log::of(&permit, phase).activity(&app).await?;
        all.extend(activity.diagnostics.iter().map(|diagnostic| RunDiagnostic::of(phase, diagnostic)));
    }
    Ok(List::all(all.into_iter().enumerate().map(|(at, diagnostic)| Resource::new(at, diagnostic))))
}
