//! Ties the run after a merge to the plans that were reviewed before it.

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use terrace_model::forge::PullState;
use terrace_model::git::Commit;
use terrace_model::id::{RepositoryId, RunId};
use terrace_model::lifecycle::Status;
use terrace_model::plan::{Comparison, Summary};
use terrace_model::wire::Artifact;

use super::plans::{self, Plan};
use super::{Column, Pull};
use crate::access::Permit;
use crate::access::actions::ReadRun;
use crate::runs::{self, Run};
use crate::{App, Result, configurations};

/// How far back in a workspace a merge's run is looked for.
const RECENT_RUNS: u64 = 20;

/// A merged pull request whose changes a run has.
pub struct Review {
    pub pull: Pull,
    pub run: Option<RunId>,
    /// `None` if either has no plan.
    pub comparison: Option<Comparison>,
}

pub async fn reviews(app: &App, permit: &Permit<ReadRun>, run: &Run, commit: &Commit) -> Result<Vec<Review>> {
    let (db, mut reviews) = (app.db.reader(), Vec::new());
    let Some(repository) = permit.workspace().repository_id.filter(|_| !run.plan_only) else { return Ok(reviews) };
    for pull in merged_in(db, repository, commit).await? {
        let Some(plan) = plans::entity::Entity::find_by_id((pull.id, run.workspace_id)).one(db).await? else {
            continue;
        };
        let carrier = runs::by_ids(app, plan.merged_run_id).await?.pop();
        if carrier.is_none_or(|carrier| carrier.number >= run.number || !has_settled(&carrier)) {
            reviews.push(Review { pull, run: plan.run_id, comparison: compare(app, plan.run_id, run).await? });
        }
    }
    Ok(reviews)
}

pub(super) async fn merged_in(
    db: &impl ConnectionTrait,
    repository: RepositoryId,
    commit: &Commit,
) -> Result<Vec<Pull>> {
    let merged = super::within(repository).filter(Column::State.eq(PullState::Merged));
    Ok(merged.filter(Column::MergedAs.is_in(&commit.unapplied.commits)).order_by_asc(Column::Number).all(db).await?)
}

pub(super) async fn compare(app: &App, reviewed: Option<RunId>, run: &Run) -> Result<Option<Comparison>> {
    let Some(reviewed) = reviewed.filter(|_| run.planned.is_some()) else { return Ok(None) };
    let summary = async |run| runs::document::<Summary>(app, run, Artifact::Summary).await;
    Ok(summary(run.id).await?.zip(summary(reviewed).await?).map(|(now, reviewed)| now.compared_with(&reviewed)))
}

/// Gives each plan the newest run that has the merge, until one of them has applied it or found nothing to do.
pub(super) async fn link(app: &App, pull: &Pull) -> Result<()> {
    let Some(merge) = &pull.merged_as else { return Ok(()) };
    for plan in plans::of(pull.id).all(app.db.reader()).await? {
        if runs::by_ids(app, plan.merged_run_id).await?.iter().any(has_settled) {
            continue;
        }
        let carriers = carriers(app, &plan, merge).await?;
        let chosen = carriers.iter().rfind(|run| has_settled(run)).or(carriers.first()).map(|run| run.id);
        if chosen.is_some() && chosen != plan.merged_run_id {
            use plans::entity::{Column, Entity};
            let (tx, linking) =
                (app.db.begin().await?, Entity::update_many().col_expr(Column::MergedRunId, Expr::value(chosen)));
            linking
                .filter(Column::PullId.eq(pull.id))
                .filter(Column::WorkspaceId.eq(plan.workspace_id))
                .exec(tx.db())
                .await?;
            tx.commit().await?;
        }
    }
    Ok(())
}

/// Newest first.
async fn carriers(app: &App, plan: &Plan, merge: &String) -> Result<Vec<Run>> {
    use runs::entity::{Column, Entity};
    let own = Entity::find().filter(Column::WorkspaceId.eq(plan.workspace_id)).filter(Column::PlanOnly.eq(false));
    let mut recent = own.order_by_desc(Column::Number).limit(RECENT_RUNS).all(app.db.reader()).await?;
    let mut sources = configurations::by_ids(app, recent.iter().map(|run| run.configuration_id)).await?;
    sources.retain(|source| source.git.as_ref().is_some_and(|commit| commit.unapplied.commits.contains(merge)));
    recent.retain(|run| run.options.is_whole() && sources.iter().any(|source| source.id == run.configuration_id));
    Ok(recent)
}

fn has_settled(run: &Run) -> bool {
    matches!(run.status, Status::Applied | Status::PlannedAndFinished)
}
