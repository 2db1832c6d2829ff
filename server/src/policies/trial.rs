//! Tries policies on the organization's latest plans. It changes no run.

use futures_util::{StreamExt, TryStreamExt, stream};
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use serde_json::json;
use terrace_model::id::{PolicyId, PolicySetId};
use terrace_model::lifecycle::PhaseStatus;
use terrace_model::policy::{Outcome, Status};
use tokio::time::Instant;

use super::{Changes, evaluator, input, sets};
use crate::access::Permit;
use crate::access::actions::TryPolicies;
use crate::runs::entity::{Column, Entity};
use crate::runs::{self, Run};
use crate::{App, Error, Result, audit, workspaces};

pub const PLANS: usize = 100;

pub enum Candidate {
    Draft(Changes),
    Policy(PolicyId),
    Set(PolicySetId),
}

pub struct Tried {
    pub run: Run,
    pub workspace: String,
    /// Those that did not pass.
    pub failures: Vec<Outcome>,
}

impl Tried {
    pub fn is_stopped(&self) -> bool {
        self.failures.iter().any(Outcome::blocks)
    }
}

pub struct Trial {
    /// Newest first.
    pub plans: Vec<Tried>,
    /// The policies were too slow to be tried on every plan.
    pub is_cut_short: bool,
}

pub async fn run(app: &App, permit: Permit<TryPolicies>, candidate: Candidate) -> Result<Trial> {
    let bundles = match candidate {
        Candidate::Draft(changes) => vec![changes.draft(app, permit.target()).await?.bundle()],
        Candidate::Policy(id) => vec![super::read(app, &permit.on_named(app, "policy", id).await?).await?.bundle()],
        Candidate::Set(id) => {
            let set = sets::read(app, &permit.on_named(app, "policy-set", id).await?).await?;
            sets::bundles(app, &set).await?.map_err(Error::Conflict)?
        }
    };
    let tx = app.db.begin().await?;
    let names = bundles.iter().flat_map(|bundle| &bundle.rules).map(|rule| &rule.name);
    audit::record(&tx, &permit, json!({"policies": Vec::from_iter(names)})).await?;
    tx.commit().await?;

    let own = Entity::find().filter(Column::OrganizationId.eq(permit.target())).filter(runs::listed());
    let planned = own
        .filter(Column::PlanStatus.eq(PhaseStatus::Finished))
        .filter(sea_orm::sea_query::Expr::cust("options ->> 'edit' IS NULL"));
    let latest = planned.order_by_desc(Column::CreatedAt).limit(PLANS as u64).all(app.db.reader()).await?;
    let places = workspaces::by_ids(app, &permit, latest.iter().map(|run| run.workspace_id)).await?;
    let (end, mut is_cut_short) = (Instant::now() + app.settings.limits.policy_time, false);
    let (bundles, places) = (&bundles, &places);
    let try_on = |run: Run| async move {
        let place = places.iter().find(|place| place.id == run.workspace_id);
        let Some((place, subject)) = place.zip(input::subject(app, &run).await?) else { return Ok::<_, Error>(None) };
        let mut failures = evaluator::evaluate(app, bundles, &subject).await?;
        failures.retain(|outcome| outcome.answer.status() != Status::Passed);
        Ok(Some(Tried { run, workspace: place.name.clone(), failures }))
    };
    let in_time = latest.into_iter().take_while(|_| {
        is_cut_short = Instant::now() > end;
        !is_cut_short
    });
    let plans: Vec<_> = stream::iter(in_time).map(try_on).buffered(2).try_collect().await?;
    Ok(Trial { plans: plans.into_iter().flatten().collect(), is_cut_short })
}
