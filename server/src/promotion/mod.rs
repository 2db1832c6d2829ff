//! Stages such as dev, staging and prod. Each names the one before it, and runs only commits that were applied there.

pub(crate) mod api;

use std::collections::{BTreeSet, VecDeque};

use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde_json::json;
use terrace_model::git::{self, Commit, History};
use terrace_model::id::WorkspaceId;
use terrace_model::names;

use crate::access::Permit;
use crate::access::actions::{ConfirmRun, ListRuns, Promote, SetPromotionSource};
use crate::configurations::entity::{Status, archive};
use crate::configurations::{self, Configuration};
use crate::platform::Json;
use crate::platform::db::{Require, now};
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run};
use crate::workspaces::entity::{Column, Entity};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, audit, organizations, repositories};

const MOST_STAGES: usize = 20;
/// How far back in a stage the authors of a promoted commit are looked for.
const MOST_RUNS: u64 = 1000;

pub struct Stage {
    pub workspace: Workspace,
    /// The run that last took effect, unless that was a destroy, with its commit.
    pub applied: Option<(Run, Commit)>,
    /// The run whose turn it is.
    pub current: Option<Run>,
    /// The commit that the reader could promote to it now.
    pub offered: Option<String>,
}

/// The workspace's whole list, as far as the reader may see it. Empty if it is in none.
pub async fn stages(app: &App, permit: &Permit<ListRuns>) -> Result<Vec<Stage>> {
    let db = app.db.reader();
    let all = chain(db, permit.workspace().clone()).await?;
    if all.len() == 1 && permit.workspace().promotion_source_id.is_none() {
        return Ok(Vec::new());
    }
    let (territory, mut stages) = (permit.powers_in(app, &all).await?, Vec::<Stage>::new());
    for workspace in territory.allowing::<ListRuns>(&all) {
        let (applied, current) =
            (applied(db, workspace).await?, runs::by_ids(app, workspace.active_run_id).await?.pop());
        let before = stages.last().filter(|stage| Some(stage.workspace.id) == workspace.promotion_source_id);
        let upstream = before.and_then(|stage| Some(stage.applied.as_ref()?.1.sha.clone()));
        let under_way = configurations::by_ids(app, current.iter().map(|run| run.configuration_id))
            .await?
            .pop()
            .and_then(|one| one.git);
        let is_new = |sha: &String| {
            applied.iter().map(|(_, commit)| commit).chain(under_way.as_deref()).all(|commit| commit.sha != *sha)
        };
        let offered = upstream.filter(|sha| is_new(sha) && territory.in_workspace(workspace).may::<Promote>());
        stages.push(Stage { workspace: workspace.clone(), applied, current, offered });
    }
    Ok(stages)
}

/// `None` lets pushes start its runs again.
pub async fn set_source(app: &App, permit: Permit<SetPromotionSource>, source: Option<WorkspaceId>) -> Result<()> {
    if let Some(source) = source {
        permit.on_named::<ListRuns>(app, "source", source).await?;
    }
    let tx = app.db.begin().await?;
    organizations::lock(&tx, permit.organization().id).await?;
    let before = workspaces::lock(&tx, permit.target()).await?;
    let workspace = Workspace { promotion_source_id: source, updated_at: now(), ..before.clone() };
    tx.save(&workspace)
        .await
        .map_err(|error| error.if_taken("source", "Another stage already follows that one.".to_owned()))?;
    if let Some(source) = source {
        refuse_if_apart(tx.db(), &Entity::find_by_id(source).require(tx.db()).await?, &workspace).await?;
        if chain(tx.db(), workspace.clone()).await?.len() > MOST_STAGES {
            return Err(Error::invalid(
                "source",
                format!("That would make a circle, or more than {MOST_STAGES} stages."),
            ));
        }
    }
    audit::record(&tx, &permit, audit::change(before.promotion_source_id, source)).await?;
    workspaces::announce(&tx, &workspace);
    tx.commit().await
}

/// Starts a run of the very files that the stage before applied. `sha` is the commit that the caller saw there.
pub async fn promote(app: &App, permit: Permit<Promote>, sha: &str) -> Result<Run> {
    let source = permit
        .workspace()
        .promotion_source_id
        .ok_or_else(|| Error::conflict("No stage comes before this workspace."))?;
    let source = match permit.actor().permit::<ListRuns>(app, source).await {
        Err(Error::NotFound) => return Err(Error::conflict("The stage before was deleted, or you may not see it.")),
        found => found?.workspace().clone(),
    };
    let (name, nothing) = (&source.name, || Error::conflict(format!("{} has applied no commit.", source.name)));
    let (run, commit) = applied(app.db.reader(), &source).await?.ok_or_else(nothing)?;
    if names::trim(sha) != commit.sha {
        return Err(Error::conflict(format!(
            "What {name} has applied is {}. Look at that, and name it whole.",
            commit.sha
        )));
    }
    let mut queue = Queue::open(app, permit.target()).await?;
    refuse_if_apart(queue.tx.db(), &source, &queue.workspace).await?;
    queue.refuse_if_unready().await?;
    let files = archive(run.configuration_id).find(queue.tx.db()).await?;
    let files =
        files.ok_or_else(|| Error::conflict(format!("The commit's files are no longer kept. Run {name} again.")))?;
    let (message, unapplied) =
        (format!("Promote {} from {name}", git::short(&commit.sha)), history(&queue, &run).await?);
    audit::record(&queue.tx, &permit, json!({"source": source.id, "commit": commit.sha, "run": run.id})).await?;
    let blank = Configuration::new(permit.target(), Status::Uploaded);
    let configuration = Configuration { git: Some(Json(Commit { unapplied, ..commit })), ..blank };
    queue.tx.insert(&configuration).await?;
    // It becomes the workspace's own only when it is released, so that no later run picks up one that was turned down.
    archive(configuration.id).attach(&queue.tx, &files, permit.target()).await?;
    let auto_apply = (!permit.may::<ConfirmRun>()).then_some(false);
    let run =
        queue.add(permit.actor(), &configuration, NewRun { message, auto_apply, ..Origin::Promotion.into() }).await?;
    queue.commit().await.map(|_| run)
}

/// All that the stage before has run since the commit that this one has, so that none of its authors approves it here.
async fn history(queue: &Queue<'_>, newest: &Run) -> Result<History> {
    use runs::entity::{Column, Entity};
    let (db, own) = (queue.tx.db(), Entity::find().filter(Column::WorkspaceId.eq(newest.workspace_id)));
    let earlier = own.filter(Column::Number.between(1, newest.number)).filter(Column::PlanOnly.eq(false));
    let ids = earlier.order_by_desc(Column::Number).limit(MOST_RUNS).select_only().column(Column::ConfigurationId);
    let ids = ids.into_tuple::<terrace_model::id::ConfigurationId>().all(db).await?;
    let all = configurations::entity::Entity::find()
        .filter(configurations::entity::Column::Id.is_in(ids.clone()))
        .all(db)
        .await?;
    let commits = ids.iter().filter_map(|id| all.iter().find(|one| one.id == *id)?.git.as_deref());
    let had = applied(db, &queue.workspace).await?.map(|(_, commit)| commit.sha);
    let since =
        Vec::from_iter(commits.take_while(|commit| Some(&commit.sha) != had.as_ref()).map(|commit| &commit.unapplied));
    Ok(History {
        contributors: Vec::from_iter(BTreeSet::from_iter(since.iter().flat_map(|one| one.contributors.clone()))),
        commits: Vec::from_iter(BTreeSet::from_iter(
            since.iter().flat_map(|one| one.commits.clone()).take(MOST_RUNS as usize),
        )),
    })
}

async fn applied(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Option<(Run, Commit)>> {
    let Some(id) = workspace.effective_run_id else { return Ok(None) };
    let run = runs::entity::Entity::find_by_id(id).require(db).await?;
    let commit = configurations::entity::Entity::find_by_id(run.configuration_id).require(db).await?.git;
    Ok(commit.filter(|commit| !run.options.destroy && commit.proposal.is_none()).map(|commit| (run, commit.0)))
}

async fn refuse_if_apart(db: &impl ConnectionTrait, source: &Workspace, target: &Workspace) -> Result<()> {
    let is_shared = match source.repository_id.zip(target.repository_id) {
        Some((one, other)) => repositories::find(db, one).await?.url == repositories::find(db, other).await?.url,
        None => false,
    };
    let lack = match (is_shared, target.submodules && !source.submodules) {
        (false, _) => "follow one repository",
        (true, true) => "both include submodules",
        (true, false) => return Ok(()),
    };
    Err(Error::invalid("source", format!("{} and {} must {lack}.", source.name, target.name)))
}

/// First to last. It stops just past the most that there may be, which also ends a circle.
async fn chain(db: &impl ConnectionTrait, member: Workspace) -> Result<Vec<Workspace>> {
    let mut all = VecDeque::from([member]);
    while let Some(id) = all.front().and_then(|first| first.promotion_source_id).filter(|_| all.len() <= MOST_STAGES)
        && let Some(earlier) = Entity::find_by_id(id).one(db).await?
    {
        all.push_front(earlier);
    }
    while let Some(last) = all.back().filter(|_| all.len() <= MOST_STAGES)
        && let Some(later) = Entity::find().filter(Column::PromotionSourceId.eq(last.id)).one(db).await?
    {
        all.push_back(later);
    }
    Ok(all.into())
}
