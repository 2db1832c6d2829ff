//! A state file that a person brings, written in one step.

use bytes::Bytes;
use encoding_rs::DecoderResult;
use futures_util::{Stream, StreamExt};
use terrace_model::id::StateId;

use super::StateVersion;
use super::entity::Force;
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
    let received = write::receive(app, in_utf8(bytes)).await?;
    let announced = Announcement {
        serial: received.state.serial,
        lineage: received.state.lineage.clone(),
        md5: received.md5.clone(),
        force: if force { Force::Everything } else { Force::Nothing },
    };
    let mut version = StateVersion::announced_by(&permit, announced);
    let writing = async {
        let mut queue = Queue::open(app, permit.target()).await?;
        write::refuse_if_protected(&queue, &permit).await?;
        version.describe(&received)?;
        queue.tx.insert(&version).await?;
        match write::finalize(&mut queue, permit.actor(), &mut version, &received).await? {
            true => queue.commit().await.map(|_| version.id),
            false => queue.workspace.state_id.ok_or(Error::NotFound),
        }
    };
    let current = app.blobs.unless_refused(&received.blob, writing.await).await?;
    if current != version.id {
        app.blobs.delete(received.blob.object).await?;
    }
    Ok(current)
}

/// PowerShell saves the output of `state pull` as UTF-16.
fn in_utf8(bytes: impl Stream<Item = Result<Bytes>>) -> impl Stream<Item = Result<Bytes>> {
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    bytes.map(move |piece| {
        let piece = piece?;
        let room = decoder.max_utf8_buffer_length_without_replacement(piece.len());
        let mut text = String::with_capacity(room.unwrap_or_default());
        match decoder.decode_to_string_without_replacement(&piece, &mut text, false).0 {
            DecoderResult::InputEmpty => Ok(text.into()),
            _ => Err(Error::invalid("state", "This is not a state file: it is not text in UTF-8.")),
        }
    })
}
