//! The log of a phase: sealed rows while it grows, then one blob. An offset means the same byte in both.

mod activity;
mod lines;

pub(crate) use activity::{Readings, readings};
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
pub use lines::Window;
use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect};
use terrace_model::id::{RunId, WorkspaceId};
use terrace_model::lifecycle::Phase;
use terrace_model::log;

use self::entity::{Column, Entity, Model};
use crate::access::Permit;
use crate::access::actions::ReadRun;
use crate::platform::Subscription;
use crate::platform::blobs::Slot;
use crate::platform::bus::Topic;
use crate::platform::db::Tx;
use crate::{App, Error, Result, runs, workspaces};

/// Bounds what one read holds in memory.
const CHUNK: usize = 64 * 1024;
const CHUNKS_A_READ: u64 = 8;

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::RunId;
    use terrace_model::lifecycle::Phase;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "log_chunks")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub run_id: RunId,
        #[sea_orm(primary_key, auto_increment = false)]
        pub phase: Phase,
        #[sea_orm(primary_key, auto_increment = false)]
        pub is_text: bool,
        #[sea_orm(primary_key, auto_increment = false)]
        pub end_offset: i64,
        pub sealed_bytes: Vec<u8>,
    }

    crate::plain_entity!();
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Log {
    run: RunId,
    phase: Phase,
    /// The copy for clients that cannot read events. It is stored, because they read it by offset.
    is_text: bool,
}

fn role(phase: Phase, is_text: bool) -> String {
    if is_text { format!("{phase}_text_log") } else { format!("{phase}_log") }
}

pub(crate) fn roles() -> Vec<String> {
    [Phase::Plan, Phase::Apply]
        .into_iter()
        .flat_map(|phase| [role(phase, false), role(phase, true), activity::role(phase)])
        .collect()
}

impl Log {
    pub fn of(permit: &Permit<ReadRun>, phase: Phase) -> Self {
        Self::new(permit.target(), phase)
    }

    pub(crate) fn new(run: RunId, phase: Phase) -> Self {
        Self { run, phase, is_text: false }
    }

    /// The log as the API serves it.
    pub(crate) fn for_clients(run: &runs::Run, phase: Phase) -> Self {
        Self { run: run.id, phase, is_text: run.text_log }
    }

    /// Those of the run's logs that have not been compacted.
    pub(crate) async fn in_rows(app: &App, run: RunId) -> Result<Vec<Self>> {
        let own = Entity::find().filter(Column::RunId.eq(run)).select_only().columns([Column::Phase, Column::IsText]);
        let found = own.distinct().into_tuple().all(app.db.reader()).await?;
        Ok(found.into_iter().map(|(phase, is_text)| Self { run, phase, is_text }).collect())
    }

    pub(crate) fn phase(self) -> Phase {
        self.phase
    }

    /// Hears when either of the run's logs grows or ends.
    pub fn watch(self, app: &App) -> Subscription {
        app.db.bus.subscribe(Topic::Log(self.run))
    }

    pub async fn length(self, app: &App) -> Result<u64> {
        match self.rows_length(app.db.reader()).await? {
            0 => Ok(self.slot().find(app.db.reader()).await?.map_or(0, |blob| blob.size)),
            length => Ok(length),
        }
    }

    /// The next bytes from `offset`. Empty means that there are none yet.
    pub async fn read(self, app: &App, offset: u64) -> Result<Vec<u8>> {
        // Rows first: they are deleted in the transaction that attaches the blob.
        let bound = |end: u64| i64::try_from(end).unwrap_or(i64::MAX);
        let [first, last] = [1, CHUNKS_A_READ * CHUNK as u64].map(|more| bound(offset.saturating_add(more)));
        let after = Column::EndOffset.between(first, last);
        let rows = Entity::find().filter(self.rows()).filter(after).order_by_asc(Column::EndOffset);
        let mut bytes = Vec::new();
        for row in rows.all(app.db.reader()).await? {
            let chunk = app.keys.open(&row.sealed_bytes)?;
            let start = row.end_offset as u64 - chunk.len() as u64;
            bytes.extend_from_slice(&chunk[offset.saturating_sub(start) as usize..]);
        }
        if bytes.is_empty()
            && let Some(blob) = self.slot().find(app.db.reader()).await?.filter(|blob| blob.size > offset)
        {
            let pieces = app.blobs.download_from(&blob, offset).await?.bytes.take(CHUNKS_A_READ as usize);
            bytes = pieces.try_collect::<Vec<_>>().await?.concat();
        }
        Ok(bytes)
    }

    /// All that there is now.
    pub fn stream(self, app: &App) -> BoxStream<'_, Result<Bytes>> {
        let next = move |offset: u64| async move {
            let bytes = self.read(app, offset).await?;
            let end = offset + bytes.len() as u64;
            Ok((end > offset).then(|| (Bytes::from(bytes), end)))
        };
        futures_util::stream::try_unfold(0, next).boxed()
    }

    pub(crate) async fn rows_length(self, db: &impl ConnectionTrait) -> Result<u64> {
        let ends = Entity::find().filter(self.rows()).select_only().column(Column::EndOffset);
        Ok(ends.order_by_desc(Column::EndOffset).into_tuple::<i64>().one(db).await?.unwrap_or(0) as u64)
    }

    /// Keeps what is new of `bytes`, so a repeated upload adds nothing. The caller holds the job's row.
    pub(crate) async fn write_at(self, app: &App, tx: &Tx, offset: u64, bytes: &[u8]) -> Result<()> {
        let length = self.rows_length(tx.db()).await?;
        let known = length.checked_sub(offset).ok_or_else(|| Error::conflict(format!("The log ends at {length}.")))?;
        let new = bytes.get(known as usize..).unwrap_or_default();
        self.append(app, tx, length, new).await?;
        let has_text = runs::entity::Entity::find_by_id(self.run).select_only().column(runs::entity::Column::TextLog);
        if has_text.into_tuple().one(tx.db()).await? == Some(true) {
            let text = Self { is_text: true, ..self };
            text.append(app, tx, text.rows_length(tx.db()).await?, log::as_text(new, self.phase).as_bytes()).await?;
        }
        Ok(())
    }

    async fn append(self, app: &App, tx: &Tx, mut length: u64, bytes: &[u8]) -> Result<()> {
        for chunk in bytes.chunks(CHUNK) {
            length += chunk.len() as u64;
            let (end_offset, sealed_bytes) = (length as i64, app.keys.seal(chunk)?);
            tx.insert(&Model { run_id: self.run, phase: self.phase, is_text: self.is_text, end_offset, sealed_bytes })
                .await?;
        }
        tx.notify(Topic::Log(self.run));
        Ok(())
    }

    /// Adds a line of the server's own, when no worker is writing.
    pub(crate) async fn say(self, app: &App, tx: &Tx, line: &str) -> Result<()> {
        self.write_at(app, tx, self.rows_length(tx.db()).await?, format!("{line}\n").as_bytes()).await
    }

    /// Turns the rows of a log that can no longer grow into a blob.
    pub(crate) async fn compact(self, app: &App, workspace: WorkspaceId) -> Result<()> {
        let blob = app.blobs.store(self.stream(app)).await?;
        let replace = async {
            let tx = app.db.begin().await?;
            workspaces::lock(&tx, workspace).await?;
            self.slot().attach(&tx, &blob, workspace).await?;
            Entity::delete_many().filter(self.rows()).exec(tx.db()).await?;
            tx.commit().await
        };
        app.blobs.unless_refused(&blob, replace.await).await
    }

    fn slot(self) -> Slot {
        Slot::new(self.run, role(self.phase, self.is_text))
    }

    fn rows(self) -> Condition {
        Condition::all()
            .add(Column::RunId.eq(self.run))
            .add(Column::Phase.eq(self.phase))
            .add(Column::IsText.eq(self.is_text))
    }
}
