//! Finding rows that must be there.

use sea_orm::sea_query::{Expr, ExprTrait};
use sea_orm::*;
use terrace_model::id::{Id, Kind};

use super::Tx;
use crate::{Error, Result};

/// In one request. A statement can have only so many parameters.
const MOST_IDS: usize = 5000;

pub trait Require<E: EntityTrait> {
    /// The one row, or `NotFound`.
    fn require(self, db: &impl ConnectionTrait) -> impl Future<Output = Result<E::Model>>;
}

/// Each row with the one whose `key` is in its `column`.
pub fn with_parent<E: EntityTrait, P: EntityTrait>(
    rows: Select<E>,
    column: E::Column,
    (parent, key): (P, P::Column),
) -> SelectTwo<E, P> {
    let link = Expr::col(column.as_column_ref()).equals(key.as_column_ref());
    let mut both = rows.select_also(parent);
    QueryTrait::query(&mut both).inner_join(parent, link);
    both
}

impl<E: EntityTrait> Require<E> for Select<E> {
    async fn require(self, db: &impl ConnectionTrait) -> Result<E::Model> {
        self.one(db).await?.ok_or(Error::NotFound)
    }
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
    let found = std::collections::HashSet::<Id<K>>::from_iter(named.into_tuple::<Id<K>>().all(tx.db()).await?);
    ids.iter().find(|id| !found.contains(id)).map_or(Ok(()), |id| Err(Error::unknown(field, id)))
}
