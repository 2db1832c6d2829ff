//! The API's two forms of a run's policy results: an evaluation with an outcome for each set, and one policy check.

use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;
use terrace_model::gates::{Level, Stage, Verdict, Weight};
use terrace_model::id::{EvaluationId, PolicyCheckId, RunId, SetOutcomeId, StageId};
use terrace_model::policy::{Outcome, Status, Violation};

use super::api::{self, OverrideActions, StagePermissions, Timestamps};
use super::{Checked, Gate, stage};
use crate::access::actions::{OverridePolicies, ReadRun};
use crate::access::{Bearer, Powers};
use crate::jsonapi::*;
use crate::platform::client::Cli;
use crate::runs::api::Decision;
use crate::runs::{self, Run};
use crate::{App, Error, Result};

const MOST_FILTERS: usize = 20;

pub fn routes(api: &mut Routes) {
    api.get("/task-stages/{id}/policy-evaluations", evaluations, "Lists a stage's evaluation of policies");
    api.get("/policy-evaluations/{id}/policy-set-outcomes", outcomes, "Lists what each policy set found")
        .filtered(&["filter[0][status]", "filter[0][enforcement_level]"]);
    api.get("/policy-set-outcomes/{id}", outcome, "Reads what one policy set found");
    api.get("/runs/{id}/policy-checks", checks, "Lists the stage after the plan, as a policy check");
    api.get("/policy-checks/{id}", check, "Reads a policy check");
    api.get("/policy-checks/{id}/output", output, "Gives its results as text");
    api.post("/policy-checks/{id}/actions/override", overrule, "Overrides failed policies. The comment is required");
}

#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct ResultCount {
    passed: usize,
    advisory_failed: usize,
    mandatory_failed: usize,
    errored: usize,
}

#[derive(Clone, Serialize, JsonSchema)]
struct PolicyOutcome {
    policy_name: String,
    description: String,
    query: String,
    enforcement_level: Level,
    status: Status,
    error: Option<String>,
    violation_count: usize,
    /// The first of them.
    violations: Vec<Violation>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
struct PolicySetOutcome {
    policy_set_name: String,
    overridable: bool,
    error: Option<String>,
    outcomes: Vec<PolicyOutcome>,
    #[serde(rename = "result_count")]
    result_count: ResultCount,
}

impl Shape for PolicySetOutcome {
    const TYPE: &str = "policy-set-outcomes";
}

shape! {
    pub PolicyEvaluation is "policy-evaluations" from (gate: &Gate, status: Verdict) {
        status: Verdict = status,
        policy_kind: String = "opa",
        result_count: ResultCount = count(sets(gate).flat_map(|set| &set.findings.policies)),
        status_timestamps: Timestamps = api::timestamps(status, gate.stage.started_at, gate.stage.updated_at),
        created_at: DateTime<Utc> = gate.stage.created_at,
        updated_at: DateTime<Utc> = gate.stage.updated_at,
    }

    PolicyCheck is "policy-checks" from (gate: &Gate, powers: Powers, is_cli: bool) {
        scope: String = "organization",
        status: String = match gate.stage.status {
            Verdict::Pending => "pending",
            Verdict::Running => "queued",
            // A CLI takes `overridden` for a failure.
            Verdict::Passed if gate.stage.overridden.is_some() && !is_cli => "overridden",
            Verdict::Passed => "passed",
            Verdict::AwaitingOverride => "soft_failed",
            Verdict::Failed => "hard_failed",
            Verdict::Unreachable => "unreachable",
            Verdict::Errored | Verdict::Canceled => "errored",
        },
        actions: OverrideActions = OverrideActions::of(gate.stage.status),
        /// A CLI is told that it cannot override: it gives no reason, and with `-auto-approve` it would not ask.
        permissions: StagePermissions = StagePermissions::of(powers.may::<OverridePolicies>() && !is_cli),
    }
}

pub(super) fn sets(gate: &Gate) -> impl Iterator<Item = &Checked> {
    gate.checks.iter().filter(|one| one.check.policy_set_id.is_some())
}

pub fn check_id(run: &Run) -> Option<PolicyCheckId> {
    run.stages.get(&Stage::PostPlan).map(|&at| stage::id(run.id, at).policy_check())
}

fn count<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> ResultCount {
    let mut count = ResultCount::default();
    for Outcome { rule, answer } in outcomes {
        *match (answer.status(), rule.level) {
            (Status::Passed, _) => &mut count.passed,
            (Status::Errored, _) => &mut count.errored,
            (Status::Failed, Level::Advisory) => &mut count.advisory_failed,
            (Status::Failed, Level::Mandatory) => &mut count.mandatory_failed,
        } += 1;
    }
    count
}

pub(super) fn evaluation(gate: &Gate) -> Option<Resource<PolicyEvaluation>> {
    let status = match sets(gate).map(|set| (set.check.weight(), set.check.status)).max()? {
        (_, status @ (Verdict::Pending | Verdict::Running | Verdict::Canceled | Verdict::Unreachable)) => status,
        (Weight::Nothing, _) => Verdict::Passed,
        _ => Verdict::Failed,
    };
    Some(Resource::new(gate.stage.id.evaluation(), PolicyEvaluation::of(gate, status)))
}

fn present_set(Checked { check, findings }: &Checked, is_wanted: impl Fn(&Outcome) -> bool) -> PolicySetOutcome {
    let present = |Outcome { rule, answer }: Outcome| PolicyOutcome {
        status: answer.status(),
        policy_name: rule.name,
        description: rule.description,
        query: rule.query,
        enforcement_level: rule.level,
        error: answer.error,
        violation_count: answer.count,
        violations: answer.violations,
    };
    PolicySetOutcome {
        policy_set_name: check.name.clone(),
        overridable: check.is_overridable,
        error: (check.status == Verdict::Errored).then(|| check.message.clone()),
        outcomes: findings.policies.iter().filter(|one| is_wanted(one)).cloned().map(present).collect(),
        result_count: count(findings.policies.iter()),
    }
}

fn present_check(gate: &Gate, powers: Powers, request: &HttpRequest) -> Resource<PolicyCheck> {
    let attributes = PolicyCheck::of(gate, powers, Cli::of(request).is_some());
    Resource::new(gate.stage.id.policy_check(), attributes).with("run", "runs", gate.stage.run_id).addressable()
}

async fn evaluations(app: Data<App>, Bearer(actor): Bearer, id: Path<StageId>) -> Result<List<PolicyEvaluation>> {
    Ok(List::all(evaluation(&api::find(&app, &actor, *id).await?.0)))
}

async fn outcomes(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<EvaluationId>,
    query: Query,
    page: Paging,
) -> Result<List<PolicySetOutcome>> {
    let (gate, mut filters) = (api::find(&app, &actor, id.stage()).await?.0, Vec::new());
    for n in 0..MOST_FILTERS {
        let status = query.parsed::<Status>(&format!("filter[{n}][status]"))?;
        let level = query.parsed::<Level>(&format!("filter[{n}][enforcement_level]"))?;
        filters.extend((status.is_some() || level.is_some()).then_some((status, level)));
    }
    let is_wanted = |one: &Outcome| {
        let fits = |&(status, level): &(Option<Status>, Option<Level>)| {
            status.is_none_or(|status| status == one.answer.status())
                && level.is_none_or(|level| level == one.rule.level)
        };
        filters.is_empty() || filters.iter().any(fits)
    };
    let found = sets(&gate).filter(|set| filters.is_empty() || set.findings.policies.iter().any(is_wanted));
    let found = found.map(|set| Resource::new(set.check.id.set_outcome(), present_set(set, is_wanted)));
    Ok(List::page(page.0.of(found.collect())))
}

async fn outcome(app: Data<App>, Bearer(actor): Bearer, id: Path<SetOutcomeId>) -> Result<Document<PolicySetOutcome>> {
    let set = api::find_check(&app, &actor, id.check()).await?;
    set.check.policy_set_id.map(|_| Resource::new(*id, present_set(&set, |_| true)).document()).ok_or(Error::NotFound)
}

async fn checks(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<RunId>,
    request: HttpRequest,
) -> Result<List<PolicyCheck>> {
    let permit = actor.permit::<ReadRun>(&app, *id).await?;
    let run = runs::by_ids(&app, [*id]).await?.pop().ok_or(Error::NotFound)?;
    let gate = super::of_run(&app, &run).await?.at(Stage::PostPlan).ok();
    Ok(List::all(gate.map(|gate| present_check(&gate, permit.powers(), &request))))
}

async fn check(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicyCheckId>,
    request: HttpRequest,
) -> Result<Document<PolicyCheck>> {
    let (gate, _, powers) = api::find(&app, &actor, id.stage()).await?;
    Ok(present_check(&gate, powers, &request).document())
}

async fn output(app: Data<App>, Bearer(actor): Bearer, id: Path<PolicyCheckId>) -> Result<HttpResponse> {
    let text = api::find(&app, &actor, id.stage()).await?.0.to_string();
    Ok(HttpResponse::Ok().content_type("text/plain; charset=utf-8").body(text))
}

async fn overrule(
    app: Data<App>,
    Bearer(actor): Bearer,
    id: Path<PolicyCheckId>,
    request: HttpRequest,
    body: Body<Decision>,
) -> Result<Document<PolicyCheck>> {
    let (gate, powers) = api::override_at(&app, &actor, id.stage(), body).await?;
    Ok(present_check(&gate, powers, &request).document())
}
