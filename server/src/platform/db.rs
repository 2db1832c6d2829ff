//! The database. Reads use a pool; every write goes through a [`Tx`].

use std::collections::HashSet;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail};
use chrono::{DateTime, SubsecRound, Utc};
use sea_orm::sea_query::{
    CommonTableExpression, Expr, ExprTrait, Func, InsertStatement, LikeExpr, LockType, OnConflict, WithClause,
};
use sea_orm::sqlx::ConnectOptions as _;
use sea_orm::sqlx::postgres::PgConnectOptions;
use sea_orm::sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use sea_orm::*;
use terrace_migrations::{Migrator, MigratorTrait};
use terrace_model::id::{Id, Kind};
use terrace_model::secret::Secret;

use super::bus::{Bus, Topic};
use crate::{Error, Result};

/// In one request. A statement can have only so many parameters.
const MOST_IDS: usize = 5000;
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
        Ok(Tx { inner, bus: self.bus.clone(), topics: Mutex::default(), sequels: Mutex::default() })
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

/// A transaction. Take row locks in this order: organization, project, workspace, pool, repository, job, pull request, errand.
pub struct Tx {
    inner: DatabaseTransaction,
    bus: Bus,
    topics: Mutex<HashSet<Topic>>,
    sequels: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Tx {
    pub fn db(&self) -> &DatabaseTransaction {
        &self.inner
    }

    pub fn is_postgres(&self) -> bool {
        ConnectionTrait::get_database_backend(&self.inner) == DatabaseBackend::Postgres
    }

    /// Wakes the topic's subscribers once the transaction has committed.
    pub fn notify(&self, topic: Topic) {
        self.topics.lock().unwrap_or_else(PoisonError::into_inner).insert(topic);
    }

    /// For a log line or a metric, which must not tell of a change that is then rolled back.
    pub fn afterwards(&self, sequel: impl FnOnce() + Send + 'static) {
        self.sequels.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(sequel));
    }

    pub async fn commit(self) -> Result<()> {
        let Self { inner, bus, topics, sequels } = self;
        // In a task, so that subscribers hear of the commit even if the request is dropped.
        let commit = async move {
            inner.commit().await?;
            topics
                .into_inner()
                .unwrap_or_else(PoisonError::into_inner)
                .into_iter()
                .for_each(|topic| bus.publish(topic));
            sequels.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter().for_each(|sequel| sequel());
            Ok(())
        };
        tokio::spawn(tracing::Instrument::in_current_span(commit)).await?
    }

    /// Reads the rows and keeps other writers off them until the end of the transaction.
    pub async fn lock_all<E: EntityTrait>(&self, select: Select<E>) -> Result<Vec<E::Model>> {
        Ok(select.lock(LockType::NoKeyUpdate).all(self.db()).await?)
    }

    pub async fn lock<E: EntityTrait>(&self, select: Select<E>) -> Result<E::Model> {
        self.lock_all(select).await?.pop().ok_or(Error::NotFound)
    }

    pub async fn insert<M: Row>(&self, row: &M) -> Result<()> {
        M::Entity::insert(row.clone().into_active_model()).exec_without_returning(self.db()).await?;
        Ok(())
    }

    /// Says whether it was new.
    pub async fn insert_if_new<M: Row>(&self, row: &M) -> Result<bool> {
        let insert = M::Entity::insert(row.clone().into_active_model());
        Ok(insert.on_conflict(OnConflict::new().do_nothing().to_owned()).exec_without_returning(self.db()).await? > 0)
    }

    /// Each takes the place of any row with the same primary key.
    pub async fn put<M: Row>(&self, rows: &[M]) -> Result<()> {
        let keys = <M::Entity as EntityTrait>::PrimaryKey::iter().map(PrimaryKeyToColumn::into_column);
        let replace = OnConflict::columns(keys).update_columns(<M::Entity as EntityTrait>::Column::iter()).to_owned();
        for some in rows.chunks(500) {
            let insert = M::Entity::insert_many(some.iter().map(|row| row.clone().into_active_model()));
            insert.on_conflict(replace.clone()).exec_without_returning(self.db()).await?;
        }
        Ok(())
    }

    /// For a table whose primary key is a serial number, which the database assigns.
    pub async fn append<M: Row>(&self, row: &M) -> Result<()> {
        self.append_all(appending(row), []).await
    }

    /// In one round trip, where the database allows it. The rows must not depend on each other.
    pub async fn append_all(
        &self,
        mut first: InsertStatement,
        more: impl IntoIterator<Item = InsertStatement>,
    ) -> Result<()> {
        let mut beside = None::<WithClause>;
        for (n, insert) in more.into_iter().enumerate() {
            if self.is_postgres() {
                beside
                    .get_or_insert_default()
                    .cte(CommonTableExpression::new().table_name(format!("row{n}")).query(insert).to_owned());
            } else {
                self.db().execute(&insert).await?;
            }
        }
        if let Some(beside) = beside {
            first.with_cte(beside);
        }
        self.db().execute(&first).await?;
        Ok(())
    }

    /// Writes every column, so the row or its workspace must be locked.
    pub async fn save<M: Row>(&self, row: &M) -> Result<()> {
        M::Entity::update(row.clone().into_active_model().reset_all()).exec_without_returning(self.db()).await?;
        Ok(())
    }
}

/// An insert that leaves the serial number to the database.
pub fn appending<M: Row>(row: &M) -> InsertStatement {
    let mut row = row.clone().into_active_model();
    <M::Entity as EntityTrait>::PrimaryKey::iter().for_each(|key| row.not_set(key.into_column()));
    M::Entity::insert(row).into_query()
}

pub trait Row: ModelTrait + IntoActiveModel<<Self::Entity as EntityTrait>::ActiveModel> {}

impl<M: ModelTrait + IntoActiveModel<<M::Entity as EntityTrait>::ActiveModel>> Row for M {}

pub trait Require<E: EntityTrait> {
    /// The one row, or `NotFound`.
    fn require(self, db: &impl ConnectionTrait) -> impl Future<Output = Result<E::Model>>;
}

impl<E: EntityTrait> Require<E> for Select<E> {
    async fn require(self, db: &impl ConnectionTrait) -> Result<E::Model> {
        self.one(db).await?.ok_or(Error::NotFound)
    }
}

/// Matches `None` too, which `=` never does.
pub fn is<V: Into<Value>>(column: impl ColumnTrait, value: Option<V>) -> Expr {
    value.map_or_else(|| ColumnTrait::is_null(&column), |value| ColumnTrait::eq(&column, value))
}

pub fn lower(column: impl ColumnTrait) -> Expr {
    Func::lower(Expr::col(column.as_column_ref())).into()
}

/// Matches a name in any case, using the `lower(name)` indexes.
pub fn named(column: impl ColumnTrait, name: &str) -> Expr {
    lower(column).eq(Func::lower(name))
}

pub fn containing(column: impl ColumnTrait, text: &str) -> Expr {
    like(lower(column), &format!("%{}%", literal(text)))
}

/// Matches a pattern in which `*` stands for anything.
pub fn matching(column: impl ColumnTrait, pattern: &str) -> Expr {
    like(lower(column), &literal(pattern).replace('*', "%"))
}

pub fn starting(text: Expr, start: &str) -> Expr {
    like(text, &format!("{}%", literal(start)))
}

fn literal(text: &str) -> String {
    text.trim().to_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_")
}

fn like(text: Expr, pattern: &str) -> Expr {
    text.like(LikeExpr::new(pattern).escape('!'))
}

/// Refuses the first id that `select` does not find.
pub async fn require_all<E: EntityTrait, K: Kind>(
    tx: &Tx,
    field: &'static str,
    select: Select<E>,
    column: E::Column,
    ids: &[Id<K>],
) -> Result<()> {
    if ids.len() > MOST_IDS {
        return Err(Error::invalid("", format!("`{field}` is over the limit of {MOST_IDS} members.")));
    }
    let named = select.filter(ColumnTrait::is_in(&column, ids.iter().copied())).select_only().column(column);
    let found: Vec<Id<K>> = named.into_tuple().all(tx.db()).await?;
    ids.iter().find(|id| !found.contains(id)).map_or(Ok(()), |id| Err(Error::unknown(field, id)))
}
