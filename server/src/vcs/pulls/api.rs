use actix_web::web::{Data, Path};
use schemars::JsonSchema;
use serde::Deserialize;
use terrace_model::forge::PullState;
use terrace_model::id::{PullId, RunId, WorkspaceId};
use terrace_model::plan::Difference;

use super::merges::{self, Review};
use super::{Pull, Seen, Standing};
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::vcs::errands::Errand;
use crate::{App, Result, runs};

pub fn routes(api: &mut Routes) {
    api.get("/workspaces/{id}/pull-requests", list, "Lists the pull requests that affect a workspace");
    api.get("/pull-requests/{id}", read, "Reads a pull request, with its plans");
    api.post("/pull-requests/{id}/actions/plan", plan, "Finds the affected workspaces again, and repeats failed plans");
    api.post("/pull-requests/{id}/actions/allow", allow, "Lets one commit of a fork be planned");
    api.get(
        "/runs/{id}/pull-request-reviews",
        reviews,
        "Compares a run's plan with those of the pull requests that it follows",
    );
}

shape! {
    PullRequest is "pull-requests" from (pull: &Pull, seen: Option<&Seen>) {
        number: i64 = pull.number,
        title: String = pull.facts.title,
        url: String = pull.facts.url,
        state: PullState = pull.state,
        target_branch: String = pull.facts.target,
        is_from_fork: bool = pull.facts.is_foreign(),
        /// The head that its plans are of.
        commit_sha: Option<String> = pull.judged_sha,
        is_fetching: bool = pull.is_due,
        last_error: Option<String> = pull.problem,
        /// Null in a list.
        plans: Option<Vec<PullRequestPlan>> = seen.map(|seen| seen.standings.iter().map(PullRequestPlan::of).collect::<Vec<_>>()),
        /// What has failed, and will be tried again. Null in a list.
        retries: Option<Vec<String>> = seen.map(|seen| seen.setbacks.iter().map(Errand::to_string).collect::<Vec<_>>()),
    }

    PullRequestPlan from (standing: &Standing) {
        workspace: String = standing.workspace.name,
        is_allowed: bool = standing.is_allowed,
        run_id: Option<String> = standing.run.as_ref().map(|run| run.id.to_string()),
        merged_run_id: Option<String> = standing.merged.as_ref().map(|run| run.id.to_string()),
    }

    PullRequestReview is "pull-request-reviews" from (review: &Review) {
        number: i64 = review.pull.number,
        /// Null if either has no plan. Sensitive values are not compared.
        is_same: Option<bool> = review.comparison.as_ref().map(|one| one.differences.is_empty()),
        differences: Vec<Difference> = review.comparison.iter().flat_map(|one| one.differences.clone()).collect::<Vec<_>>(),
    }
}

async fn list(app: Data<App>, Bearer(actor): Bearer, id: Path<WorkspaceId>, page: Paging) -> Result<List<PullRequest>> {
    let page = super::list(&app, &actor.permit(&app, *id).await?, page.0).await?;
    Ok(List::page(page.map(|pull| Resource::new(pull.id, PullRequest::of(&pull, None)).addressable())))
}

async fn read(app: Data<App>, Bearer(actor): Bearer, id: Path<PullId>) -> Result<Document<PullRequest>> {
    let seen = super::read(&app, &actor.permit(&app, *id).await?).await?;
    Ok(Resource::new(*id, PullRequest::of(&seen.pull, Some(&seen))).addressable().document())
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case")]
struct Allowance {
    /// Whole, so that nothing but what was reviewed is planned.
    commit_sha: String,
}

async fn allow(app: Data<App>, Bearer(actor): Bearer, id: Path<PullId>, body: Body<Allowance>) -> Result<Accepted> {
    let permit = actor.permit(&app, *id).await?;
    super::allow(&app, permit, &body.read(&app).await?.attributes.commit_sha).await.map(|()| Empty)
}

async fn plan(app: Data<App>, Bearer(actor): Bearer, id: Path<PullId>) -> Result<Accepted> {
    super::plan_again(&app, actor.permit(&app, *id).await?).await.map(|()| Empty)
}

async fn reviews(app: Data<App>, Bearer(actor): Bearer, id: Path<RunId>) -> Result<List<PullRequestReview>> {
    let permit = actor.permit(&app, *id).await?;
    let listed = runs::read(&app, &permit).await?;
    let commit = listed.configuration.and_then(|one| one.git).map(|commit| commit.0).unwrap_or_default();
    let present = |one: &Review| {
        Resource::new(one.pull.id, PullRequestReview::of(one)).maybe_with("reviewed-run", "runs", one.run)
    };
    Ok(List::all(merges::reviews(&app, &permit, &listed.run, &commit).await?.iter().map(present)))
}
