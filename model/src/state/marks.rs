//! Turns the paths that a state lists as sensitive into a tree of marks, as a plan has them.

use serde_json::Value;

use crate::bulk::secrets::looks_secret;

/// `terraform_data` copies `input` to `output` without its marks, and a short secret cannot be masked by value.
pub fn restore_lost(kind: &str, marks: &mut Value) {
    if let ("terraform_data", Some(marks)) = (kind, marks.as_object_mut())
        && let Some(of_input) = marks.get("input").cloned()
    {
        merge(marks.entry("output").or_insert(Value::Null), of_input);
    }
}

fn merge(marks: &mut Value, more: Value) {
    match more {
        _ if *marks == true => {}
        Value::Bool(true) => *marks = more,
        Value::Object(fields) => fields.into_iter().for_each(|(key, more)| merge(field(marks, &key), more)),
        Value::Array(items) => items.into_iter().enumerate().for_each(|(at, more)| merge(item(marks, at), more)),
        _ => {}
    }
}

/// Where a path cannot be followed, as into a set, all that it has reached is marked.
pub(super) fn mark(mut marks: &mut Value, mut value: &Value, path: &[Value]) {
    for step in path {
        let key = step["value"].get("value").unwrap_or(&step["value"]);
        (marks, value) = match (value, key.as_str(), key.as_u64().map(|at| at as usize)) {
            _ if *marks == true => return,
            (Value::Object(_), Some(key), _) => (field(marks, key), &value[key]),
            (Value::Array(items), _, Some(at)) if at < items.len() => (item(marks, at), &items[at]),
            _ => break,
        };
    }
    *marks = true.into();
}

/// Older engines do not record what a provider's schema calls sensitive, so names and values are read too.
pub(super) fn guess(marks: &mut Value, value: &Value) {
    fn suspects(key: &str, value: &Value) -> Value {
        let marks: Value = match value {
            // A bare `key` is how maps and buckets name theirs.
            Value::String(text) => return looks_secret(if key == "key" { "" } else { key }, text).into(),
            Value::Array(items) => items.iter().map(|item| suspects(key, item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, field)| (key, suspects(key, field))).collect(),
            _ => Value::Null,
        };
        let inner =
            marks.as_array().into_iter().flatten().chain(marks.as_object().into_iter().flat_map(|o| o.values()));
        if inner.into_iter().all(|inner| inner.is_null() || inner == false) { Value::Null } else { marks }
    }
    merge(marks, suspects("", value));
}

/// A dynamically typed attribute is stored as `{"value": ..., "type": ...}`.
pub(super) fn drop_types(value: &mut Value) {
    let is_type = |kind: &Value| match kind.as_str() {
        Some(name) => ["string", "number", "bool"].contains(&name),
        None => kind[0].as_str().is_some_and(|name| ["list", "map", "object", "set", "tuple"].contains(&name)),
    };
    match value {
        Value::Object(fields)
            if fields.len() == 2 && fields.contains_key("value") && fields.get("type").is_some_and(is_type) =>
        {
            *value = value["value"].take();
        }
        Value::Object(fields) => fields.values_mut().for_each(drop_types),
        Value::Array(items) => items.iter_mut().for_each(drop_types),
        _ => {}
    }
}

fn field<'a>(marks: &'a mut Value, key: &str) -> &'a mut Value {
    if !marks.is_object() {
        *marks = Value::Null;
    }
    &mut marks[key]
}

fn item(marks: &mut Value, at: usize) -> &mut Value {
    let mut items = marks.as_array_mut().map(std::mem::take).unwrap_or_default();
    items.resize(items.len().max(at + 1), Value::Null);
    *marks = items.into();
    &mut marks[at]
}
