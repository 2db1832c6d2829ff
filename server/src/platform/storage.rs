//! Opens the database, the key and the blobs, and checks that they belong together.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, bail};
use sea_orm::EntityTrait;
use terrace_model::id::ObjectId;
use terrace_model::secret::Secret;

use super::blobs::{Blobs, Store};
use super::db::Db;
use super::installation;
use super::keys::Keys;
use crate::Error;

pub struct Storage {
    pub data_dir: PathBuf,
    pub database_url: Option<Secret>,
    pub database_connections: u32,
    pub bucket_url: Option<Secret>,
    pub key_file: Option<PathBuf>,
}

impl Storage {
    pub fn key_path(&self) -> PathBuf {
        self.key_file.clone().unwrap_or_else(|| self.data_dir.join("secret.key"))
    }

    pub(crate) fn blob_dir(&self) -> PathBuf {
        self.data_dir.join("blobs")
    }

    /// Where `rotate-key` keeps the new key until the database has been sealed with it.
    pub(crate) fn next_key_path(&self) -> PathBuf {
        self.key_path().with_added_extension("new")
    }

    pub(crate) fn sqlite_path(&self) -> PathBuf {
        self.data_dir.join("terrace.db")
    }

    /// For commands that would do harm if a mistyped path gave them a new, empty installation.
    pub async fn require_existing(&self) -> anyhow::Result<()> {
        let has_blobs = self.bucket_url.is_some() || self.blob_dir().exists();
        let exists = has_blobs
            && match self.database_url {
                Some(_) => installation::Entity::find().one(self.connect().await?.reader()).await.is_ok(),
                None => self.sqlite_path().exists(),
            };
        if !exists {
            bail!(
                "There is no Terrace in {}. Check --data-dir, --database-url and --storage-url.",
                self.data_dir.display()
            );
        }
        Ok(())
    }

    /// Marks the data directory as in use for as long as the file is open.
    pub(crate) fn share(&self) -> anyhow::Result<File> {
        self.lock(File::try_lock_shared, "is being restored or re-keyed. Try again when that has finished")
    }

    pub(crate) fn take_alone(&self) -> anyhow::Result<File> {
        self.lock(File::try_lock, "is in use by a running Terrace. Stop it first")
    }

    fn lock(&self, how: fn(&File) -> Result<(), TryLockError>, refusal: &str) -> anyhow::Result<File> {
        let directory = self.data_dir.display();
        if self.database_url.is_some() && self.key_file.is_none() {
            bail!("PostgreSQL needs --secret-key-file. Make a key with `openssl rand -hex 32`, and keep it safe.");
        }
        let deepest = if self.bucket_url.is_some() { self.data_dir.clone() } else { self.blob_dir() };
        let created = DirBuilder::new().recursive(true).mode(0o700).create(deepest);
        let file = created.and_then(|()| File::open(&self.data_dir));
        let file = file.with_context(|| format!("Cannot open the data directory {directory}"))?;
        match how(&file) {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!("The data directory {directory} {refusal}."),
            Err(TryLockError::Error(cause)) => Err(cause).context(format!("Cannot lock {directory}")),
        }
    }

    pub(crate) async fn open(&self) -> anyhow::Result<(Db, Keys, Blobs)> {
        let (store, db) = (self.store()?, self.connect().await?);
        db.migrate().await?;
        let known = installation::Entity::find().one(db.reader()).await?;
        let keys = self.read_keys(known.is_some())?;
        let blobs = self.writable(store, &keys).await?;
        let installation = match known {
            Some(known) => known,
            None => found(&db, &keys, &blobs).await.map_err(Error::into_cause)?,
        };
        if keys.open(&installation.sealed_probe).is_err() {
            if self.next_key_path().exists() {
                bail!("A key rotation was cut short. Run `terrace admin rotate-key` again to finish it.");
            }
            bail!("{} is not the key that this database was encrypted with.", self.key_path().display());
        }
        if !blobs.has(installation.marker_id).await.map_err(Error::into_cause)? {
            let place = match self.bucket_url {
                Some(_) => "The bucket and prefix of --storage-url".to_owned(),
                None => format!("{} (--data-dir)", self.blob_dir().display()),
            };
            bail!(
                "{place}: this is not where the database's blobs are. \
                 All servers of one database need the same --storage-url, or else the same directory."
            );
        }
        Ok((db, keys, blobs.recognised_by(installation.marker_id)))
    }

    pub(crate) async fn connect(&self) -> anyhow::Result<Db> {
        match &self.database_url {
            Some(url) => Db::postgres(url, self.database_connections).await,
            None => Db::sqlite(self.sqlite_path()).await,
        }
    }

    pub(super) fn store(&self) -> anyhow::Result<Store> {
        self.bucket_url.as_ref().map_or_else(|| Store::directory(&self.blob_dir()), Store::bucket)
    }

    /// A bucket that takes no writes would otherwise show only when the first state is saved.
    pub(super) async fn writable(&self, store: Store, keys: &Keys) -> anyhow::Result<Blobs> {
        let (blobs, trial) = (Blobs::new(store, keys.clone()), ObjectId::generate());
        if self.bucket_url.is_some() {
            let trying = async {
                blobs.mark(trial).await?;
                blobs.has(trial).await?;
                blobs.delete(trial).await
            };
            let refusal = "Cannot write, read and delete in the bucket that --storage-url names";
            trying.await.map_err(Error::into_cause).context(refusal)?;
        }
        Ok(blobs)
    }

    fn read_keys(&self, is_in_use: bool) -> anyhow::Result<Keys> {
        let path = self.key_path();
        if !fs::exists(&path)? {
            if is_in_use {
                bail!("The key {} is missing. This database was encrypted with it; put it back.", path.display());
            }
            // Another server that shares the file may have been quicker.
            let created = Keys::create(&path).or_else(|cause| if path.exists() { Ok(()) } else { Err(cause) });
            created.with_context(|| format!("Cannot write the key {}", path.display()))?;
        }
        Keys::read(&path).with_context(|| format!("Cannot read the key {}", path.display()))
    }
}

/// Ties a new database to its key and its blob store. Of servers that start together, the first one's row stands.
async fn found(db: &Db, keys: &Keys, blobs: &Blobs) -> crate::Result<installation::Model> {
    let (sealed_probe, marker_id) = (keys.seal(b"terrace")?, ObjectId::generate());
    blobs.mark(marker_id).await?;
    let tx = db.begin().await?;
    let is_first =
        tx.insert_if_new(&installation::Model { id: 1, sealed_probe, marker_id, keep_objects_until: None }).await?;
    tx.commit().await?;
    if !is_first {
        blobs.delete(marker_id).await?;
    }
    installation::Entity::find().one(db.reader()).await?.ok_or(Error::NotFound)
}
