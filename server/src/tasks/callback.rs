//! What a task's service may do with its token: fetch the run's files, and say what it found. It ends with the result.

use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use schemars::JsonSchema;
use sea_orm::EntityTrait;
use serde::Deserialize;
use serde_json::json;
use terrace_model::gates::{TaskOutcome, Verdict};
use terrace_model::id::CheckId;
use terrace_model::mask::Masker;
use terrace_model::plan::PlanDocument;
use terrace_model::variable::Variable;
use terrace_model::wire::Artifact;
use terrace_model::{names, text_enum};

use crate::access::{Actor, bearer_token};
use crate::gates::api::{TaskResult, present_result};
use crate::gates::{self, Check, Checked, Findings, check};
use crate::jsonapi::*;
use crate::platform::blobs::Slot;
use crate::platform::db::{Require, now};
use crate::runs::entity::artifact;
use crate::runs::{self, Run};
use crate::{App, Error, Result, audit, configurations, variables, workspaces};

const TOKEN_PREFIX: &str = "trt_";
/// A task that keeps saying that it is running may take this many times `--max-task-time`.
const WHOLE_TIME: u32 = 6;
const MOST_OUTCOMES: usize = 200;
const LONGEST_BODY: usize = 20_000;
const MOST_TAGS: usize = 20;

pub fn routes(api: &mut Routes) {
    api.patch("/task-results/{id}/callback", report, "For a run task's token: gives its progress or its result")
        .relating(&["outcomes"]);
    api.get(
        "/task-results/{id}/plan-json",
        plan_json,
        "For a run task's token: downloads the plan's JSON, secrets included",
    );
    api.get("/task-results/{id}/configuration", configuration, "For a run task's token: downloads the configuration");
}

text_enum! {
    #[schemars(rename = "TaskProgress")]
    pub enum Progress { Running, Passed, Failed }
}

#[derive(Deserialize, JsonSchema)]
struct TaskReport {
    status: Progress,
    message: Option<String>,
    url: Option<String>,
}

pub(super) fn token(app: &App, id: CheckId) -> String {
    format!("{TOKEN_PREFIX}{}", app.keys.sign(&format!("task {id}")))
}

async fn admit(app: &App, id: CheckId, request: &HttpRequest) -> Result<(Check, Run)> {
    let token = bearer_token(request)?;
    let signature = token.expose().strip_prefix(TOKEN_PREFIX);
    signature.filter(|signature| app.keys.verify(&format!("task {id}"), signature)).ok_or(Error::Unauthorized)?;
    let check = check::Entity::find_by_id(id).require(app.db.reader()).await?;
    let run = runs::entity::Entity::find_by_id(check.run_id).require(app.db.reader()).await?;
    Ok((check, run))
}

async fn report(
    app: Data<App>,
    id: Path<CheckId>,
    request: HttpRequest,
    body: Body<TaskReport>,
) -> Result<Document<TaskResult>> {
    let (check, run) = admit(&app, *id, &request).await?;
    let input = body.read_within(app.settings.limits.webhook()).await?;
    let outcomes = input.relationship::<Vec<Member<TaskOutcome>>>("outcomes")?;
    let TaskReport { status, message, url } = input.attributes;
    let status = match status {
        Progress::Running => Verdict::Running,
        Progress::Passed => Verdict::Passed,
        Progress::Failed => Verdict::Failed,
    };
    let url = url.filter(|url| !url.is_empty()).map(|url| names::web_address("url", &url)).transpose()?;
    if check.status == Verdict::Running {
        let masker = masker(&app, &run).await?;
        let outcomes = outcomes.map(|all| all.into_iter().filter_map(|one| one.attributes).take(MOST_OUTCOMES));
        let findings = outcomes
            .map(|all| Findings { outcomes: all.map(|one| shown(one, &masker)).collect(), ..Findings::default() });
        let (sealed, time) = (findings.map(|all| app.keys.seal_json(&all)).transpose()?, app.settings.limits.task_time);
        let record = |check: &mut Check| {
            (check.status, check.due_at) = (status, None);
            check.deadline = check.started_at.map(|start| (now() + time).min(start + time * WHOLE_TIME));
            check.message = names::plain(&masker.text(message.as_deref().unwrap_or_default()));
            check.url = url.as_ref().map(|url| masker.text(url).into_owned()).or(check.url.take());
            check.sealed_findings = sealed.clone().or(check.sealed_findings.take());
        };
        gates::answer(&app, run.id, &[check.id], record).await?;
    }
    // A repeat of the result is answered as the first was.
    match check::Entity::find_by_id(*id).require(app.db.reader()).await? {
        check if check.status == status => Ok(present_result(&Checked::open(&app, check)?).document()),
        check => Err(Error::invalid(
            "status",
            format!("The task's result is {}, and its status cannot change.", check.status),
        )),
    }
}

/// A task is given the whole plan, and may quote it.
async fn masker(app: &App, run: &Run) -> Result<Masker> {
    let workspace = workspaces::entity::Entity::find_by_id(run.workspace_id).require(app.db.reader()).await?;
    let mut secrets =
        Vec::from_iter(variables::effective::of_run(app, run, &workspace).await?.iter().flat_map(Variable::secrets));
    if let Some(plan) = artifact(run.id, Artifact::PlanJson).find(app.db.reader()).await? {
        let marked =
            app.blobs.parse(&plan, |json| PlanDocument::read(std::io::BufReader::new(json)).map(|plan| plan.secrets()));
        secrets.extend(marked.await?.unwrap_or_default());
    }
    Ok(Masker::new(&secrets).map_err(anyhow::Error::from)?)
}

fn shown(outcome: TaskOutcome, masker: &Masker) -> TaskOutcome {
    let line = |text: &str| names::plain(&masker.text(text));
    let tags = outcome.tags.map(|tags| {
        let tidy = |tag: terrace_model::gates::TaskTag| terrace_model::gates::TaskTag {
            label: line(&tag.label),
            level: tag.level.as_deref().map(line),
        };
        let named = tags.into_iter().take(MOST_TAGS);
        named.map(|(name, all)| (line(&name), all.into_iter().take(MOST_TAGS).map(tidy).collect())).collect()
    });
    TaskOutcome {
        outcome_id: line(&outcome.outcome_id),
        description: line(&outcome.description),
        body: outcome.body.map(|body| masker.text(&body).chars().take(LONGEST_BODY).collect()),
        url: outcome.url.and_then(|url| names::web_address("url", &masker.text(&url)).ok()),
        tags,
    }
}

async fn download(
    app: &App,
    id: CheckId,
    request: &HttpRequest,
    slot: fn(&Run) -> Slot,
    action: &str,
) -> Result<crate::platform::Download> {
    let (check, run) = admit(app, id, request).await?;
    if check.status != Verdict::Running {
        return Err(Error::Unauthorized);
    }
    let (blob, tx) = (slot(&run).require(app.db.reader()).await?, app.db.begin().await?);
    let details = json!({"workspace": run.workspace_id, "run_task": check.name});
    audit::record_event(&tx, &Actor::System, Some(run.organization_id), action, run.id, details).await?;
    tx.commit().await?;
    app.blobs.download(&blob).await
}

async fn plan_json(app: Data<App>, id: Path<CheckId>, request: HttpRequest) -> Result<HttpResponse> {
    let json = download(&app, *id, &request, |run| artifact(run.id, Artifact::PlanJson), "plan.download").await?;
    Ok(json.respond("application/json", "plan.json"))
}

async fn configuration(app: Data<App>, id: Path<CheckId>, request: HttpRequest) -> Result<HttpResponse> {
    let slot = |run: &Run| configurations::entity::archive(run.configuration_id);
    Ok(download(&app, *id, &request, slot, "configuration.download")
        .await?
        .respond("application/gzip", "configuration.tar.gz"))
}
