//! A value beside the two trees that mirror it. In those, `true` covers everything below.

use serde_json::Value;
use serde_json::value::Index;

use super::Shown;
use crate::mask::{self, MASK, Masker};

#[derive(Clone, Copy)]
pub struct Marked<'a> {
    pub value: &'a Value,
    pub sensitive: &'a Value,
    pub unknown: &'a Value,
}

impl<'a> Marked<'a> {
    pub const ABSENT: Self = Self::plain(&Value::Null);

    pub const fn new(value: &'a Value, sensitive: &'a Value) -> Self {
        Self { value, sensitive, unknown: &Value::Null }
    }

    pub const fn plain(value: &'a Value) -> Self {
        Self::new(value, &Value::Null)
    }

    pub fn collect_secrets(self, found: &mut Vec<String>) {
        match self.sensitive {
            Value::Bool(true) => mask::collect_leaves(self.value, found),
            Value::Array(items) => (0..items.len()).for_each(|at| self.child(at).collect_secrets(found)),
            Value::Object(fields) => fields.keys().for_each(|key| self.child(key).collect_secrets(found)),
            _ => {}
        }
    }

    pub(super) fn child(self, step: impl Index + Copy) -> Self {
        Self { value: &self.value[step], sensitive: &self.sensitive[step], unknown: &self.unknown[step] }
    }

    /// Nothing is shown of what is inside it.
    pub(super) fn is_opaque(self) -> bool {
        self.sensitive == true || self.unknown == true
    }

    pub(super) fn has_unknown(self) -> bool {
        has_mark(self.unknown)
    }

    pub(super) fn show(self, marks: [&Value; 2], masker: &Masker) -> Shown {
        if self.unknown == true {
            return Shown::Unknown;
        } else if self.value.is_null() {
            return Shown::Absent;
        } else if marks.contains(&&Value::Bool(true)) {
            return Shown::Sensitive;
        }
        let mut value = self.value.clone();
        marks.into_iter().for_each(|marks| overwrite(&mut value, marks, MASK));
        masker.json(&mut value);
        overwrite(&mut value, self.unknown, "(known after apply)");
        Shown::Text(match value {
            Value::String(text) if text.contains('\n') => text,
            other if other.to_string().len() <= 80 => other.to_string(),
            other => format!("{other:#}"),
        })
    }
}

fn overwrite(value: &mut Value, marks: &Value, with: &str) {
    match value {
        _ if marks == true => *value = with.into(),
        Value::Array(items) => items.iter_mut().zip(0..).for_each(|(item, at)| overwrite(item, &marks[at], with)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| overwrite(field, &marks[key], with)),
        _ => {}
    }
}

fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(fields) => fields.values().any(has_mark),
        other => other == true,
    }
}
