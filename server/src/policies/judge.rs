//! Evaluates the policy sets of a run whose plan is made. One process does them all, so the plan is parsed once.

use std::collections::HashMap;
use std::time::Duration;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use terrace_model::gates::{Level, Verdict};
use terrace_model::id::{CheckId, RunId};
use terrace_model::policy::{Outcome, Status};

use super::sets::{self, PolicySet};
use super::{evaluator, input};
use crate::gates::check::{Column, Entity};
use crate::gates::{self, Check, Findings};
use crate::platform::db::now;
use crate::{App, Result, runs};

/// If its server is lost, another takes the run after this long.
const LEASE: Duration = Duration::from_secs(30);
const MOST_ATTEMPTS: i32 = 5;

struct Judgement {
    status: Verdict,
    level: Level,
    is_overridable: bool,
    message: String,
    sealed_findings: Option<Vec<u8>>,
}

pub async fn take(app: &App) -> Result<Option<RunId>> {
    let due = || Entity::find().filter(Column::PolicySetId.is_not_null()).filter(Column::DueAt.lte(now()));
    while let Some(check) = due().order_by_asc(Column::DueAt).one(app.db.reader()).await? {
        if extend(app, check.run_id, Column::DueAt.lte(now()), 1).await? {
            return Ok(Some(check.run_id));
        }
    }
    Ok(None)
}

/// Under the workspace's lock, as every change of several checks is.
async fn extend(app: &App, run: RunId, which: Expr, new_attempts: i32) -> Result<bool> {
    let Some(run) = runs::by_ids(app, [run]).await?.pop() else { return Ok(false) };
    let tx = app.db.begin().await?;
    crate::workspaces::lock(&tx, run.workspace_id).await?;
    let own = Entity::update_many().filter(Column::RunId.eq(run.id)).filter(Column::PolicySetId.is_not_null());
    let own = own.col_expr(Column::Attempts, sea_orm::ExprTrait::add(Expr::col(Column::Attempts), new_attempts));
    let extended = own.filter(which).col_expr(Column::DueAt, Expr::value(now() + LEASE)).exec(tx.db()).await?;
    tx.commit().await.map(|()| extended.rows_affected > 0)
}

pub async fn judge(app: &App, run: RunId) -> Result<()> {
    let renewing = async {
        while app.closing.run_until_cancelled(tokio::time::sleep(LEASE / 3)).await.is_some() {
            extend(app, run, Column::DueAt.is_not_null(), 0).await?;
        }
        Ok(())
    };
    let mut judged = tokio::select! {
        judged = judge_sets(app, run) => judged?,
        stopped = renewing => return stopped,
    };
    let ids = Vec::from_iter(judged.keys().copied());
    let record = |check: &mut Check| {
        if let Some(Judgement { status, level, is_overridable, message, sealed_findings }) = judged.remove(&check.id) {
            *check = Check { status, level, is_overridable, message, sealed_findings, ..check.clone() };
        }
    };
    gates::answer(app, run, &ids, record).await.map(drop)
}

async fn judge_sets(app: &App, run: RunId) -> Result<HashMap<CheckId, Judgement>> {
    let own = Entity::find().filter(Column::RunId.eq(run)).filter(Column::PolicySetId.is_not_null());
    let checks = own.filter(Column::Status.eq(Verdict::Running)).all(app.db.reader()).await?;
    if checks.iter().any(|check| check.attempts > MOST_ATTEMPTS) {
        let message = format!("The server failed {MOST_ATTEMPTS} times to evaluate the policies. Its log says why.");
        let give_up = |check: &Check| (check.id, Judgement::without_findings(Verdict::Errored, false, &message));
        return Ok(checks.iter().map(give_up).collect());
    }
    let subject = match runs::by_ids(app, [run]).await?.pop() {
        Some(run) => input::subject(app, &run).await?,
        None => None,
    };
    let (mut judged, mut ready, mut bundles) = (HashMap::new(), Vec::new(), Vec::new());
    for check in checks {
        let set = sets::entity::Entity::find().filter(sets::entity::Column::Id.is_in(check.policy_set_id));
        let Some(set) = set.one(app.db.reader()).await? else {
            judged.insert(check.id, Judgement::without_findings(Verdict::Passed, false, "The set has been deleted."));
            continue;
        };
        match sets::bundles(app, &set)
            .await?
            .and_then(|own| subject.as_ref().map(|_| own).ok_or("The plan has no JSON.".to_owned()))
        {
            Ok(own) => {
                ready.push((check.id, own.iter().map(|bundle| bundle.rules.len()).sum(), set));
                bundles.extend(own);
            }
            Err(problem) => drop(
                judged.insert(check.id, Judgement::without_findings(Verdict::Errored, set.is_overridable, &problem)),
            ),
        }
    }
    if let Some(subject) = &subject {
        let mut outcomes = evaluator::evaluate(app, &bundles, subject).await?.into_iter();
        for (id, count, set) in ready {
            judged.insert(id, Judgement::of(app, &set, outcomes.by_ref().take(count).collect())?);
        }
    }
    Ok(judged)
}

impl Judgement {
    /// Nobody knows what the set's policies would have said, so it counts as mandatory.
    fn without_findings(status: Verdict, is_overridable: bool, message: &str) -> Self {
        Self { status, level: Level::Mandatory, is_overridable, message: message.to_owned(), sealed_findings: None }
    }

    fn of(app: &App, set: &PolicySet, policies: Vec<Outcome>) -> Result<Self> {
        let has_passed = policies.iter().all(|one| one.answer.status() == Status::Passed);
        let stale = |problem| format!("These are the last policies that could be read from the repository. {problem}");
        Ok(Self {
            status: if has_passed { Verdict::Passed } else { Verdict::Failed },
            level: if policies.iter().any(Outcome::blocks) { Level::Mandatory } else { Level::Advisory },
            is_overridable: set.is_overridable,
            message: set.problem.as_ref().map(stale).unwrap_or_default(),
            sealed_findings: Some(app.keys.seal_json(&Findings { policies, ..Findings::default() })?),
        })
    }
}
