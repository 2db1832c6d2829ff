//! Approvals. Confirming a run is intent; these release it. They are counted afresh each time that it matters.

use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait};
use serde_json::json;
use terrace_model::approval::{self, Objection, Reviewer};
use terrace_model::git::Contributor;
use terrace_model::id::{OrganizationId, RunId, UserId};
use terrace_model::lifecycle::{Event, Phase, Status};

use self::entity::{Column, Entity, Model};
use super::decisions::note;
use super::queue::Queue;
use super::{Run, timeline};
use crate::access::actions::{ConfirmRun, ReadRun, ReviewRun};
use crate::access::{Actor, Clearance, Permit};
use crate::accounts::{self, emails};
use crate::logs::Log;
use crate::platform::Json;
use crate::platform::db::{Require, now};
use crate::vcs::deliveries;
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, approval_rules, audit, configurations, members, organizations, previews};

pub(crate) const OPEN_TO_REVIEW: [Status; 3] = [Status::Planned, Status::PlannedAndSaved, Status::Confirmed];

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::{RunId, UserId};

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "approvals")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub run_id: RunId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub user_id: UserId,
        pub hashes: crate::platform::Json<terrace_model::wire::Hashes>,
        pub at: DateTimeUtc,
    }

    crate::plain_entity!();
}

pub struct Approval {
    pub user: UserId,
    pub name: String,
    pub at: DateTime<Utc>,
    /// `None` if they have since lost their place.
    reviewer: Option<Reviewer>,
}

/// Where a run's review stands, for one reader.
pub struct Tally {
    pub approvals: Vec<Approval>,
    pub missing: u32,
    /// Why the reader's word would not count, if it would not.
    pub objection: Option<Objection>,
    pub has_approved: bool,
    /// Contributors who are nobody's account, and so are not kept from approving.
    pub unknown: Vec<Contributor>,
}

impl Approval {
    pub fn counts(&self) -> bool {
        self.reviewer.is_some()
    }
}

impl Run {
    pub fn is_open_to_review(&self) -> bool {
        OPEN_TO_REVIEW.contains(&self.status) && self.review.required() > 0
    }

    pub fn lacks_approvals(&self) -> bool {
        self.is_open_to_review() && self.review.missing > 0
    }
}

pub async fn approve(app: &App, permit: Permit<ReviewRun>, comment: &str) -> Result<()> {
    let comment = note(comment)?;
    let (mut queue, mut run, reviewer) = begin(app, &permit).await?;
    if Entity::find_by_id((run.id, reviewer.id)).one(queue.tx.db()).await?.is_some() {
        return Err(Error::conflict("You have already approved this plan."));
    }
    let hashes = run.hashes.clone().ok_or(Error::NotFound)?;
    audit::record(&queue.tx, &permit, json!({"hashes": hashes, "comment": comment})).await?;
    queue.tx.insert(&Model { run_id: run.id, user_id: reviewer.id, hashes, at: now() }).await?;
    let words = comment.map_or("Approved.".to_owned(), |comment| format!("Approved: {comment}"));
    timeline::record(&queue.tx, run.id, None, permit.actor(), Some(words)).await?;
    if run.review.announced.is_some() {
        Log::new(run.id, Phase::Apply).say(app, &queue.tx, &format!("Approved by {}.", permit.actor().name())).await?;
    }
    queue.count_approvals(&mut run).await?;
    queue.commit().await.map(drop)
}

pub async fn reject(app: &App, permit: Permit<ReviewRun>, comment: &str) -> Result<()> {
    let comment = note(comment)?;
    let (mut queue, mut run, _) = begin(app, &permit).await?;
    let details = json!({"workspace": run.workspace_id, "hashes": run.hashes, "comment": comment});
    audit::record_event(&queue.tx, permit.actor(), Some(run.organization_id), "run.reject", run.id, details).await?;
    let because = comment.as_ref().map_or(".".to_owned(), |comment| format!(": {comment}"));
    run.reason = Some(format!("{} rejected the plan{because}", permit.actor().name()));
    let event = if run.status == Status::Confirmed { Event::Refuse } else { Event::Discard };
    queue.transition(&mut run, event, permit.actor(), comment).await?;
    queue.commit().await.map(drop)
}

async fn begin<'a>(app: &'a App, permit: &Permit<ReviewRun>) -> Result<(Queue<'a>, Run, Reviewer)> {
    let queue = Queue::open(app, permit.workspace().id).await?;
    let reviewer = reviewer(queue.tx.db(), permit.actor(), &queue.workspace).await?;
    let reviewer =
        reviewer.ok_or_else(|| Error::Denied("Only a person reviews a plan, and never a shared token.".to_owned()))?;
    let mut run = queue.run(permit.target()).await?;
    if !OPEN_TO_REVIEW.contains(&run.status) {
        return Err(Error::conflict(format!(
            "A run that is {} cannot be reviewed.",
            run.status.to_string().replace('_', " ")
        )));
    }
    run.review.bind(approval_rules::of_workspace(queue.tx.db(), &queue.workspace).await?);
    match run.review.admits(&reviewer) {
        Ok(()) => Ok((queue, run, reviewer)),
        Err(Objection::NotNeeded) => Err(Error::conflict(Objection::NotNeeded.to_string())),
        Err(objection) => Err(Error::Denied(objection.to_string())),
    }
}

/// What the actor has in the workspace now, read through `db` so that it can be a transaction.
pub(super) async fn standing(db: &impl ConnectionTrait, actor: &Actor, place: &Workspace) -> Result<Option<Reviewer>> {
    let organization = organizations::entity::Entity::find_by_id(place.organization_id).require(db).await?;
    let Some((id, clearance)) = actor.user_id().zip(Clearance::of(db, actor, &organization).await?) else {
        return Ok(None);
    };
    let powers = clearance.in_workspaces(db, std::slice::from_ref(place)).await?.in_workspace(place);
    let (may_apply, emails) = (powers.may::<ConfirmRun>(), emails::of(db, id).await?);
    Ok(powers.may::<ReadRun>().then_some(Reviewer { id, may_apply, teams: clearance.teams, emails }))
}

async fn reviewer(db: &impl ConnectionTrait, actor: &Actor, place: &Workspace) -> Result<Option<Reviewer>> {
    if actor.person().is_some_and(|person| person.is_human()) { standing(db, actor, place).await } else { Ok(None) }
}

async fn approvals(db: &impl ConnectionTrait, run: &Run, place: &Workspace) -> Result<Vec<Approval>> {
    let mut all = Vec::new();
    for row in Entity::find().filter(Column::RunId.eq(run.id)).order_by_asc(Column::At).all(db).await? {
        let actor = accounts::actor_in(db, Some(row.user_id)).await?;
        let is_valid =
            |reviewer: &Reviewer| Some(&row.hashes) == run.hashes.as_ref() && run.review.admits(reviewer).is_ok();
        let reviewer = reviewer(db, &actor, place).await?.filter(is_valid);
        all.push(Approval { user: row.user_id, name: actor.name(), at: row.at, reviewer });
    }
    Ok(all)
}

fn missing(run: &Run, approvals: &[Approval]) -> u32 {
    run.review.missing_with(&approvals.iter().filter_map(|approval| approval.reviewer.clone()).collect::<Vec<_>>())
}

/// `None` if the plan needs none.
pub async fn tally(app: &App, permit: &Permit<ReadRun>, run: &Run) -> Result<Option<Tally>> {
    if run.hashes.is_none() || run.review.required() == 0 {
        return Ok(None);
    }
    let (db, review) = (app.db.reader(), &run.review);
    let (approvals, reader) =
        (approvals(db, run, permit.workspace()).await?, reviewer(db, permit.actor(), permit.workspace()).await?);
    let suspects = review.contributors.iter().filter(|_| review.binding().any(|rule| !rule.allow_self));
    let known = emails::known_among(app, suspects.clone().map(|one| &one.email)).await?;
    Ok(Some(Tally {
        missing: if run.is_open_to_review() { missing(run, &approvals) } else { review.missing },
        objection: reader.map_or(Some(Objection::MayNotApply), |reader| review.admits(&reader).err()),
        has_approved: approvals.iter().any(|approval| Some(approval.user) == permit.actor().user_id()),
        unknown: suspects.filter(|one| !known.contains(&one.email)).cloned().collect(),
        approvals,
    }))
}

/// Those of the runs that the person has approved.
pub(crate) async fn given_by(app: &App, user: UserId, runs: &[Run]) -> Result<Vec<RunId>> {
    let own = Entity::find().filter(Column::UserId.eq(user)).filter(Column::RunId.is_in(runs.iter().map(|run| run.id)));
    Ok(own.all(app.db.reader()).await?.into_iter().map(|row| row.run_id).collect())
}

/// Tells the waiting runs of some workspaces of a new rule. If this is cut short, they learn of it at their release.
pub(crate) async fn rebind(app: &App, organization: OrganizationId, concerned: Expr) -> Result<()> {
    let places =
        workspaces::entity::Entity::find().filter(concerned).select_only().column(workspaces::entity::Column::Id);
    let own = super::Entity::find().filter(super::Column::OrganizationId.eq(organization));
    let waiting = own.filter(super::Column::Status.is_in(OPEN_TO_REVIEW));
    for run in waiting.filter(super::Column::WorkspaceId.in_subquery(places.into_query())).all(app.db.reader()).await? {
        let mut queue = Queue::open(app, run.workspace_id).await?;
        let mut run = queue.run(run.id).await?;
        if OPEN_TO_REVIEW.contains(&run.status) {
            queue.count_approvals(&mut run).await?;
        }
        queue.commit().await?;
    }
    Ok(())
}

impl Queue<'_> {
    /// Once the plan is known.
    pub(crate) async fn open_review(&mut self, run: &mut Run) -> Result<()> {
        let source = configurations::entity::Entity::find_by_id(run.configuration_id).require(self.tx.db()).await?;
        run.review.authors.extend(source.sponsor_id);
        let unapplied = source.git.map(|commit| commit.0.unapplied).unwrap_or_default();
        if let Some(repository) = previews::source_of(self.tx.db(), &self.workspace).await?.0 {
            run.review.authors.extend(deliveries::pushers(self.tx.db(), repository, &unapplied.commits).await?);
        }
        run.review.contributors = unapplied.contributors;
        run.review.destroys = run.planned.as_ref().is_some_and(|counts| counts.destroy > 0);
        self.count_approvals(run).await.map(drop)
    }

    pub(super) async fn may_release(&mut self, run: &mut Run) -> Result<bool> {
        Ok(!self.end_if_unbacked(run).await?
            && self.count_approvals(run).await?
            && self.passes_before_apply(run).await?)
    }

    /// A run may have waited for long, so whoever asked for its apply is asked about again. Says whether it ended.
    pub(super) async fn end_if_unbacked(&mut self, run: &mut Run) -> Result<bool> {
        let (db, Some(asker)) = (self.tx.db(), run.confirmer_id.or(run.starter_id)) else { return Ok(false) };
        let account = accounts::actor_in(db, Some(asker)).await?;
        let may_apply = standing(db, &account, &self.workspace).await?.is_some_and(|one| one.may_apply);
        if may_apply && members::still_belongs(db, self.workspace.organization_id, run.review.sponsor).await? {
            return Ok(false);
        }
        let who = if may_apply { accounts::actor_in(db, run.review.sponsor).await? } else { account };
        let reason = format!("{} asked for the apply, and may no longer apply here.", who.name());
        self.end(run, Event::Refuse, reason).await.map(|()| true)
    }

    /// Says whether none is missing.
    pub(crate) async fn count_approvals(&mut self, run: &mut Run) -> Result<bool> {
        run.review.bind(approval_rules::of_workspace(self.tx.db(), &self.workspace).await?);
        if run.review.rules.is_empty() {
            return Ok(true);
        }
        let missing = missing(run, &approvals(self.tx.db(), run, &self.workspace).await?);
        let mut review = approval::Review { missing, ..run.review.0.clone() };
        if run.status == Status::Confirmed && missing > 0 && review.announced.replace(missing) != Some(missing) {
            let line = format!("Waiting for {}.", approval::in_words(missing));
            Log::new(run.id, Phase::Apply).say(self.app, &self.tx, &line).await?;
        }
        run.review = Json(review);
        self.tx.save(run).await.map(|()| missing == 0)
    }
}
