//! What needs one person's attention, across their organizations.

pub(crate) mod api;

use std::time::Duration;

use chrono::{DateTime, Utc};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter, QueryOrder, QuerySelect, QueryTrait, Select};
use terrace_model::approval::Reviewer;
use terrace_model::id::UserId;
use terrace_model::lifecycle::Status;
use terrace_model::text_enum;

use crate::access::Permit;
use crate::access::actions::{Browse, ConfirmRun, OverridePolicies, ReadAccount};
use crate::accounts::emails;
use crate::platform::db::now;
use crate::platform::paging::PageRequest;
use crate::runs::approvals::{self, OPEN_TO_REVIEW};
use crate::runs::entity::{Column, Entity};
use crate::runs::{self, Run};
use crate::workspaces::{self, Workspace};
use crate::{App, Result, organizations};

/// Of each kind, in each organization.
const MOST: u64 = 200;
const OWN_RUNS: u64 = 10;
const STUCK_AFTER: Duration = Duration::from_secs(30 * 60);
const FAILED_WITHIN: Duration = Duration::from_secs(14 * 24 * 3600);

text_enum! {
    #[schemars(rename = "InboxReason")]
    pub enum Reason { Approve, Override, Confirm, Held, CannotFetch, Failed, Stuck, Mine }
}

pub struct Item {
    pub reason: Reason,
    pub organization: String,
    pub workspace: Workspace,
    pub run: Option<Run>,
}

impl Item {
    pub fn at(&self) -> DateTime<Utc> {
        self.run.as_ref().map_or(self.workspace.updated_at, |run| run.updated_at)
    }
}

/// A permit in each of the person's first hundred organizations.
pub async fn places(app: &App, permit: &Permit<ReadAccount>) -> Result<Vec<Permit<Browse>>> {
    let mut permits = Vec::new();
    for organization in organizations::list(app, permit, "", PageRequest::new(None, Some(100))).await?.items {
        permits.push(permit.actor().permit(app, organization.id).await?);
    }
    Ok(permits)
}

/// Newest first.
pub async fn read(app: &App, permit: &Permit<ReadAccount>, places: &[Permit<Browse>]) -> Result<Vec<Item>> {
    let (emails, mut items) = (emails::of(app.db.reader(), permit.target()).await?, Vec::new());
    for place in places {
        items.extend(read_in(app, place, permit.target(), &emails).await?);
    }
    items.sort_by_key(|item| std::cmp::Reverse(item.at()));
    let mut own = 0;
    items.retain(|item| {
        own += u64::from(item.reason == Reason::Mine);
        item.reason != Reason::Mine || own <= OWN_RUNS
    });
    Ok(items)
}

async fn read_in(app: &App, permit: &Permit<Browse>, user: UserId, emails: &[String]) -> Result<Vec<Item>> {
    let db = app.db.reader();
    let seen = Entity::find().filter(Column::OrganizationId.eq(permit.target())).filter(runs::listed());
    let seen = seen.filter(permit.clearance().in_workspace_seen(Column::WorkspaceId));
    let latest = |wanted: Condition| seen.clone().filter(wanted).order_by_desc(Column::UpdatedAt).limit(MOST).all(db);
    let in_trouble = workspaces::seen(permit).filter(Expr::cust("held OR checkout_error IS NOT NULL")).limit(MOST);
    let (waiting, failed, stuck, own, troubled) = tokio::try_join!(
        latest(
            Condition::all()
                .add(Column::Status.is_in(OPEN_TO_REVIEW.into_iter().chain([Status::PostPlanAwaitingDecision])))
        ),
        failed_last(permit).all(db),
        latest(stuck()),
        seen.clone().filter(Column::StarterId.eq(user)).order_by_desc(Column::CreatedAt).limit(OWN_RUNS).all(db),
        in_trouble.all(db),
    )?;
    let ids = [&waiting, &failed, &stuck, &own].into_iter().flatten().map(|run| run.workspace_id);
    let (places, approved) =
        (workspaces::by_ids(app, permit, ids).await?, approvals::given_by(app, user, &waiting).await?);
    let (territory, mut holders) =
        (permit.powers_in(app, &places).await?, runs::current_in(app, permit, &troubled).await?);

    let organization = || permit.organization().name.clone();
    let place_of = |run: &Run| places.iter().find(|place| place.id == run.workspace_id);
    let item = |reason, run: Run| {
        Some(Item { reason, organization: organization(), workspace: place_of(&run)?.clone(), run: Some(run) })
    };
    let task = |run: Run| {
        let may_apply = territory.in_workspace(place_of(&run)?).may::<ConfirmRun>();
        let me = Reviewer { id: user, may_apply, teams: permit.clearance().teams.clone(), emails: emails.into() };
        match run.lacks_approvals() {
            true if !approved.contains(&run.id) && run.review.admits(&me).is_ok() => item(Reason::Approve, run),
            false if may_apply && run.is_confirmable() => item(Reason::Confirm, run),
            false if run.status == Status::PostPlanAwaitingDecision && permit.may::<OverridePolicies>() => {
                item(Reason::Override, run)
            }
            _ => None,
        }
    };
    let trouble = |workspace: Workspace| {
        let run = holders.remove(&workspace.id).filter(|_| workspace.held);
        let reason = if workspace.held { Reason::Held } else { Reason::CannotFetch };
        Item { reason, organization: organization(), workspace, run }
    };
    let labelled = [(Reason::Failed, failed), (Reason::Stuck, stuck), (Reason::Mine, own)];
    let others =
        labelled.into_iter().flat_map(|(reason, runs)| runs.into_iter().filter_map(move |run| item(reason, run)));
    Ok(waiting.into_iter().filter_map(task).chain(others).chain(troubled.into_iter().map(trouble)).collect())
}

/// A later run has made an earlier failure old news.
fn failed_last(permit: &Permit<Browse>) -> Select<Entity> {
    use workspaces::entity::Column as Place;
    let failed = workspaces::seen(permit).filter(Place::CurrentStatus.eq(Status::Errored));
    let latest = failed.filter(Place::Held.eq(false)).select_only().column(Place::LatestRunId);
    let recent = Entity::find().filter(Column::UpdatedAt.gt(now() - FAILED_WITHIN));
    recent.filter(Column::Id.in_subquery(latest.into_query())).order_by_desc(Column::UpdatedAt).limit(MOST)
}

fn stuck() -> Condition {
    let idle = [Status::Fetching, Status::Pending, Status::PlanQueued, Status::Confirmed, Status::ApplyQueued];
    Condition::all().add(Column::Status.is_in(idle)).add(Column::UpdatedAt.lt(now() - STUCK_AFTER))
}
