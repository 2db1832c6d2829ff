//! Recovers the `errored.tfstate` that an engine leaves when it cannot save. It is the only copy of that state.

use sea_orm::EntityTrait;
use terrace_model::id::{RunId, WorkspaceId};
use terrace_model::wire::Artifact;

use super::StateVersion;
use super::{intake, write};
use crate::access::Actor;
use crate::jobs::EngineLock;
use crate::platform::blobs::Blob;
use crate::platform::db::Require;
use crate::runs::entity::artifact;
use crate::runs::queue::Queue;
use crate::runs::timeline;
use crate::{App, Result, workspaces};

/// The file's own lineage may be empty and its serial may skip, so it gets the ones that follow the current state.
pub async fn recover(app: &App, workspace: WorkspaceId, run: RunId, file: &Blob) -> Result<()> {
    let slot = artifact(run, Artifact::ErroredState);
    if slot.find(app.db.reader()).await?.is_some() {
        return app.blobs.delete(file.object).await;
    }
    let current = workspaces::entity::Entity::find_by_id(workspace).require(app.db.reader()).await?.state_id;
    let (announced, received) = intake::receive_after(app, current, file).await?;
    let mut version = StateVersion::pending(workspace, Some(run), announced);
    let mut queue = Queue::open(app, workspace).await?;
    // A repeat of this call may have overtaken it.
    if slot.find(queue.tx.db()).await?.is_some() {
        drop(queue);
        app.blobs.delete(received.blob.object).await?;
        return app.blobs.delete(file.object).await;
    }
    queue.tx.insert(&version).await?;
    write::finalize(&mut queue, &Actor::System, &mut version, &received).await?;
    slot.attach(&queue.tx, file, workspace).await?;
    let note = format!("The engine could not save, so its state was recovered from the worker as {}.", version.id);
    timeline::record(&queue.tx, run, None, &Actor::System, Some(note)).await?;
    queue.note_engine_lock(run, EngineLock::Released).await?;
    queue.commit().await.map(drop)
}
