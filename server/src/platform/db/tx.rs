//! Transactions, and the ways to write rows in one.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use sea_orm::sea_query::{CommonTableExpression, InsertStatement, LockType, OnConflict, WithClause};
use sea_orm::*;

use crate::platform::bus::{Bus, Topic};
use crate::{Error, Result};

/// A transaction. Take row locks in this order: organization, project, workspace, pool, repository, job, pull request, errand.
pub struct Tx {
    inner: DatabaseTransaction,
    bus: Bus,
    topics: Mutex<HashSet<Topic>>,
    sequels: Mutex<Vec<Box<dyn FnOnce() + Send>>>,
}

impl Tx {
    pub(super) fn new(inner: DatabaseTransaction, bus: Bus) -> Self {
        Self { inner, bus, topics: Mutex::default(), sequels: Mutex::default() }
    }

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
