//! Writing a state version: announce it, then upload it. Both steps are safe to repeat.

use bytes::Bytes;
use futures_util::Stream;
use md5::{Digest, Md5};
use sea_orm::{ColumnTrait, Condition, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::id::{RunId, StateId, WorkspaceId};
use terrace_model::names;

use super::entity::{self, Column, Entity, Force};
use super::intake::{Received, receive};
use super::{StateVersion, Status, output};
use crate::access::actions::{UpdateWorkspace, WriteState};
use crate::access::{Actor, Permit};
use crate::platform::bus::Topic;
use crate::platform::db::{Require, now};
use crate::runs::queue::Queue;
use crate::runs::timeline;
use crate::{App, Error, Result, accounts, approval_rules, audit};

/// An engine's announcement is kept for longer than any of its retries, whatever the settings say.
const ENGINE_PATIENCE: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

pub struct Announcement {
    pub serial: i64,
    pub lineage: String,
    pub md5: String,
    pub force: Force,
}

enum Place {
    History,
    Aside,
    /// It is the current version over again.
    Nowhere,
}

impl StateVersion {
    pub(super) fn pending(workspace_id: WorkspaceId, run_id: Option<RunId>, announced: Announcement) -> Self {
        Self {
            id: StateId::generate(),
            workspace_id,
            status: Status::Pending,
            number: None,
            serial: announced.serial,
            lineage: announced.lineage,
            md5: announced.md5,
            file_serial: None,
            force: announced.force,
            size: 0,
            resource_count: 0,
            engine_version: String::new(),
            changes: None,
            run_id,
            creator_id: None,
            creator_name: None,
            created_at: now(),
        }
    }

    pub(super) fn announced_by(permit: &Permit<WriteState>, announced: Announcement) -> Self {
        let actor = permit.actor();
        Self {
            creator_id: actor.user_id(),
            creator_name: actor.person().map(|person| person.name.clone()),
            ..Self::pending(permit.target(), actor.job().map(|job| job.run), announced)
        }
    }

    pub(super) fn describe(&mut self, Received { blob, state, .. }: &Received) -> Result<()> {
        (self.lineage, self.file_serial) = (names::line("lineage", &state.lineage, 255)?, Some(state.serial));
        self.engine_version = names::line("terraform_version", &state.terraform_version, 100)?;
        (self.size, self.resource_count) = (blob.size as i64, state.managed().count() as i64);
        Ok(())
    }
}

pub async fn announce(app: &App, permit: &Permit<WriteState>, mut announced: Announcement) -> Result<StateVersion> {
    announced.md5.make_ascii_lowercase();
    if !hex::decode(&announced.md5).is_ok_and(|digest| digest.len() == 16) {
        return Err(Error::invalid("md5", "The md5 must be the state's MD5 checksum, in hex."));
    }
    if announced.md5 == hex::encode(Md5::digest(b"")) {
        return Err(Error::invalid("state", "The state file is empty."));
    }
    announced.lineage = names::line("lineage", &announced.lineage, 255)?;
    let version = StateVersion::announced_by(permit, announced);
    let queue = Queue::open(app, permit.target()).await?;
    refuse_if_protected(&queue, permit).await?;
    if let (Place::Nowhere, Some(current)) = place(&queue, &version).await? {
        return Ok(current);
    }
    queue.tx.insert(&version).await?;
    queue.tx.commit().await?;
    Ok(version)
}

/// A state that anyone could write would make approvals pointless.
pub(super) async fn refuse_if_protected(queue: &Queue<'_>, permit: &Permit<WriteState>) -> Result<()> {
    let is_trusted = permit.actor().job().is_some() || permit.may::<UpdateWorkspace>();
    if !is_trusted && approval_rules::of_workspace(queue.tx.db(), &queue.workspace).await?.is_on() {
        return Err(Error::Denied(
            "This workspace requires approvals, so only its admins write state outside a run.".to_owned(),
        ));
    }
    Ok(())
}

/// The caller has shown that it announced this version.
pub async fn upload(app: &App, id: StateId, bytes: impl Stream<Item = Result<Bytes>>) -> Result<StateVersion> {
    let version = Entity::find_by_id(id).require(app.db.reader()).await?;
    let actor = accounts::actor(app, version.creator_id).await?;
    let permit = actor.permit::<WriteState>(app, version.workspace_id).await?;
    let received = receive(app, bytes).await?;
    let finalizing = async {
        let mut queue = Queue::open(app, permit.target()).await?;
        let mut version = Entity::find_by_id(id).require(queue.tx.db()).await?;
        refuse_if_protected(&queue, &permit).await?;
        check_content(&version, &received)?;
        let is_kept =
            version.status == Status::Pending && finalize(&mut queue, &actor, &mut version, &received).await?;
        queue.commit().await?;
        Ok((version, is_kept))
    };
    received.keep_if_used(app, finalizing.await).await
}

/// The rendering may arrive before the state, or not at all. The first one stays.
pub async fn upload_rendering(app: &App, id: StateId, bytes: impl Stream<Item = Result<Bytes>>) -> Result<()> {
    let workspace = Entity::find_by_id(id).require(app.db.reader()).await?.workspace_id;
    let blob = app.blobs.store(bytes).await?;
    let attaching = async {
        let queue = Queue::open(app, workspace).await?;
        if entity::rendered(id).find(queue.tx.db()).await?.is_some() {
            return Ok(false);
        }
        entity::rendered(id).attach(&queue.tx, &blob, workspace).await?;
        queue.tx.commit().await.map(|()| true)
    };
    app.blobs.unless_unused(&blob, attaching.await).await
}

/// Forgets the versions that were announced and never uploaded.
pub async fn forget_unfinished(app: &App) -> Result<()> {
    let by_person =
        Condition::all().add(Column::RunId.is_null()).add(Column::CreatedAt.lt(now() - app.settings.cli_timeout));
    let overdue = Condition::any()
        .add(by_person)
        .add(Column::CreatedAt.lt(now() - ENGINE_PATIENCE.max(app.settings.cli_timeout)));
    for version in
        Entity::find().filter(Column::Status.eq(Status::Pending)).filter(overdue).all(app.db.reader()).await?
    {
        let queue = Queue::open(app, version.workspace_id).await?;
        let forgotten =
            Entity::delete_by_id(version.id).filter(Column::Status.eq(Status::Pending)).exec(queue.tx.db()).await?;
        if forgotten.rows_affected > 0 {
            entity::rendered(version.id).clear(&queue.tx).await?;
        }
        queue.tx.commit().await?;
    }
    Ok(())
}

fn check_content(version: &StateVersion, Received { md5, state, .. }: &Received) -> Result<()> {
    if *md5 != version.md5 {
        Err(Error::invalid("md5", format!("The state's checksum is {md5}, but {} was announced.", version.md5)))
    } else if state.serial < version.serial {
        Err(Error::invalid(
            "serial",
            format!("The state has serial {}, but {} was announced.", state.serial, version.serial),
        ))
    } else {
        Ok(())
    }
}

/// Gives a pending version its content and its place, and says whether the blob is now in use.
pub(super) async fn finalize(
    queue: &mut Queue<'_>,
    actor: &Actor,
    version: &mut StateVersion,
    received: &Received,
) -> Result<bool> {
    version.describe(received)?;
    match place(queue, version).await?.0 {
        Place::Nowhere => return Ok(false),
        Place::Aside => version.status = Status::SetAside,
        Place::History => make_current(queue, version),
    }
    attach(queue, version, received).await?;
    if let (Status::SetAside, Some(run)) = (version.status, version.run_id) {
        let note = format!("A state ({}) came after the workspace was released, and was set aside.", version.id);
        timeline::record(&queue.tx, run, None, &Actor::System, Some(note)).await?;
    }
    record(queue, actor, version).await.map(|()| true)
}

pub(super) fn make_current(queue: &mut Queue<'_>, version: &mut StateVersion) {
    let workspace = &mut queue.workspace;
    workspace.state_count += 1;
    (workspace.state_id, workspace.resource_count) = (Some(version.id), version.resource_count);
    (version.status, version.number) = (Status::Finalized, Some(workspace.state_count));
    queue.tx.notify(Topic::States);
}

pub(super) async fn attach(queue: &Queue<'_>, version: &StateVersion, received: &Received) -> Result<()> {
    entity::raw(version.id).attach(&queue.tx, &received.blob, version.workspace_id).await?;
    output::insert(queue, version.id, received).await
}

pub(super) async fn record(queue: &Queue<'_>, actor: &Actor, version: &StateVersion) -> Result<()> {
    let (tx, workspace) = (&queue.tx, &queue.workspace);
    tx.save(version).await?;
    let details =
        json!({"state": version.id, "serial": version.serial, "status": version.status, "run": version.run_id});
    audit::record_event(tx, actor, Some(workspace.organization_id), "state.create", workspace.id, details).await
}

/// Where the version belongs, and the version that is current now.
async fn place(queue: &Queue<'_>, version: &StateVersion) -> Result<(Place, Option<StateVersion>)> {
    let workspace = &queue.workspace;
    let current = super::find(queue.tx.db(), workspace.state_id).await?;
    if current.as_ref().is_some_and(|current| current.md5 == version.md5 && version.serial <= current.serial) {
        return Ok((Place::Nowhere, current));
    }
    match version.run_id {
        Some(run) if workspace.locked_by_run_id != Some(run) => return Ok((Place::Aside, current)),
        None if workspace.is_locked()
            && workspace.locked_by_user_id.is_none_or(|user| Some(user) != version.creator_id) =>
        {
            return Err(Error::conflict(
                "The workspace is locked by a run or by someone else, so its state cannot be written.",
            ));
        }
        _ => {}
    }
    if let Some(current) = current.as_ref().filter(|current| current.md5 != version.md5) {
        check_succession(version, current)?;
    }
    Ok((Place::History, current))
}

/// This is asked of the announcement, so that a refusal comes early, and again of the file.
fn check_succession(version: &StateVersion, current: &StateVersion) -> Result<()> {
    let (serial, reached) = version.file_serial.zip(current.file_serial).unwrap_or((version.serial, current.serial));
    let is_foreign = !version.lineage.is_empty() && current.lineage != version.lineage;
    match (version.force, is_foreign) {
        (Force::Nothing, true) => Err(Error::conflict(format!(
            "The state has lineage {}, but the workspace's is {}. Use `force` to replace it.",
            version.lineage, current.lineage
        ))),
        (Force::Nothing | Force::Lineage, false) if serial <= reached => Err(Error::conflict(format!(
            "The state has serial {serial}, but the workspace is already at {reached}. Pull the current state first, \
             or to go back to an older one, raise the serial in its file. If this command leaves the workspace locked, \
             run `force-unlock ORGANIZATION/WORKSPACE`."
        ))),
        _ => Ok(()),
    }
}
