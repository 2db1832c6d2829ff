//! Conditions that mean the same in both databases.

use sea_orm::sea_query::{BinOper, Expr, ExprTrait, Func, LikeExpr};
use sea_orm::{ColumnTrait, Value};

/// Matches `None` too, which `=` never does.
pub fn is<V: Into<Value>>(column: impl ColumnTrait, value: Option<V>) -> Expr {
    value.map_or_else(|| ColumnTrait::is_null(&column), |value| ColumnTrait::eq(&column, value))
}

/// `=` on text, without the column's index. SQLite has no statistics here, and takes any index for a narrow one.
pub fn is_unindexed(column: impl ColumnTrait, value: impl Into<Value>) -> Expr {
    Expr::col(column.as_column_ref()).binary(BinOper::Custom("||"), Expr::cust("''")).eq(value.into())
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
