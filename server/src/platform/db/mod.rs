//! The database. Reads use a pool; every write goes through a [`Tx`].

mod conditions;
mod lookups;
mod tx;

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, bail};
use chrono::{DateTime, SubsecRound, Utc};
use sea_orm::sqlx::ConnectOptions as _;
use sea_orm::sqlx::postgres::PgConnectOptions;
use sea_orm::sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use sea_orm::*;
use terrace_migrations::{Migrator, MigratorTrait};
use terrace_model::secret::Secret;

pub use self::conditions::*;
pub use self::lookups::*;
pub use self::tx::*;
use super::bus::Bus;
use crate::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(10);

/// What PostgreSQL calls this process's connections.
static OWN_NAME: LazyLock<String> = LazyLock::new(|| format!("terrace {:08x}", rand::random::<u32>()));

/// Completes an entity. Queries name their joins themselves.
#[macro_export]
#[doc(hidden)]
macro_rules! plain_entity {
    () => {
        #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
        pub enum Relation {}

        impl ActiveModelBehavior for ActiveModel {}
    };
}

#[derive(Clone)]
pub struct Db {
    readers: DatabaseConnection,
    writer: DatabaseConnection,
    pub bus: Bus,
}

/// The time, at the precision that both databases keep.
pub fn now() -> DateTime<Utc> {
    Utc::now().trunc_subsecs(6)
}

impl Db {
    pub async fn sqlite(path: PathBuf) -> anyhow::Result<Self> {
        // SQLite gives its journals the mode of this file.
        OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        let connect = async |connections, read_only| {
            let (mut options, path) = (ConnectOptions::new("sqlite:terrace.db"), path.clone());
            options.max_connections(connections).sqlx_logging(false).test_before_acquire(false);
            options.map_sqlx_sqlite_opts(move |sqlite| {
                let durable = sqlite.journal_mode(SqliteJournalMode::Wal).synchronous(SqliteSynchronous::Full);
                durable.filename(&path).busy_timeout(Duration::from_secs(30)).read_only(read_only)
            });
            Database::connect(options).await.context("Cannot open the SQLite database")
        };
        let writer = connect(1, false).await?;
        Ok(Self { readers: connect(4, true).await?, writer, bus: Bus::default() })
    }

    pub async fn postgres(url: &Secret, connections: u32) -> anyhow::Result<Self> {
        // The driver's own complaint about a URL would repeat its password.
        let url = url.expose().trim();
        let is_postgres = url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "postgres" | "postgresql"));
        let Some(server) = url.parse::<PgConnectOptions>().ok().filter(|_| is_postgres) else {
            bail!("--database-url must look like postgres://user:password@host/database.");
        };
        // A pool would try again until its time is up, and then say only that.
        let trying = async {
            anyhow::Ok(tokio::time::timeout(PATIENCE, server.connect()).await.context("it does not answer")??)
        };
        let refusal = "Cannot connect to the PostgreSQL that --database-url names";
        sqlx::Connection::close(trying.await.map_err(|cause| anyhow::anyhow!("{refusal}: {cause}"))?).await?;
        let mut options = ConnectOptions::new(url);
        options.max_connections(connections).sqlx_logging(false).acquire_timeout(PATIENCE);
        options.test_before_acquire_if_idle_for(Duration::from_secs(1));
        options.map_sqlx_postgres_opts(|server| server.application_name(&OWN_NAME).statement_cache_capacity(400));
        // Otherwise a server that froze or lost its network in a transaction would keep the others off its rows for hours.
        options.map_sqlx_postgres_pool_opts(|pool| {
            pool.after_connect(|connection, _| {
                let limiting = sqlx::Executor::execute(connection, "SET idle_in_transaction_session_timeout = '15s'");
                Box::pin(async { limiting.await.map(drop) })
            })
        });
        let pool = Database::connect(options).await.context(refusal)?;
        Ok(Self { readers: pool.clone(), writer: pool, bus: Bus::default() })
    }

    /// Whether another Terrace is connected. With SQLite, the lock on the data directory tells.
    pub async fn has_other_users(&self) -> anyhow::Result<bool> {
        let sql = "SELECT 1 FROM pg_stat_activity \
            WHERE datname = current_database() AND application_name LIKE 'terrace %' AND application_name <> $1";
        let others = Statement::from_sql_and_values(DbBackend::Postgres, sql, [OWN_NAME.as_str().into()]);
        Ok(self.readers.get_database_backend() == DbBackend::Postgres
            && self.readers.query_one_raw(others).await?.is_some())
    }

    pub fn reader(&self) -> &DatabaseConnection {
        &self.readers
    }

    pub async fn begin(&self) -> Result<Tx> {
        let writer = self.writer.clone();
        let options = TransactionOptions {
            sqlite_transaction_mode: Some(SqliteTransactionMode::Immediate),
            ..Default::default()
        };
        // In a task, because a request that is dropped halfway through BEGIN would leave its connection in it.
        let inner = tokio::spawn(async move { writer.begin_with_options(options).await }).await??;
        Ok(Tx::new(inner, self.bus.clone()))
    }

    pub async fn migrate(&self) -> anyhow::Result<()> {
        let tx = self.begin().await.map_err(Error::into_cause)?;
        if tx.is_postgres() {
            // Servers that start together take turns. The number is "terrace" in ASCII.
            tx.db().execute_unprepared("SELECT pg_advisory_xact_lock(32762622171505509)").await?;
        }
        let (known, applied) = (migration_names(), Migrator::get_migration_models(tx.db()).await?);
        if let Some(unknown) = applied.iter().find(|migration| !known.contains(&migration.version)) {
            bail!("A newer Terrace wrote this database (it has migration {}). Upgrade Terrace.", unknown.version);
        }
        Migrator::up(tx.db(), None).await.context("Cannot migrate the database")?;
        tx.commit().await.map_err(Error::into_cause)
    }
}

/// For maintenance, which reads and writes files in the middle of its transaction.
pub async fn allow_pauses(tx: &DatabaseTransaction) -> Result<(), DbErr> {
    if ConnectionTrait::get_database_backend(tx) == DatabaseBackend::Postgres {
        tx.execute_unprepared("SET LOCAL idle_in_transaction_session_timeout = 0").await?;
    }
    Ok(())
}

pub fn migration_names() -> Vec<String> {
    Migrator::migrations().iter().map(|migration| migration.name().to_owned()).collect()
}
