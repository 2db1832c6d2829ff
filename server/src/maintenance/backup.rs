//! Writes one snapshot of the database, and the objects that it names, while the server runs.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::TryStreamExt;
use sea_orm::sea_query::Expr;
use sea_orm::*;
use sha2::{Digest, Sha256};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::format::{self, Cell, Manifest, Record, Totals, Writer};
use super::tables::{self, Visitor};
use crate::platform::blobs::{Blob, Blobs, entity as blobs};
use crate::platform::db::{Db, allow_pauses, migration_names, now};
use crate::platform::{Storage, installation};
use crate::{Error, audit};

/// How long deletions stay off after the backup was last heard from.
const KEEP_OBJECTS_FOR: Duration = Duration::from_secs(300);
const BYTES_AN_ENTRY: usize = 1 << 20;

pub async fn backup(storage: &Storage, path: &Path) -> anyhow::Result<Totals> {
    storage.require_existing().await?;
    let _in_use = storage.share()?;
    let (db, _, blobs) = storage.open().await?;
    if path.exists() {
        bail!("{} already exists. Choose another name.", path.display());
    }
    let directory = std::path::absolute(path)?.with_file_name("");
    let file =
        tempfile::NamedTempFile::new_in(&directory).with_context(|| format!("Cannot write {}", path.display()))?;

    keep_objects(&db).await.map_err(Error::into_cause)?;
    let totals = tokio::select! {
        totals = write(&db, &blobs, BufWriter::new(file.as_file())) => totals?,
        failure = go_on_keeping_objects(&db) => return Err(failure.into_cause()),
    };
    file.as_file().sync_all()?;
    format::verify(file.path())?;
    file.persist_noclobber(path)?;
    File::open(directory)?.sync_all()?;

    let recording = async {
        let (tx, details) = (db.begin().await?, serde_json::json!({"rows": totals.rows, "objects": totals.objects}));
        audit::record_for_site(&tx, "site.backup", details).await?;
        tx.commit().await
    };
    recording.await.map_err(Error::into_cause)?;
    Ok(totals)
}

async fn keep_objects(db: &Db) -> crate::Result<()> {
    let (tx, until) = (db.begin().await?, Expr::value(now() + KEEP_OBJECTS_FOR));
    installation::Entity::update_many().col_expr(installation::Column::KeepObjectsUntil, until).exec(tx.db()).await?;
    tx.commit().await
}

async fn go_on_keeping_objects(db: &Db) -> Error {
    loop {
        tokio::time::sleep(KEEP_OBJECTS_FOR / 5).await;
        if let Err(failure) = keep_objects(db).await {
            return failure;
        }
    }
}

async fn write(db: &Db, store: &Blobs, file: impl Write) -> anyhow::Result<Totals> {
    // A transaction of SQLite's sees one snapshot without being asked.
    let isolation =
        (db.reader().get_database_backend() == DbBackend::Postgres).then_some(IsolationLevel::RepeatableRead);
    let snapshot = db.reader().begin_with_config(isolation, None).await?;
    allow_pauses(&snapshot).await?;
    let probe = installation::Entity::find().one(&snapshot).await?.context("the database is empty")?.sealed_probe;
    let manifest = Manifest {
        format: format::FORMAT,
        taken_at: now(),
        migrations: migration_names(),
        sealed_probe: hex::encode(probe),
    };
    let mut dump = Dump { snapshot: &snapshot, writer: Writer::begin(file, &manifest)?, totals: Totals::default() };
    tables::visit_all(&mut dump).await?;

    let kept = blobs::Entity::find().filter(blobs::Column::Released.eq(false)).order_by_asc(blobs::Column::ObjectId);
    let (mut rows, mut previous) = (kept.stream(&snapshot).await?, None);
    while let Some(row) = rows.try_next().await? {
        if previous.replace(row.object_id) != Some(row.object_id) {
            let whose = format!("Cannot back up the {} of {}", row.role, row.owner);
            dump.object(store, &row.into()).await.map_err(Error::into_cause).context(whose)?;
        }
    }
    dump.writer.finish()?;
    Ok(dump.totals)
}

struct Dump<'a, W: Write> {
    snapshot: &'a DatabaseTransaction,
    writer: Writer<W>,
    totals: Totals,
}

impl<W: Write> Dump<'_, W> {
    /// Decrypts the object first, so that a damaged one is found now and not on the day of the restore.
    async fn object(&mut self, store: &Blobs, blob: &Blob) -> crate::Result<()> {
        let hashing =
            store.download(blob).await?.bytes.try_fold(Sha256::new(), async |hash, piece| Ok(hash.chain_update(piece)));
        if hex::encode(hashing.await?.finalize()) != blob.sha256 {
            return Err(anyhow::anyhow!("its content does not match its checksum").into());
        }
        let stored = store.export(blob.object).await?;
        let (name, content) = (format!("objects/{}", blob.object), SyncIoBridge::new(StreamReader::new(stored.bytes)));
        tokio::task::block_in_place(|| self.writer.add(&name, stored.size, content))?;
        self.totals.objects += 1;
        Ok(())
    }
}

impl<W: Write> Visitor for Dump<'_, W> {
    async fn visit<E: EntityTrait<Model: Send + Sync>>(&mut self) -> anyhow::Result<()> {
        let (name, mut lines) = (format!("rows/{}", E::default().table_name()), Vec::new());
        let mut rows = std::pin::pin!(E::find().stream(self.snapshot).await?);
        while let Some(row) = rows.try_next().await? {
            let mut record = Record::new();
            for column in E::Column::iter() {
                record.extend(Cell::of(row.get(column))?.map(|cell| (column.as_str().to_owned(), cell)));
            }
            serde_json::to_writer(&mut lines, &record)?;
            lines.push(b'\n');
            self.totals.rows += 1;
            if lines.len() >= BYTES_AN_ENTRY {
                self.writer.add_bytes(&name, &std::mem::take(&mut lines))?;
            }
        }
        Ok(self.writer.add_bytes(&name, &lines)?)
    }
}
