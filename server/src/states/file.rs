//! A state file that a person brings, written in one step.

use bytes::Bytes;
use futures_util::Stream;
use terrace_model::id::StateId;

use super::StateVersion;
use super::entity::Force;
use super::intake;
use super::write::{self, Announcement};
use crate::access::Permit;
use crate::access::actions::WriteState;
use crate::runs::queue::Queue;
use crate::{App, Error, Result};

/// Returns the version that is current afterwards, which is no new one if the file was that already.
pub async fn push(
    app: &App,
    permit: Permit<WriteState>,
    bytes: impl Stream<Item = Result<Bytes>>,
    force: bool,
) -> Result<StateId> {
    let received = intake::receive(app, bytes).await?;
    let announced = Announcement {
        serial: received.state.serial,
        lineage: String::new(),
        md5: received.md5.clone(),
        force: if force { Force::Everything } else { Force::Nothing },
    };
    let mut version = StateVersion::announced_by(&permit, announced);
    let writing = async {
        let mut queue = Queue::open(app, permit.target()).await?;
        write::refuse_if_protected(&queue, &permit).await?;
        queue.tx.insert(&version).await?;
        match write::finalize(&mut queue, permit.actor(), &mut version, &received).await? {
            true => queue.commit().await.map(|_| (version.id, true)),
            false => Ok((queue.workspace.state_id.ok_or(Error::NotFound)?, false)),
        }
    };
    received.keep_if_used(app, writing.await).await
}
