//! What the tip of its branch, or its newest tag, means for a workspace.

use std::collections::{BTreeMap, BTreeSet};

use chrono::SubsecRound;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use terrace_model::checkout::{Found, Judged, Tip, Verdict};
use terrace_model::git::{Commit, History};
use terrace_model::lifecycle::{Event, Status};

use super::{Ended, awaited};
use crate::access::Actor;
use crate::configurations::{self, Configuration};
use crate::platform::Json;
use crate::platform::blobs::Blob;
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run, timeline};
use crate::vcs::decisions::Decision;
use crate::workspaces::{self, Workspace};
use crate::{Error, Result, jobs, repositories, variables};

/// In one transaction. Fewer cost more commits, and more keep other writers waiting.
const AT_ONCE: usize = 500;

const SETTINGS_CHANGED: &str = "The repository settings changed while the commit was being fetched. Start a new run.";

const AFTER_RESTORE: &str = "Auto-apply is paused: the state was restored from a backup, and may lack what later \
    commits did. It resumes when someone confirms a plan.";

type Tips<'a> = Result<&'a [Tip], &'a str>;

/// Says whether any workspace had to be told.
pub async fn tell(ended: &Ended<'_>, tips: Tips<'_>) -> Result<bool> {
    use workspaces::entity::{Column, Entity};
    let (app, mut archives) = (ended.app, BTreeMap::new());
    let mut concerned: BTreeSet<_> =
        awaited(app.db.reader(), ended.job).await?.iter().map(|one| one.workspace_id).collect();
    let followers = repositories::followers(ended.repository.id).all(app.db.reader()).await?;
    concerned.extend(followers.iter().filter(|workspace| has_news(tips, workspace)).map(|workspace| workspace.id));
    for (index, _) in
        tips.unwrap_or_default().iter().enumerate().filter(|(_, tip)| matches!(tip.found, Found::Commit(_)))
    {
        archives.extend(super::archive(ended.lease, index).find(app.db.reader()).await?.map(|blob| (index, blob)));
    }
    for some in Vec::from_iter(&concerned).chunks(AT_ONCE) {
        let (mut tx, mut decisions) = (app.db.begin().await?, Vec::new());
        let locked = tx
            .lock_all(Entity::find().filter(Column::Id.is_in(some.iter().map(|&&id| id))).order_by_asc(Column::Id))
            .await?;
        let mut awaited = awaited(tx.db(), &jobs::lock_leased(&tx, ended.lease).await?).await?;
        for workspace in locked {
            let own = awaited.extract_if(.., |configuration| configuration.workspace_id == workspace.id).collect();
            let mut queue = Queue::holding(app, tx, workspace);
            decisions.extend(tell_one(ended, &mut queue, own, tips, &archives).await?);
            tx = queue.close().await?.0;
        }
        tx.put(&decisions).await?;
        tx.commit().await?;
    }
    Ok(!concerned.is_empty())
}

fn has_news(tips: Tips, workspace: &Workspace) -> bool {
    match tips.map(|tips| tip_for(tips, workspace).map(|(_, found)| found)) {
        Ok(None) => false,
        Ok(Some(Found::Commit(judged))) if workspace.last_commit.as_ref() != Some(&judged.commit.sha) => true,
        Ok(Some(Found::Commit(_))) => workspace.needed_variables.is_none() || workspace.checkout_error.is_some(),
        Ok(Some(Found::Unchanged)) => workspace.checkout_error.is_some(),
        Ok(Some(Found::Nothing(_))) => workspace.checkout_error.is_some() || workspace.connected_at.is_some(),
        Ok(Some(Found::Missing(problem) | Found::Unusable(problem))) => {
            workspace.checkout_error.as_ref() != Some(problem)
        }
        Err(problem) => workspace.checkout_error.as_deref() != Some(problem),
    }
}

async fn tell_one(
    ended: &Ended<'_>,
    queue: &mut Queue<'_>,
    awaited: Vec<Configuration>,
    tips: Tips<'_>,
    archives: &BTreeMap<usize, Blob>,
) -> Result<Option<Decision>> {
    let workspace = &mut queue.workspace;
    let problem = match tips.map(|tips| tip_for(tips, workspace)) {
        _ if workspace.repository_id != Some(ended.repository.id) => SETTINGS_CHANGED,
        Ok(Some((index, Found::Commit(judged)))) if let Some(verdict) = judged.verdicts.get(&workspace.id) => {
            let commit = Commit { unapplied: history(judged, workspace), ..ended.linked(&judged.commit) };
            return deliver(queue, awaited, &commit, verdict, archives.get(&index)).await;
        }
        Ok(None | Some((_, Found::Commit(_)))) => SETTINGS_CHANGED,
        Ok(Some((_, Found::Unchanged))) => {
            workspace.checkout_error = None;
            SETTINGS_CHANGED
        }
        Ok(Some((_, found @ (Found::Nothing(problem) | Found::Missing(problem))))) => {
            // It is not there yet, so whatever appears was pushed.
            workspace.connected_at = None;
            workspace.checkout_error = matches!(found, Found::Missing(_)).then(|| problem.clone());
            problem
        }
        Ok(Some((_, Found::Unusable(problem)))) => workspace.checkout_error.insert(problem.clone()),
        Err(problem) => workspace.checkout_error.insert(problem.to_owned()),
    }
    .to_owned();
    for configuration in awaited {
        fail(queue, configuration, &problem).await?;
    }
    Ok(None)
}

/// If an apply has moved the baseline since the job began, the earlier one is among the others.
fn history(judged: &Judged, workspace: &Workspace) -> History {
    let everything = || History {
        contributors: judged
            .histories
            .values()
            .flat_map(|one| one.contributors.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
        commits: judged
            .histories
            .values()
            .flat_map(|one| one.commits.clone())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect(),
    };
    judged.histories.get(&workspace.baseline).cloned().unwrap_or_else(everything)
}

async fn deliver(
    queue: &mut Queue<'_>,
    awaited: Vec<Configuration>,
    commit: &Commit,
    verdict: &Verdict,
    archive: Option<&Blob>,
) -> Result<Option<Decision>> {
    let (archive, mut planned_by) =
        (|| archive.ok_or_else(|| Error::conflict("A packed commit has no archive.")), None);
    for mut configuration in awaited {
        configuration.git = Some(Json(commit.clone()));
        queue.fill(&mut configuration, archive()?).await?;
        for mut run in fetching(queue, &configuration).await? {
            planned_by =
                planned_by.or((!run.plans_out_of_turn() && *run.options == Default::default()).then_some(run.id));
            queue.step(&mut run, Event::Fetch).await?;
            queue.admit_if_out_of_turn(&mut run).await?;
        }
    }
    let workspace = &mut queue.workspace;
    // This is a repeat, or the settings have changed and another checkout follows.
    if verdict.since != workspace.last_commit {
        return Ok(None);
    }
    (workspace.checkout_error, workspace.needed_variables) = (None, Some(Json(verdict.variables.clone())));
    if workspace.baseline.is_empty() {
        workspace.baseline = format!("{}^", commit.sha);
    }
    // Git keeps whole seconds.
    let was_there = workspace.connected_at.take().is_some_and(|at| commit.committed_at < at.trunc_subsecs(0));
    if workspace.last_commit.replace(commit.sha.clone()).as_ref() == Some(&commit.sha) {
        return Ok(None);
    }
    let decision = Decision::new(workspace.id, commit, verdict);
    Ok(Some(match planned_by {
        Some(run) => decision.because("Someone had just started a run.").with_run(run),
        None if !verdict.is_affected => decision,
        None if workspace.promotion_source_id.is_some() => {
            decision.because("The workspace takes commits by promotion.")
        }
        None if was_there && !workspace.queue_all_runs => {
            decision.because("It was there before the workspace was connected.")
        }
        None if workspaces::execution(queue.tx.db(), workspace).await?.is_local() => {
            decision.because("The workspace's runs are local.")
        }
        None if let Some(why) = variables::effective::objection_in(queue.tx.db(), workspace).await? => {
            decision.because(&why)
        }
        None => decision.with_run(start(queue, commit, archive()?).await?.id),
    }))
}

async fn start(queue: &mut Queue<'_>, commit: &Commit, archive: &Blob) -> Result<Run> {
    let configuration = queue.configure(commit, archive).await?;
    let needs_review = queue.workspace.auto_apply && queue.workspace.restored;
    let new = NewRun {
        message: commit.summary.clone(),
        auto_apply: needs_review.then_some(false),
        ..NewRun::from(Origin::Push)
    };
    let run = queue.add(&Actor::System, &configuration, new).await?;
    if needs_review {
        timeline::record(&queue.tx, run.id, None, &Actor::System, Some(AFTER_RESTORE.to_owned())).await?;
    }
    Ok(run)
}

/// For a workspace that has left a repository. Its checkout may be for a pool that has no agents, and never come.
pub async fn stop_awaiting_others(queue: &mut Queue<'_>) -> Result<()> {
    use configurations::entity::{Column, Entity};
    let own = jobs::Entity::find().filter(jobs::Column::RepositoryId.is_in(queue.workspace.repository_id));
    let own = own.select_only().column(jobs::Column::Id).into_query();
    let awaiting =
        Entity::find().filter(Column::WorkspaceId.eq(queue.workspace.id)).filter(Column::CheckoutJobId.is_not_null());
    for configuration in awaiting.filter(Column::CheckoutJobId.not_in_subquery(own)).all(queue.tx.db()).await? {
        fail(queue, configuration, SETTINGS_CHANGED).await?;
    }
    Ok(())
}

async fn fail(queue: &mut Queue<'_>, configuration: Configuration, problem: &str) -> Result<()> {
    for mut run in fetching(queue, &configuration).await? {
        queue.end(&mut run, Event::Fail, problem).await?;
    }
    let (status, error) = (configurations::entity::Status::Errored, Some(problem.to_owned()));
    queue.tx.save(&Configuration { status, error, checkout_job_id: None, ..configuration }).await
}

fn tip_for<'a>(tips: &'a [Tip], workspace: &Workspace) -> Option<(usize, &'a Found)> {
    let source = workspace.source();
    tips.iter()
        .enumerate()
        .find(|(_, tip)| tip.pull.is_none() && tip.source == source)
        .map(|(index, tip)| (index, &tip.found))
}

async fn fetching(queue: &Queue<'_>, configuration: &Configuration) -> Result<Vec<Run>> {
    use runs::entity::{Column, Entity};
    let runs = Entity::find().filter(Column::ConfigurationId.eq(configuration.id));
    Ok(runs.filter(Column::Status.eq(Status::Fetching)).all(queue.tx.db()).await?)
}
