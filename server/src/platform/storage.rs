//! Opens the database, the key and the blobs, and checks that they belong together.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, bail};
use sea_orm::EntityTrait;
use terrace_model::secret::Secret;

use super::blobs::Blobs;
use super::db::Db;
use super::keys::Keys;

mod installation {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "installation")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        /// Opens only with the key that everything else is sealed with.
        pub sealed_probe: Vec<u8>,
    }

    crate::plain_entity!();
}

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

    pub(crate) async fn open(&self) -> anyhow::Result<(Db, Keys, Blobs)> {
        let db = self.open_database().await?;
        let keys = self.open_keys(&db).await?;
        let blobs = Blobs::open(&self.blob_dir(), keys.clone())?;
        Ok((db, keys, blobs))
    }

    pub(crate) async fn open_database(&self) -> anyhow::Result<Db> {
        if self.database_url.is_some() && self.key_file.is_none() {
            bail!("PostgreSQL needs --secret-key-file. Make a key with `openssl rand -hex 32`, and keep it safe.");
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(self.blob_dir())
            .with_context(|| format!("Cannot create the data directory {}", self.data_dir.display()))?;
        match &self.database_url {
            Some(url) => Db::postgres(url).await,
            None => Db::sqlite(self.data_dir.join("terrace.db")).await,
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
        let first = installation::Model { id: 1, sealed_probe: keys.seal(b"terrace")? };
        let insert = installation::Entity::insert(installation::ActiveModel::from(first)).on_conflict_do_nothing();
        if probe().await?.is_none() {
            let tx = db.begin().await?;
            insert.exec_without_returning(tx.db()).await?;
            tx.commit().await?;
        }
        if probe().await?.is_none_or(|probe| keys.open(&probe.sealed_probe).is_err()) {
            bail!("{} is not the key that this database was encrypted with.", path.display());
        }
        Ok(keys)
    }
}
