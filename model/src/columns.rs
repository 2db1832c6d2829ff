//! Lets a type that is `Display + FromStr` be a text column.

#[cfg(not(feature = "columns"))]
#[macro_export]
macro_rules! text_column {
    ($($ignored:tt)*) => {};
}

#[cfg(feature = "columns")]
#[macro_export]
macro_rules! text_column {
    ($type:ty $(where $kind:ident: $bound:path)?) => {
        const _: () = {
            use sea_orm::sea_query::{ArrayType, ColumnType, Nullable, Value, ValueType, ValueTypeErr};
            use sea_orm::{ColIdx, DbErr, QueryResult, TryFromU64, TryGetError, TryGetable};

            impl$(<$kind: $bound>)? From<$type> for Value {
                fn from(value: $type) -> Self {
                    value.to_string().into()
                }
            }

            impl$(<$kind: $bound>)? Nullable for $type {
                fn null() -> Value {
                    Value::String(None)
                }
            }

            impl$(<$kind: $bound>)? TryGetable for $type {
                fn try_get_by<I: ColIdx>(row: &QueryResult, index: I) -> Result<Self, TryGetError> {
                    let text = String::try_get_by(row, index)?;
                    text.parse().map_err(|_| DbErr::Type(format!("{text:?} is not a {}", stringify!($type))).into())
                }
            }

            impl$(<$kind: $bound>)? ValueType for $type {
                fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
                    <String as ValueType>::try_from(value)?.parse().map_err(|_| ValueTypeErr)
                }

                fn type_name() -> String {
                    stringify!($type).to_owned()
                }

                fn array_type() -> ArrayType {
                    ArrayType::String
                }

                fn column_type() -> ColumnType {
                    ColumnType::Text
                }
            }

            impl$(<$kind: $bound>)? TryFromU64 for $type {
                fn try_from_u64(_: u64) -> Result<Self, DbErr> {
                    Err(DbErr::ConvertFromU64(stringify!($type)))
                }
            }
        };
    };
}

/// Declares an enum whose variants have one spelling in JSON, in the database and on screen.
#[macro_export]
macro_rules! text_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($variants:tt)* }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $(#[$meta])*
        pub enum $name { $($variants)* }

        $crate::text_column!($name);
    };
}
