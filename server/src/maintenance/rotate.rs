//! Seals every value again with a new key. Blobs stay as they are: only their data keys are sealed with the main one.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::Context;
use futures_util::TryStreamExt;
use sea_orm::{ActiveModelTrait, EntityTrait, IdenStatic, IntoActiveModel, Iterable, ModelTrait, Value};

use super::tables::{self, Visitor};
use crate::platform::db::{Db, Row, Tx, allow_pauses, now};
use crate::platform::keys::Keys;
use crate::platform::{Storage, installation};
use crate::{Error, audit};

/// Returns where the old key now is. Backups that were taken with it still need it.
pub async fn rotate_key(storage: &Storage) -> anyhow::Result<PathBuf> {
    storage.require_existing().await?;
    let _alone = storage.take_alone()?;
    let (path, next_path) = (storage.key_path(), storage.next_key_path());
    if !is_resealed(storage).await? {
        let (db, old, _) = storage.open().await?;
        if db.has_other_users().await? {
            anyhow::bail!("The database is in use by a running Terrace. Stop every server first.");
        }
        if !next_path.exists() {
            Keys::create(&next_path).with_context(|| format!("Cannot write the new key {}", next_path.display()))?;
        }
        let tx = db.begin().await.map_err(Error::into_cause)?;
        allow_pauses(tx.db()).await?;
        tables::visit_all(&mut Reseal { db: &db, tx: &tx, old, new: Keys::read(&next_path)? }).await?;
        let recording = audit::record_for_site(&tx, "site.rotate_key", serde_json::json!({}));
        recording.await.map_err(Error::into_cause)?;
        tx.commit().await.map_err(Error::into_cause)?;
    }
    let retired = path.with_added_extension(format!("until-{}", now().format("%Y%m%dT%H%M%S%.3fZ")));
    fs::hard_link(&path, &retired).and_then(|()| fs::rename(&next_path, &path))?;
    File::open(std::path::absolute(&path)?.with_file_name(""))?.sync_all()?;
    Ok(retired)
}

/// Whether an earlier try committed, and was cut short before it moved the key into place.
async fn is_resealed(storage: &Storage) -> anyhow::Result<bool> {
    let Ok(next) = Keys::read(&storage.next_key_path()) else { return Ok(false) };
    let probe = installation::Entity::find().one(storage.connect().await?.reader()).await?;
    Ok(probe.is_some_and(|probe| next.open(&probe.sealed_probe).is_ok()))
}

struct Reseal<'a> {
    db: &'a Db,
    tx: &'a Tx,
    old: Keys,
    new: Keys,
}

impl Visitor for Reseal<'_> {
    async fn visit<E: EntityTrait<Model: Row + Send + Sync>>(&mut self) -> anyhow::Result<()> {
        let sealed: Vec<_> = E::Column::iter().filter(|column| column.as_str().starts_with("sealed_")).collect();
        if sealed.is_empty() {
            return Ok(());
        }
        let mut rows = std::pin::pin!(E::find().stream(self.db.reader()).await?);
        while let Some(row) = rows.try_next().await? {
            let mut changed = row.clone().into_active_model();
            for &column in &sealed {
                if let Value::Bytes(Some(bytes)) = row.get(column) {
                    changed.set(column, self.new.seal(&self.old.open(&bytes)?)?.into());
                }
            }
            if changed.is_changed() {
                E::update(changed).exec_without_returning(self.tx.db()).await?;
            }
        }
        Ok(())
    }
}
