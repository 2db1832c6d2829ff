//! A pull request's plan in each workspace that it affects.

use std::time::Duration;

pub use entity::Model as Plan;
use sea_orm::sea_query::Expr;
use sea_orm::{
    ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select,
};
use terrace_model::checkout::{Found, Judged, Needs, PullHead, Source, Tip, Want};
use terrace_model::forge::PullState;
use terrace_model::git::{Commit, Proposal, RemoteUrl};
use terrace_model::id::PullId;
use terrace_model::lifecycle::Status;

use self::entity::{Column, Entity};
use super::Pull;
use crate::access::Actor;
use crate::platform::bus::Topic;
use crate::platform::db::{Require, Tx, now};
use crate::repositories::{self, Repository};
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin};
use crate::vcs::checkouts::{self, Ended};
use crate::vcs::connections;
use crate::vcs::decisions::Decision;
use crate::vcs::errands::{self, Kind};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, jobs};

const MOST_IN_A_CHECKOUT: u64 = 20;
const MOST_TRIES: i32 = 8;
const OUTDATED: &str = "The pull request has changed since this plan began.";

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{PullId, RunId, WorkspaceId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "pull_plans")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub pull_id: PullId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub workspace_id: WorkspaceId,
        pub sha: String,
        /// False for a fork's commit, until someone allows it here.
        pub is_allowed: bool,
        pub run_id: Option<RunId>,
        /// The run that plans the merge.
        pub merged_run_id: Option<RunId>,
    }

    crate::plain_entity!();
}

pub(super) fn of(pull: PullId) -> Select<Entity> {
    Entity::find().filter(Column::PullId.eq(pull))
}

pub async fn wants(db: &impl ConnectionTrait, repository: &Repository, followers: &[Workspace]) -> Result<Vec<Want>> {
    let (Some(connection), mut wants) = (repository.connection_id, Vec::new()) else { return Ok(Vec::new()) };
    let due = super::within(repository.id).filter(super::Column::IsDue.eq(true)).order_by_asc(super::Column::Tries);
    for pull in due.limit(MOST_IN_A_CHECKOUT).all(db).await? {
        let (connection, plans, facts) =
            (connections::find(db, connection).await?, of(pull.id).all(db).await?, &pull.facts);
        let branch = format!("refs/heads/{}", facts.branch);
        let (reference, url) = match connection.service.forge().pull_reference(pull.number) {
            _ if !facts.is_foreign() => (branch, None),
            Some(reference) => (reference, None),
            None => (branch, facts.fork.as_ref().and_then(|fork| RemoteUrl::parse(&connection.clone_url(fork)).ok())),
        };
        let concerned = || followers.iter().filter(|one| one.plans_pulls && repository.branch_of(one) == facts.target);
        let watcher = |workspace: &Workspace| {
            let plan = plans.iter().find(|plan| plan.workspace_id == workspace.id && pull.is_at(&plan.sha));
            let may_run = plan.map_or(!facts.is_foreign(), |plan| plan.is_allowed && plan.run_id.is_none());
            workspace.watcher(if may_run { Needs::FilesIfAffected } else { Needs::Verdict })
        };
        wants.push(Want {
            source: Source {
                branch: facts.target.clone(),
                tags: String::new(),
                submodules: concerned().any(|one| one.submodules),
            },
            pull: Some(PullHead { id: pull.id, version: pull.version, sha: facts.sha.clone(), reference, url }),
            tags: None,
            watchers: concerned().map(watcher).collect(),
        });
    }
    Ok(wants)
}

/// Takes a checkout's answer, unless the pull request has changed since it was asked.
pub(in crate::vcs) async fn settle(ended: &Ended<'_>, index: usize, tip: &Tip) -> Result<()> {
    let (Some(head), id) = (&tip.pull, ended.repository.id) else { return Ok(()) };
    let mut tx = ended.app.db.begin().await?;
    let followers = tx.lock_all(repositories::followers(id)).await?;
    repositories::lock(&tx, id).await?;
    jobs::lock_leased(&tx, ended.lease).await?;
    let asked = super::within(id).filter(super::Column::Id.eq(head.id)).filter(super::Column::Version.eq(head.version));
    let Some(mut pull) = tx.lock_all(asked).await?.pop() else { return Ok(()) };
    (pull.version, pull.is_due) = (pull.version + 1, false);
    match &tip.found {
        Found::Commit(judged) => {
            tx = start(ended, tx, &pull, followers, judged, index).await?;
            (pull.judged_sha, pull.behind) = (Some(judged.commit.sha.clone()), judged.behind as i64);
        }
        // Git may lag behind the API or be ahead of it, and a fetch may fail once.
        Found::Nothing(_) | Found::Unusable(_) if pull.tries < MOST_TRIES => {
            errands::request_in(&tx, id, Kind::Read, pull.number, Duration::from_millis(250 << pull.tries)).await?;
            (pull.is_due, pull.tries) = (true, pull.tries + 1);
        }
        Found::Nothing(problem) | Found::Missing(problem) | Found::Unusable(problem) => {
            if pull.judged_sha.as_ref().is_none_or(|sha| !pull.is_at(sha)) {
                Entity::delete_many().filter(Column::PullId.eq(pull.id)).exec(tx.db()).await?;
                pull.judged_sha = Some(pull.facts.sha.clone());
            }
            pull.problem = Some(problem.clone());
        }
        Found::Unchanged => return Ok(()),
    }
    tx.save(&Pull { updated_at: now(), ..pull.clone() }).await?;
    let left_out = super::within(id).filter(super::Column::IsDue.eq(true)).filter(super::Column::Tries.eq(0));
    if left_out.one(tx.db()).await?.is_some() {
        jobs::request_checkout(&tx, id).await?;
    }
    errands::request(&tx, id, Kind::Report, pull.number).await?;
    tx.notify(Topic::Organization(pull.organization_id));
    tx.commit().await
}

async fn start(
    ended: &Ended<'_>,
    mut tx: Tx,
    pull: &Pull,
    followers: Vec<Workspace>,
    judged: &Judged,
    index: usize,
) -> Result<Tx> {
    let (old, archive) = (of(pull.id).all(tx.db()).await?, checkouts::archive(ended.lease, index).find(tx.db()).await?);
    let (mut plans, mut decisions, facts) = (Vec::new(), Vec::new(), &pull.facts);
    let templates =
        Vec::from_iter(followers.iter().filter(|one| one.previews.is_some() && !facts.is_foreign()).map(|one| one.id));
    for workspace in followers {
        let (verdict, id) = (judged.verdicts.get(&workspace.id), workspace.id);
        let is_affected = verdict.is_some_and(|verdict| verdict.is_affected);
        let is_wanted = is_affected && !workspaces::execution(tx.db(), &workspace).await?.is_local();
        let old = old.iter().find(|plan| plan.workspace_id == id);
        let kept = old.filter(|plan| is_wanted && plan.sha == judged.commit.sha).cloned();
        if let Some(run) = old.filter(|_| kept.is_none()).and_then(|plan| plan.run_id) {
            let mut queue = Queue::holding(ended.app, tx, workspace.clone());
            queue.withdraw(run, OUTDATED).await?;
            tx = queue.close_as_is().await?.0;
        }
        let Some(verdict) = verdict else { continue };
        let proposal = Proposal {
            id: pull.id,
            number: pull.number,
            title: facts.title.clone(),
            url: facts.url.clone(),
            files: verdict.files.clone(),
        };
        let commit = Commit { branch: facts.branch.clone(), proposal: Some(proposal), ..ended.linked(&judged.commit) };
        let decision = Decision::new(id, &commit, verdict);
        if !is_wanted {
            decisions.push(if is_affected { decision.because("The workspace's runs are local.") } else { decision });
            continue;
        }
        let new = Plan {
            pull_id: pull.id,
            workspace_id: id,
            sha: commit.sha.clone(),
            is_allowed: !facts.is_foreign(),
            run_id: None,
            merged_run_id: None,
        };
        let mut plan = kept.unwrap_or(new);
        if plan.is_allowed && plan.run_id.is_none() {
            let mut queue = Queue::holding(ended.app, tx, workspace);
            let archive = archive.as_ref().ok_or_else(|| Error::conflict("A packed commit has no archive."))?;
            let (configuration, message) = (queue.configure(&commit, archive).await?, facts.title.clone());
            plan.run_id = Some(
                queue
                    .add(&Actor::System, &configuration, NewRun { message, ..NewRun::from(Origin::PullRequest) })
                    .await?
                    .id,
            );
            tx = queue.close_as_is().await?.0;
        }
        decisions.push(match plan.run_id {
            Some(run) => decision.with_run(run),
            None => decision.because("It is from a fork, and waits until someone allows it."),
        });
        plans.push(plan);
    }
    let planned = plans.iter().filter(|plan| templates.contains(&plan.workspace_id));
    crate::previews::want(&tx, pull.id, planned.filter_map(|plan| Some((plan.workspace_id, plan.run_id?)))).await?;
    Entity::delete_many().filter(Column::PullId.eq(pull.id)).exec(tx.db()).await?;
    tx.put(&plans).await?;
    tx.put(&decisions).await.map(|()| tx)
}

/// Cancels the plans of an earlier head, and all of them if the pull request was closed.
pub(super) async fn withdraw_outdated(app: &App, id: PullId) -> Result<()> {
    let unfinished = runs::entity::Entity::find().filter(runs::entity::Column::Status.is_in(Status::unfinished()));
    let planned = of(id).select_only().column(Column::RunId).into_query();
    for run in unfinished.filter(runs::entity::Column::Id.in_subquery(planned)).all(app.db.reader()).await? {
        let mut queue = Queue::open(app, run.workspace_id).await?;
        let pull = super::Entity::find_by_id(id).require(queue.tx.db()).await?;
        let plan = of(id).filter(Column::RunId.eq(run.id)).one(queue.tx.db()).await?;
        if pull.state == PullState::Closed {
            queue.withdraw(run.id, "The pull request was closed.").await?;
        } else if plan.is_some_and(|plan| !pull.is_at(&plan.sha)) {
            queue.withdraw(run.id, OUTDATED).await?;
        }
        queue.commit().await?;
    }
    Ok(())
}

/// So that they are planned again.
pub(super) async fn forget_unsuccessful(tx: &Tx, pull: PullId) -> Result<()> {
    use runs::entity::Column as Run;
    let unsuccessful = Condition::any()
        .add(Run::Status.is_in([Status::Errored, Status::Canceled]))
        .add(Run::CancelRequestedAt.is_not_null());
    let own = runs::entity::Entity::find()
        .filter(Run::Id.in_subquery(of(pull).select_only().column(Column::RunId).into_query()));
    let runs = own.filter(unsuccessful).select_only().column(Run::Id).into_query();
    let forgetting = Entity::update_many().col_expr(Column::RunId, Expr::cust("NULL")).filter(Column::PullId.eq(pull));
    forgetting.filter(Column::RunId.in_subquery(runs)).exec(tx.db()).await?;
    Ok(())
}
