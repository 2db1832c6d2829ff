//! Runs that a CLI is following. Their apply waits for it to be watching, and they expire when it has gone.

use std::time::Duration;

use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter};
use terrace_model::lifecycle::{Event, Status};

use super::queue::Queue;
use super::{Column, Entity, Run};
use crate::access::Actor;
use crate::platform::db::now;
use crate::{App, Error, Result};

/// How long an auto-applied plan waits for its CLI.
const PATIENCE: Duration = Duration::from_secs(15);
/// A CLI sleeps this long after it creates a run, and only then reads the plan.
const FIRST_SLEEP: Duration = Duration::from_secs(1);

/// What a CLI's request shows of how far it has got.
#[derive(PartialEq)]
pub(crate) enum Sign {
    Alive,
    /// It asks once right after it creates the run, and again when it has shown the plan.
    AsksForStages,
    AsksForApply,
}

impl Run {
    /// A CLI that finds its run already errored prints neither the plan nor the error.
    pub(super) fn awaits_terminal(&self) -> bool {
        self.status == Status::Planned && self.auto_apply && self.origin.is_cli()
    }
}

/// Says whether the run changed.
pub(crate) async fn heard(app: &App, actor: &Actor, run: &Run, sign: Sign) -> Result<bool> {
    let has_shown_plan =
        sign == Sign::AsksForApply || sign == Sign::AsksForStages && run.created_at + FIRST_SLEEP <= now();
    if run.awaits_terminal() && has_shown_plan && actor.user_id() == run.starter_id {
        return settle(app, run).await.map(|()| true);
    }
    if run.polled_at.is_some_and(|at| at + app.settings.cli_timeout / 10 < now()) {
        let tx = app.db.begin().await?;
        let noting = Entity::update_many().col_expr(Column::PolledAt, Expr::value(now()));
        noting.filter(Column::Id.eq(run.id)).filter(Column::PolledAt.is_not_null()).exec(tx.db()).await?;
        tx.commit().await?;
    }
    Ok(false)
}

/// Moves on the runs whose CLI has kept them waiting for too long.
pub(crate) async fn stop_waiting(app: &App) -> Result<()> {
    let unwatched = Condition::all()
        .add(Column::AutoApply.eq(true))
        .add(Column::Status.eq(Status::Planned))
        .add(Column::UpdatedAt.lt(now() - PATIENCE));
    let mut overdue = Condition::any().add(unwatched);
    // No CLI could be heard while the server was away.
    if app.healthy_for() > app.settings.cli_timeout.min(Duration::from_secs(60)) {
        overdue = overdue.add(abandoned(app));
    }
    for run in Entity::find().filter(Column::PolledAt.is_not_null()).filter(overdue).all(app.db.reader()).await? {
        match settle(app, &run).await {
            Ok(()) | Err(Error::NotFound) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn abandoned(app: &App) -> Condition {
    Condition::all()
        .add(Column::Status.is_in([Status::Pending, Status::PostPlanAwaitingDecision, Status::Planned]))
        .add(Column::PolledAt.lt(now() - app.settings.cli_timeout))
}

async fn settle(app: &App, run: &Run) -> Result<()> {
    let mut queue = Queue::open(app, run.workspace_id).await?;
    let mut run = queue.run(run.id).await?;
    if run.awaits_terminal() {
        queue.auto_confirm(&mut run).await?;
    } else if Entity::find_by_id(run.id).filter(abandoned(app)).one(queue.tx.db()).await?.is_some() {
        let silence = humantime::format_duration(app.settings.cli_timeout);
        let reason = format!("The run expired: its command was silent for {silence} (--cli-timeout).");
        queue.end(&mut run, Event::Discard, reason).await?;
    }
    queue.commit().await.map(drop)
}
