//! Storing a state file and understanding it, before it belongs to a version.

use std::collections::BTreeMap;
use std::io::BufReader;

use bytes::Bytes;
use encoding_rs::DecoderResult;
use futures_util::{Stream, TryStreamExt};
use md5::{Digest, Md5};
use serde_json::value::{RawValue, to_raw_value};
use terrace_model::id::StateId;
use terrace_model::state::{self, State};

use super::entity::Force;
use super::write::Announcement;
use crate::platform::blobs::Blob;
use crate::{App, Error, Result};

/// A state file that is stored and understood, but belongs to no version yet.
pub struct Received {
    pub blob: Blob,
    pub md5: String,
    pub state: State,
    /// What it marks as sensitive, if an output could be a copy of that. `None` if that cannot be told.
    pub secrets: Option<Vec<String>>,
}

impl Received {
    /// The outcome says whether a version now has this file.
    pub(super) async fn keep_if_used<T>(&self, app: &App, outcome: Result<(T, bool)>) -> Result<T> {
        let (written, is_used) = app.blobs.unless_refused(&self.blob, outcome).await?;
        app.blobs.unless_unused(&self.blob, Ok(is_used)).await.map(|()| written)
    }
}

pub(super) async fn receive(app: &App, bytes: impl Stream<Item = Result<Bytes>>) -> Result<Received> {
    let mut md5 = Md5::new();
    let blob = app.blobs.store(in_utf8(bytes.inspect_ok(|piece| md5.update(piece)))).await?;
    let state = understand(app, &blob).await?.map_err(unreadable);
    let state = app.blobs.unless_refused(&blob, state).await?;
    let secrets = match state.outputs.values().all(|output| output.sensitive) {
        true => Some(Vec::new()),
        false => app.blobs.parse(&blob, |json| state::secrets(json)).await?.ok(),
    };
    Ok(Received { state, secrets, md5: hex::encode(md5.finalize()), blob })
}

/// Windows tools put a byte order mark first, or save UTF-16, and an engine could read neither.
fn in_utf8(bytes: impl Stream<Item = Result<Bytes>>) -> impl Stream<Item = Result<Bytes>> {
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    async_stream::try_stream! {
        for await piece in bytes {
            // An inline state is one piece, which must not be copied whole.
            for part in piece?.chunks(64 * 1024) {
                let room = decoder.max_utf8_buffer_length_without_replacement(part.len());
                let mut text = String::with_capacity(room.unwrap_or_default());
                match decoder.decode_to_string_without_replacement(part, &mut text, false).0 {
                    DecoderResult::InputEmpty => yield Bytes::from(text),
                    _ => Err(Error::invalid("state", "This is not a state file: it is not text in UTF-8."))?,
                }
            }
        }
    }
}

pub(super) async fn understand(app: &App, blob: &Blob) -> Result<serde_json::Result<State>> {
    match app.blobs.parse(blob, |json| State::read(json)).await? {
        Err(cause) if cause.is_data() => Ok(app.blobs.parse(blob, |json| State::read_newer(json)).await?.ok_or(cause)),
        other => Ok(other),
    }
}

/// Stores a state file again, with the lineage of `base` and the serial after it.
pub(super) async fn receive_after(app: &App, base: Option<StateId>, file: &Blob) -> Result<(Announcement, Received)> {
    type Fields = BTreeMap<String, Box<RawValue>>;
    let parsed = app.blobs.parse(file, |json| serde_json::from_reader::<_, Fields>(BufReader::new(json))).await?;
    let mut fields = parsed.map_err(unreadable)?;
    let (lineage, serial) = match super::find(app.db.reader(), base).await? {
        Some(base) => (base.lineage, base.file_serial.unwrap_or(base.serial).saturating_add(1)),
        None => (new_lineage(), 1),
    };
    fields.insert("lineage".to_owned(), to_raw_value(&lineage)?);
    fields.insert("serial".to_owned(), to_raw_value(&serial)?);
    let received = receive(app, futures_util::stream::iter([Ok(serde_json::to_vec(&fields)?.into())])).await?;
    Ok((Announcement { serial, lineage, md5: received.md5.clone(), force: Force::Everything }, received))
}

fn new_lineage() -> String {
    let digits = hex::encode(rand::random::<[u8; 16]>());
    [&digits[..8], &digits[8..12], &digits[12..16], &digits[16..20], &digits[20..]].join("-")
}

fn unreadable(cause: serde_json::Error) -> Error {
    if cause.is_io() {
        return cause.into();
    }
    // The parser quotes a value of the wrong type, which may be a secret.
    let shown = if cause.to_string().contains('"') { format!("see line {}", cause.line()) } else { cause.to_string() };
    Error::invalid("state", format!("This is not a state file: {shown}."))
}
