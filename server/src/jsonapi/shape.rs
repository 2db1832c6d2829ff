//! A resource's attributes, declared once for both the response and the OpenAPI document.

use schemars::JsonSchema;
use serde::Serialize;

pub trait Shape: Serialize + JsonSchema {
    /// Its JSON:API type.
    const TYPE: &str;
}

/// Declares a struct with the value of each field, and `of` to build it. With a type, it is a [`Shape`].
macro_rules! shape {
    ($($visibility:vis $name:ident $(is $kind:literal)? from ($($argument:ident: $input:ty),*) {
        $($(#[$meta:meta])* $field:ident: $type:ty = $value:expr,)*
    })*) => {$(
        #[derive(Clone, serde::Serialize, schemars::JsonSchema)]
        #[serde(rename_all = "kebab-case")]
        $visibility struct $name {
            $($(#[$meta])* $field: $type,)*
        }

        impl $name {
            $visibility fn of($($argument: $input),*) -> Self {
                Self { $($field: $value.to_owned(),)* }
            }
        }

        $(impl $crate::jsonapi::Shape for $name {
            const TYPE: &str = $kind;
        })?
    )*};
}

pub(crate) use shape;
