use actix_web::web::{Data, Path, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, get, post};
use serde::Deserialize;
use terrace_model::id::{RunId, WorkspaceId};
use terrace_model::lifecycle::Phase;
use terrace_model::secret::Secret;
use terrace_model::variable::Variable;
use terrace_model::wire::RunOptions;

use super::present::{self, Detail};
use super::{Listed, NewRun, Origin, timeline};
use crate::access::actions::{ListRuns, ReadRun, StartRun};
use crate::access::{Bearer, Permit};
use crate::jsonapi::{Body, Document, Query, Resource};
use crate::{App, Error, Result, configurations, workspaces};

const INCLUDES: &[&str] = &["plan", "apply", "workspace", "configuration_version", "task_stages"];

pub fn routes(config: &mut ServiceConfig) {
    config.service((list, create, read, events, act)).configure(super::phases_api::routes);
}

#[get("/workspaces/{id}/runs")]
async fn list(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<WorkspaceId>,
    query: Query,
    request: HttpRequest,
) -> Result<Document> {
    let permit = actor.permit::<ListRuns>(&app, *id).await?;
    let page = super::list(&app, &permit, &query.list("filter[status]")?, query.page()?).await?;
    let included = included(&app, &permit, &page.items, &query, &request).await?;
    let timeline = timeline::of_runs(&app, page.items.iter().map(|listed| listed.run.id)).await?;
    let present = |Listed { run, wait, .. }| {
        present::run(&app, &permit, &run, Some(Detail { wait: wait.as_ref(), timeline: &timeline }))
    };
    Ok(Document::page(page.map(present)).including(included))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Attributes {
    message: Option<String>,
    is_destroy: Option<bool>,
    refresh: Option<bool>,
    refresh_only: Option<bool>,
    target_addrs: Option<Vec<String>>,
    replace_addrs: Option<Vec<String>>,
    plan_only: Option<bool>,
    auto_apply: Option<bool>,
    save_plan: Option<bool>,
    variables: Option<Vec<RunVariable>>,
}

#[derive(Deserialize)]
struct RunVariable {
    key: String,
    value: Secret,
}

#[post("/runs")]
async fn create(app: Data<App>, Bearer(actor): Bearer, body: Body) -> Result<Document> {
    let input = body.read::<Attributes>(&app).await?;
    let missing = || Error::invalid("workspace", "A run needs a `workspace` relationship.");
    let permit = actor.permit::<StartRun>(&app, input.related("workspace")?.ok_or_else(missing)?).await?;
    let (viewer, configuration, given) =
        (permit.also::<ListRuns>()?, input.related("configuration-version")?, input.attributes);
    if given.save_plan == Some(true) {
        return Err(Error::invalid("save-plan", "Saved plans are not supported."));
    }
    let as_hcl = |RunVariable { key, value }| Variable { key, value, hcl: true, ..Default::default() };
    let new = NewRun {
        origin: Origin::Api,
        configuration,
        message: given.message.unwrap_or_default(),
        options: RunOptions {
            destroy: given.is_destroy == Some(true),
            refresh_only: given.refresh_only == Some(true),
            skip_refresh: given.refresh == Some(false),
            targets: given.target_addrs.unwrap_or_default(),
            replacements: given.replace_addrs.unwrap_or_default(),
        },
        plan_only: given.plan_only == Some(true),
        auto_apply: given.auto_apply,
        variables: given.variables.into_iter().flatten().map(as_hcl).collect(),
    };
    let run = super::start(&app, permit, new).await?;
    Ok(Document::created(present::run(&app, &viewer, &run, None)))
}

#[get("/runs/{id}")]
async fn read(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<RunId>,
    query: Query,
    request: HttpRequest,
) -> Result<Document> {
    let permit = actor.permit::<ReadRun>(&app, *id).await?;
    let listed = super::read(&app, &permit).await?;
    let included = included(&app, &permit.on_workspace()?, std::slice::from_ref(&listed), &query, &request).await?;
    let detail = Detail { wait: listed.wait.as_ref(), timeline: &timeline::read(&app, &permit).await? };
    Ok(Document::one(present::run(&app, &permit, &listed.run, Some(detail))).including(included))
}

async fn included(
    app: &App,
    permit: &Permit<ListRuns>,
    runs: &[Listed],
    query: &Query,
    request: &HttpRequest,
) -> Result<Vec<Resource>> {
    let (includes, links, mut included) = (query.includes(INCLUDES)?, permit.actor().links(app, request), Vec::new());
    for phase in [Phase::Plan, Phase::Apply].into_iter().filter(|phase| includes.has(phase.into())) {
        included.extend(runs.iter().map(|listed| present::phase(app, &links, &listed.run, phase)));
    }
    if includes.has("configuration_version") {
        included.extend(
            runs.iter().flat_map(|listed| &listed.configuration).map(|one| configurations::api::present(one, None)),
        );
    }
    if includes.has("workspace") {
        included.push(workspaces::present::one(app, permit, request, permit.workspace()).await?);
    }
    Ok(included)
}

#[get("/runs/{id}/run-events")]
async fn events(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<Document> {
    let timeline = timeline::read(&app, &actor.permit(&app, *id).await?).await?;
    Ok(Document::all(timeline.iter().map(present::moment).collect()))
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Decision {
    Apply,
    Discard,
    Cancel,
    ForceCancel,
}

#[derive(Deserialize)]
struct Comment {
    comment: Option<String>,
}

#[post("/runs/{id}/actions/{decision}")]
async fn act(app: Data<App>, Bearer(actor): Bearer, path: Path<(RunId, Decision)>, body: Body) -> Result<HttpResponse> {
    let permit = actor.permit::<ReadRun>(&app, path.0).await?;
    let comment = body.read::<Comment>(&app).await?.attributes.comment.unwrap_or_default();
    match path.1 {
        Decision::Apply => super::confirm(&app, permit.also()?, &comment).await?,
        Decision::Discard => super::discard(&app, permit.also()?, &comment).await?,
        Decision::Cancel => super::cancel(&app, permit.also()?, &comment).await?,
        Decision::ForceCancel => super::force_cancel(&app, permit.also()?, &comment).await?,
    }
    Ok(HttpResponse::Accepted().finish())
}
