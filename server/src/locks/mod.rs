//! A workspace's lock. The server holds it for runs; people hold it to keep runs out or to write state.

pub(crate) mod api;

use serde_json::json;
use terrace_model::lifecycle::Phase;
use terrace_model::names;

use crate::access::actions::{ForceUnlockWorkspace, LockWorkspace, ReadWorkspace, UnlockWorkspace};
use crate::access::{JobAccess, Permit};
use crate::jobs::{self, EngineLock};
use crate::runs::queue::Queue;
use crate::runs::timeline;
use crate::workspaces::Workspace;
use crate::{App, Error, Result, accounts, audit};

pub async fn lock(app: &App, permit: Permit<LockWorkspace>, reason: &str) -> Result<Workspace> {
    if let Some(job) = permit.actor().job() {
        return note_engine_lock(app, job, EngineLock::Taken).await.map(|()| permit.workspace().clone());
    }
    let mut queue = Queue::open(app, permit.target()).await?;
    if queue.workspace.is_locked() {
        return Err(Error::conflict("The workspace is already locked."));
    }
    queue.workspace.locked_by_user_id = Some(permit.actor().user_id().ok_or(Error::Forbidden)?);
    queue.workspace.lock_reason = names::paragraph("reason", reason, 500)?;
    audit::record(&queue.tx, &permit, json!({"reason": queue.workspace.lock_reason})).await?;
    queue.commit().await
}

/// Clients tell these refusals apart by the words "is locked by" and then "Run", "Team" or "User".
pub async fn unlock(app: &App, permit: Permit<UnlockWorkspace>) -> Result<Workspace> {
    if let Some(job) = permit.actor().job() {
        return note_engine_lock(app, job, EngineLock::Released).await.map(|()| permit.workspace().clone());
    }
    let mut queue = Queue::open(app, permit.target()).await?;
    match (queue.workspace.locked_by_user_id, queue.workspace.locked_by_run_id) {
        (None, None) => return Err(already_unlocked()),
        (None, Some(run)) => return Err(Error::conflict(format!("The workspace is locked by Run {run}."))),
        (user, _) if user != permit.actor().user_id() => {
            let holder = accounts::actor_in(queue.tx.db(), user).await?;
            let kind = if holder.person().is_some_and(|holder| holder.team.is_some()) { "Team" } else { "User" };
            return Err(Error::conflict(format!("The workspace is locked by {kind} {}.", holder.name())));
        }
        _ => (queue.workspace.locked_by_user_id, queue.workspace.lock_reason) = Default::default(),
    }
    audit::record(&queue.tx, &permit, json!({})).await?;
    queue.commit().await
}

#[derive(PartialEq)]
pub enum IfHeld {
    Release,
    /// For a button that was drawn before the hold, whose presser has not seen what is missing.
    Leave,
}

/// Takes the lock from anyone but a running apply.
pub async fn force_unlock(app: &App, permit: Permit<ForceUnlockWorkspace>, if_held: IfHeld) -> Result<Workspace> {
    let mut queue = Queue::open(app, permit.target()).await?;
    let Workspace { locked_by_user_id: user, locked_by_run_id: run, held, .. } = queue.workspace;
    if !queue.workspace.is_locked() {
        return Err(already_unlocked());
    }
    if held && if_held == IfHeld::Leave {
        return Ok(queue.workspace);
    }
    if run.is_some() && !held && jobs::is_applying(&queue.tx, permit.target()).await? {
        // Not a conflict, which the CLIs would report as "already unlocked".
        return Err(Error::invalid("", "An apply holds the lock. Cancel the run, and the lock goes with it."));
    }
    if let Some(run) = run {
        let note = if held { "Released the workspace." } else { "Took the workspace's lock from this run." };
        timeline::record(&queue.tx, run, None, permit.actor(), Some(note.to_owned())).await?;
    }
    let workspace = &mut queue.workspace;
    (workspace.locked_by_user_id, workspace.locked_by_run_id, workspace.lock_reason, workspace.held) =
        Default::default();
    audit::record(&queue.tx, &permit, json!({"user": user, "run": run, "held": held})).await?;
    queue.commit().await
}

/// The name of the person who holds the lock, if a person does.
pub async fn holder(app: &App, permit: &Permit<ReadWorkspace>) -> Result<Option<String>> {
    let actor = accounts::actor(app, permit.workspace().locked_by_user_id).await?;
    Ok(actor.person().map(|person| person.name.clone()))
}

/// An engine's lock calls change no lock, but tell us whether the state is whole if its worker is lost.
async fn note_engine_lock(app: &App, access: &JobAccess, lock: EngineLock) -> Result<()> {
    if access.phase == Phase::Plan {
        return Ok(());
    }
    let mut queue = Queue::open(app, access.workspace).await?;
    if lock == EngineLock::Taken && queue.workspace.locked_by_run_id != Some(access.run) {
        return Err(Error::conflict("The workspace was released before this apply began, so it may not."));
    }
    queue.note_engine_lock(access.run, lock).await?;
    queue.commit().await.map(drop)
}

fn already_unlocked() -> Error {
    Error::conflict("The workspace is already unlocked.")
}
