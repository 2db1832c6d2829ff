//! Pull requests: their plans, and what they are told of them.

pub(crate) mod api;
pub(crate) mod entity;
pub mod merges;
pub(crate) mod plans;
mod standing;
pub(super) mod tell;
pub(super) mod track;

pub use entity::Model as Pull;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use serde_json::json;
pub use standing::Standing;
use terrace_model::forge::PullState;
use terrace_model::id::RepositoryId;

use self::entity::{Column, Entity};
use self::plans::Plan;
use super::errands::{self, Errand, Kind};
use crate::access::actions::{AllowPull, InspectConnection, ListRuns, ReadPull, StartRun};
use crate::access::{Action, Permit};
use crate::platform::bus::Topic;
use crate::platform::db::Require;
use crate::platform::paging::{Page, PageRequest};
use crate::{App, Error, Result, audit, configurations, jobs, repositories, runs, workspaces};

/// A pull request, as far as one person may see it.
pub struct Seen {
    pub pull: Pull,
    pub repository: String,
    pub standings: Vec<Standing>,
    /// The workspaces in which it waits for this person's word, or that of anyone else who may apply.
    pub allowable: Vec<workspaces::Workspace>,
    pub may_plan: bool,
    pub setbacks: Vec<Errand>,
}

/// It is seen by those who see any workspace that follows its repository.
pub async fn read(app: &App, permit: &Permit<ReadPull>) -> Result<Seen> {
    let (db, pull) = (app.db.reader(), Entity::find_by_id(permit.target()).require(app.db.reader()).await?);
    let seen = workspaces::few_seen(permit).filter(workspaces::entity::Column::RepositoryId.eq(pull.repository_id));
    let places = seen.clone().all(db).await?;
    if places.is_empty() && !permit.may::<InspectConnection>() {
        return Err(Error::NotFound);
    }
    let (mut standings, territory) = (standing::of(app, &pull, seen).await?, permit.powers_in(app, &places).await?);
    standings.retain(|one| territory.in_workspace(&one.workspace).may::<ListRuns>());
    let is_current = pull.state == PullState::Open && pull.judged_sha.as_ref().is_some_and(|sha| pull.is_at(sha));
    let waiting = standings.iter().filter(|one| is_current && !one.is_allowed).map(|one| &one.workspace);
    Ok(Seen {
        may_plan: territory.allowing::<StartRun>(&places).next().is_some(),
        allowable: waiting.filter(|one| territory.in_workspace(one).may::<AllowPull>()).cloned().collect(),
        repository: repositories::find(db, pull.repository_id).await?.name,
        setbacks: errands::setbacks_of(db, pull.repository_id, pull.number).await?,
        standings,
        pull,
    })
}

/// Those that affect the workspace, newest first.
pub async fn list(app: &App, permit: &Permit<ListRuns>, page: PageRequest) -> Result<Page<Pull>> {
    let own = plans::entity::Entity::find().filter(plans::entity::Column::WorkspaceId.eq(permit.target()));
    let own = own.select_only().column(plans::entity::Column::PullId).into_query();
    page.fetch(app.db.reader(), Entity::find().filter(Column::Id.in_subquery(own)).order_by_desc(Column::UpdatedAt))
        .await
}

/// Lets one commit of a fork be planned, in each waiting workspace where the actor may apply.
pub async fn allow(app: &App, permit: Permit<ReadPull>, sha: &str) -> Result<()> {
    let Seen { pull, standings, allowable, .. } = read(app, &permit).await?;
    let (tx, sha) = (app.db.begin().await?, terrace_model::names::trim(sha));
    repositories::lock(&tx, pull.repository_id).await?;
    let mut pull = tx.lock(Entity::find_by_id(pull.id)).await?;
    if pull.state != PullState::Open || pull.judged_sha.as_deref() != Some(sha) || !pull.is_at(sha) {
        return Err(Error::conflict(
            "That is not the whole id of the open pull request's head. Review what is there now.",
        ));
    }
    if allowable.is_empty() {
        let is_waiting = standings.iter().any(|one| !one.is_allowed);
        return Err(if is_waiting { Error::Forbidden } else { Error::conflict("No plan waits to be allowed.") });
    }
    for plan in plans::of(pull.id).all(tx.db()).await? {
        if allowable.iter().any(|workspace| workspace.id == plan.workspace_id) {
            let details = json!({"pull_request": pull.facts.url, "commit": sha});
            audit::record_event(
                &tx,
                permit.actor(),
                permit.organization_id(),
                AllowPull::NAME,
                plan.workspace_id,
                details,
            )
            .await?;
            tx.save(&Plan { is_allowed: true, ..plan }).await?;
        }
    }
    track::make_due(&tx, &mut pull).await?;
    tx.save(&pull).await?;
    jobs::request_checkout(&tx, pull.repository_id).await?;
    tx.notify(Topic::Organization(pull.organization_id));
    tx.commit().await
}

/// Judges its head again with the present settings, and repeats the plans that failed or were canceled.
pub async fn plan_again(app: &App, permit: Permit<ReadPull>) -> Result<()> {
    let Seen { pull, may_plan, .. } = read(app, &permit).await?;
    if !may_plan {
        return Err(Error::Forbidden);
    } else if pull.state != PullState::Open {
        return Err(Error::conflict(format!("The pull request is {}.", pull.state)));
    }
    let (tx, details) = (app.db.begin().await?, json!({"pull_request": pull.facts.url}));
    jobs::request_checkout(&tx, pull.repository_id).await?;
    track::judge_again(&tx, pull.repository_id, pull.number).await?;
    audit::record_event(&tx, permit.actor(), permit.organization_id(), "pull_request.plan", pull.id, details).await?;
    tx.notify(Topic::Organization(pull.organization_id));
    tx.commit().await
}

/// Asks for a report to each pull request that a run plans, or whose merge it has.
pub(crate) async fn follow(app: &App, run: &runs::Run) -> Result<()> {
    if run.options.edit.is_some() {
        return Ok(());
    }
    let Some(commit) = configurations::by_ids(app, [run.configuration_id]).await?.pop().and_then(|one| one.git) else {
        return Ok(());
    };
    let (db, workspace) = (app.db.reader(), workspaces::entity::Entity::find_by_id(run.workspace_id));
    let pulls = match (&commit.proposal, workspace.one(db).await?.and_then(|workspace| workspace.repository_id)) {
        (Some(proposal), _) => Entity::find_by_id(proposal.id).all(db).await?,
        (None, Some(repository)) if !run.plan_only => merges::merged_in(db, repository, &commit).await?,
        _ => Vec::new(),
    };
    for pull in pulls {
        errands::request_alone(app, pull.repository_id, Kind::Report, pull.number).await?;
    }
    Ok(())
}

fn within(repository: RepositoryId) -> Select<Entity> {
    Entity::find().filter(Column::RepositoryId.eq(repository))
}

fn numbered(repository: RepositoryId, number: i64) -> Select<Entity> {
    within(repository).filter(Column::Number.eq(number))
}
