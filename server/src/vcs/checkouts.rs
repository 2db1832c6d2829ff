//! The server's side of a checkout job: what to ask for, and what follows from the answer.

use std::collections::{BTreeMap, BTreeSet};

use chrono::SubsecRound;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter};
use terrace_model::git::{Commit, Contributor};
use terrace_model::id::{LeaseId, RepositoryId, WorkspaceId};
use terrace_model::lifecycle::{Event, Status};
use terrace_model::wire::{CheckoutJob, Found, Source, Tip, Want};

use crate::access::Actor;
use crate::configurations::{self, Configuration};
use crate::jobs::{self, Job};
use crate::platform::Json;
use crate::platform::blobs::{self, Blob, Slot};
use crate::platform::db::Tx;
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run, timeline};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, repositories};

const SETTINGS_CHANGED: &str = "The repository settings changed while the commit was being fetched. Start a new run.";

const AFTER_RESTORE: &str = "Auto-apply is paused: the state was restored from a backup, and may lack what later \
    commits did. It resumes when someone confirms a plan.";

pub fn archive(lease: LeaseId, tip: usize) -> Slot {
    Slot::new(lease, format!("tip_{tip}"))
}

pub async fn describe(app: &App, tx: &Tx, job: &Job, repository: RepositoryId) -> Result<CheckoutJob> {
    let awaiting: BTreeSet<_> = awaited(tx.db(), job).await?.iter().map(|one| one.workspace_id).collect();
    let mut known = BTreeMap::<Source, Want>::new();
    for workspace in followers(tx.db(), repository).await? {
        let commit = workspace.last_commit.clone().filter(|_| !awaiting.contains(&workspace.id));
        // A commit need not be packed only if every workspace on its branch already has it.
        let first = || Want { source: workspace.source(), known_commit: commit.clone(), baselines: BTreeSet::new() };
        let want = known.entry(workspace.source()).or_insert_with(first);
        want.known_commit.take_if(|agreed| Some(&*agreed) != commit.as_ref());
        want.baselines.insert(workspace.baseline);
    }
    let repositories::Opened { url, credential } = repositories::open(app, tx.db(), repository).await?;
    Ok(CheckoutJob {
        repository,
        url,
        credential,
        wants: known.into_values().collect(),
        outbound: app.settings.outbound.clone(),
        allow_local: app.settings.allow_local_repos,
        limits: app.settings.limits,
    })
}

/// Tells each workspace what was found, or why nothing was, and then removes the job. Safe to repeat.
pub async fn conclude(app: &App, job: &Job, lease: LeaseId, outcome: Result<&[Tip], &str>) -> Result<()> {
    let mut concerned: BTreeSet<_> = awaited(app.db.reader(), job).await?.iter().map(|one| one.workspace_id).collect();
    if let Some(repository) = job.repository_id {
        let has_news = |workspace: &Workspace| match outcome.map(|tips| tip_for(tips, workspace)) {
            Ok(None) => false,
            Ok(Some((_, Found::Unchanged))) => workspace.checkout_error.is_some(),
            Ok(Some((_, Found::Packed(_)))) => true,
            Ok(Some((_, Found::Missing(problem) | Found::Unusable(problem)))) => {
                workspace.checkout_error.as_ref() != Some(problem)
            }
            Err(problem) => workspace.checkout_error.as_deref() != Some(problem),
        };
        concerned.extend(followers(app.db.reader(), repository).await?.into_iter().filter(has_news).map(|one| one.id));
    }
    for workspace in concerned {
        match tell(app, workspace, lease, outcome).await {
            // The workspace was deleted meanwhile.
            Ok(()) | Err(Error::NotFound) => {}
            Err(error) => return Err(error),
        }
    }
    let tx = app.db.begin().await?;
    jobs::lock_leased(&tx, lease).await?.remove(&tx).await?;
    blobs::release(&tx, lease).await?;
    tx.commit().await
}

async fn tell(app: &App, workspace: WorkspaceId, lease: LeaseId, outcome: Result<&[Tip], &str>) -> Result<()> {
    let mut queue = Queue::open(app, workspace).await?;
    let job = jobs::lock_leased(&queue.tx, lease).await?;
    let mut awaited = awaited(queue.tx.db(), &job).await?;
    awaited.retain(|configuration| configuration.workspace_id == workspace);
    let follows = queue.workspace.repository_id == job.repository_id;
    let problem = match outcome.map(|tips| tip_for(tips, &queue.workspace)) {
        _ if !follows => SETTINGS_CHANGED,
        Ok(None) => SETTINGS_CHANGED,
        Ok(Some((_, Found::Unchanged))) => {
            queue.workspace.checkout_error = None;
            SETTINGS_CHANGED
        }
        Ok(Some((index, Found::Packed(commit)))) => {
            let missing = || Error::conflict("A packed commit has no archive.");
            let blob = archive(lease, index).find(queue.tx.db()).await?.ok_or_else(missing)?;
            let contributors = outcome.map(|tips| contributors(&tips[index], &queue.workspace)).unwrap_or_default();
            deliver(&mut queue, awaited, &Commit { contributors, ..commit.clone() }, &blob).await?;
            return queue.commit().await.map(drop);
        }
        Ok(Some((_, Found::Unusable(problem)))) => {
            queue.workspace.checkout_error = Some(problem.clone());
            problem
        }
        Ok(Some((_, Found::Missing(problem)))) => {
            // The branch is not there yet, so whatever appears on it was pushed.
            (queue.workspace.connected_at, queue.workspace.checkout_error) = (None, Some(problem.clone()));
            problem
        }
        Err(problem) => {
            queue.workspace.checkout_error = Some(problem.to_owned());
            problem
        }
    };
    for configuration in awaited {
        fail(&mut queue, configuration, problem).await?;
    }
    queue.commit().await.map(drop)
}

/// If an apply has moved the baseline since the job began, the earlier one is among the others.
fn contributors(tip: &Tip, workspace: &Workspace) -> Vec<Contributor> {
    let everyone = || tip.contributors.values().flatten().cloned().collect::<BTreeSet<_>>().into_iter().collect();
    tip.contributors.get(&workspace.baseline).cloned().unwrap_or_else(everyone)
}

async fn deliver(queue: &mut Queue<'_>, awaited: Vec<Configuration>, commit: &Commit, archive: &Blob) -> Result<()> {
    let mut is_planned = false;
    for mut configuration in awaited {
        configuration.git = Some(Json(commit.clone()));
        queue.fill(&mut configuration, archive).await?;
        for mut run in fetching(queue, &configuration).await? {
            is_planned |= !run.plans_out_of_turn() && *run.options == Default::default();
            queue.step(&mut run, Event::Fetch).await?;
            queue.admit_if_out_of_turn(&mut run).await?;
        }
    }
    let workspace = &mut queue.workspace;
    let is_new = workspace.last_commit.replace(commit.sha.clone()).as_ref() != Some(&commit.sha);
    if workspace.baseline.is_empty() {
        workspace.baseline = format!("{}^", commit.sha);
    }
    // Git keeps whole seconds.
    let was_there = workspace.connected_at.take().is_some_and(|at| commit.committed_at < at.trunc_subsecs(0));
    workspace.checkout_error = None;
    let is_due = is_new && !is_planned && (!was_there || workspace.queue_all_runs);
    if is_due && !workspaces::runs_locally(queue.tx.db(), workspace).await? {
        let mut configuration = Configuration::new(workspace.id, configurations::entity::Status::Fetching);
        configuration.git = Some(Json(commit.clone()));
        queue.tx.insert(&configuration).await?;
        queue.fill(&mut configuration, archive).await?;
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
    tips.iter().enumerate().find(|(_, tip)| tip.source == workspace.source()).map(|(index, tip)| (index, &tip.found))
}

async fn followers(db: &impl ConnectionTrait, repository: RepositoryId) -> Result<Vec<Workspace>> {
    use workspaces::entity::{Column, Entity};
    Ok(Entity::find().filter(Column::RepositoryId.eq(repository)).all(db).await?)
}

async fn awaited(db: &impl ConnectionTrait, job: &Job) -> Result<Vec<Configuration>> {
    use configurations::entity::{Column, Entity};
    Ok(Entity::find().filter(Column::CheckoutJobId.eq(job.id)).all(db).await?)
}

async fn fetching(queue: &Queue<'_>, configuration: &Configuration) -> Result<Vec<Run>> {
    use runs::entity::{Column, Entity};
    let runs = Entity::find().filter(Column::ConfigurationId.eq(configuration.id));
    Ok(runs.filter(Column::Status.eq(Status::Fetching)).all(queue.tx.db()).await?)
}
