//! Opens the database, the key and the blobs, and checks that they belong together.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, bail};
use sea_orm::EntityTrait;
use terrace_model::secret::Secret;

use super::blobs::Blobs;
use super::db::Db;
use super::installation;
use super::keys::Keys;

pub struct Storage {
    pub data_dir: PathBuf,
    pub database_url: Option<Secret>,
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
    pub fn require_existing(&self) -> anyhow::Result<()> {
        if !self.blob_dir().exists() || self.database_url.is_none() && !self.sqlite_path().exists() {
            bail!("There is no Terrace in {}. Check --data-dir and --database-url.", self.data_dir.display());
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
        let created = DirBuilder::new().recursive(true).mode(0o700).create(self.blob_dir());
        let file = created.and_then(|()| File::open(&self.data_dir));
        let file = file.with_context(|| format!("Cannot open the data directory {directory}"))?;
        match how(&file) {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!("The data directory {directory} {refusal}."),
            Err(TryLockError::Error(cause)) => Err(cause).context(format!("Cannot lock {directory}")),
        }
    }

    pub(crate) async fn open(&self) -> anyhow::Result<(Db, Keys, Blobs)> {
        let db = self.connect().await?;
        db.migrate().await?;
        let keys = self.open_keys(&db).await?;
        let blobs = Blobs::open(&self.blob_dir(), keys.clone())?;
        Ok((db, keys, blobs))
    }

    pub(crate) async fn connect(&self) -> anyhow::Result<Db> {
        match &self.database_url {
            Some(url) => Db::postgres(url).await,
            None => Db::sqlite(self.sqlite_path()).await,
        }
    }

    async fn open_keys(&self, db: &Db) -> anyhow::Result<Keys> {
        let path = self.key_path();
        let probe = async || installation::Entity::find().one(db.reader()).await;
        if !fs::exists(&path)? {
            if probe().await?.is_some() {
                bail!("The key {} is missing. This database was encrypted with it; put it back.", path.display());
            }
            Keys::create(&path).with_context(|| format!("Cannot write the key {}", path.display()))?;
        }
        let keys = Keys::read(&path).with_context(|| format!("Cannot read the key {}", path.display()))?;
        let first = installation::Model { id: 1, sealed_probe: keys.seal(b"terrace")?, keep_objects_until: None };
        let insert = installation::Entity::insert(installation::ActiveModel::from(first)).on_conflict_do_nothing();
        if probe().await?.is_none() {
            let tx = db.begin().await?;
            insert.exec_without_returning(tx.db()).await?;
            tx.commit().await?;
        }
        if probe().await?.is_none_or(|probe| keys.open(&probe.sealed_probe).is_err()) {
            if self.next_key_path().exists() {
                bail!("A key rotation was cut short. Run `terrace admin rotate-key` again to finish it.");
            }
            bail!("{} is not the key that this database was encrypted with.", path.display());
        }
        Ok(keys)
    }
}
