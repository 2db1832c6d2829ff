//! Flattens one change to the attributes that differ.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{AttributeChange, Shown};
use crate::mask::Masker;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Change {
    actions: Vec<String>,
    pub before: Value,
    pub after: Value,
    pub before_sensitive: Value,
    pub after_sensitive: Value,
    after_unknown: Value,
    replace_paths: Vec<Vec<Value>>,
    pub importing: Option<Value>,
}

/// One position in all five of a change's mirrored trees.
#[derive(Clone, Copy)]
struct Node<'a> {
    before: &'a Value,
    after: &'a Value,
    before_sensitive: &'a Value,
    after_sensitive: &'a Value,
    unknown: &'a Value,
}

impl Change {
    pub fn does(&self, action: &str) -> bool {
        self.actions.iter().any(|listed| listed == action)
    }

    pub fn attributes(&self, root: &str, masker: &Masker) -> Vec<AttributeChange> {
        let top = Node {
            before: &self.before,
            after: &self.after,
            before_sensitive: &self.before_sensitive,
            after_sensitive: &self.after_sensitive,
            unknown: &self.after_unknown,
        };
        let (mut changes, mut unvisited) = (Vec::new(), vec![(Vec::new(), top)]);
        while let Some((path, node)) = unvisited.pop() {
            let steps = node.steps();
            if steps.is_empty() && node.differs() {
                changes.push(AttributeChange {
                    path: masker.text(&spell(root, &path)).into(),
                    before: show(node.before, node.before_sensitive, &Value::Null, masker),
                    after: show(node.after, node.after_sensitive, node.unknown, masker),
                    forces_replacement: (self.replace_paths.iter())
                        .any(|forcing| path.starts_with(forcing) || forcing.starts_with(&path)),
                });
            }
            for step in steps.into_iter().rev() {
                let child = node.child(&step);
                unvisited.push(([path.as_slice(), &[step]].concat(), child));
            }
        }
        changes
    }
}

impl Node<'_> {
    fn differs(self) -> bool {
        self.before != self.after || self.unknown == true
    }

    /// The keys or indexes below this node; none if it is shown as one value.
    fn steps(self) -> Vec<Value> {
        let trees = [self.before, self.after, self.unknown];
        let all = |is: fn(&Value) -> bool| [self.before, self.after].iter().all(|side| side.is_null() || is(side));
        if [self.before_sensitive, self.after_sensitive, self.unknown].contains(&&Value::Bool(true)) {
            Vec::new()
        } else if all(Value::is_object) && trees.iter().any(|tree| tree.is_object()) {
            let keys: BTreeSet<_> = trees.iter().filter_map(|tree| tree.as_object()).flat_map(|o| o.keys()).collect();
            keys.into_iter().map(|key| key.as_str().into()).collect()
        } else if all(Value::is_array) {
            let length = trees.iter().filter_map(|tree| tree.as_array()).map(Vec::len).max();
            (0..length.unwrap_or(0)).map(Value::from).collect()
        } else {
            Vec::new()
        }
    }

    fn child(self, step: &Value) -> Self {
        let down = |tree| descend(tree, step);
        Self {
            before: down(self.before),
            after: down(self.after),
            before_sensitive: down(self.before_sensitive),
            after_sensitive: down(self.after_sensitive),
            unknown: down(self.unknown),
        }
    }
}

fn descend<'a>(tree: &'a Value, step: &Value) -> &'a Value {
    match step {
        Value::String(key) => &tree[key],
        index => &tree[index.as_u64().unwrap_or_default() as usize],
    }
}

fn show(value: &Value, sensitive: &Value, unknown: &Value, masker: &Masker) -> Shown {
    if unknown == true {
        Shown::Unknown
    } else if value.is_null() {
        Shown::Absent
    } else if has_mark(sensitive) {
        Shown::Sensitive
    } else {
        let mut value = value.clone();
        masker.json(&mut value);
        Shown::Text(match value {
            Value::String(text) if text.contains('\n') => text,
            other => other.to_string(),
        })
    }
}

fn has_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(has_mark),
        Value::Object(fields) => fields.values().any(has_mark),
        other => other == true,
    }
}

fn spell(root: &str, path: &[Value]) -> String {
    path.iter().fold(root.to_owned(), |spelled, step| match step.as_str() {
        Some(key) if spelled.is_empty() => key.to_owned(),
        Some(key) if key.chars().all(|c| c.is_alphanumeric() || c == '_') => format!("{spelled}.{key}"),
        _ => format!("{spelled}[{step}]"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::mask::tests::masker;

    #[test]
    fn only_what_differs_is_listed_and_secrets_are_hidden_by_mark_and_by_value() {
        let change: Change = serde_json::from_value(json!({
            "before": {"same": 1, "pin": "12", "copy": {"of": "canary-old"}, "tags": {"a b": "x"}, "ports": [80]},
            "after": {"same": 1, "pin": "34", "tags": {"a b": "y"}, "ports": [80, 443]},
            "before_sensitive": {"pin": true}, "after_sensitive": {"pin": true},
            "after_unknown": {"copy": true}, "replace_paths": [["tags"]],
        }))
        .unwrap();
        let text = |text: &str| Shown::Text(text.into());
        let listed = change.attributes("", &masker(&["canary-old"]));
        let listed: Vec<_> = listed.into_iter().map(|a| (a.path, a.before, a.after, a.forces_replacement)).collect();
        assert_eq!(
            listed,
            [
                ("copy".into(), text(r#"{"of":"(sensitive)"}"#), Shown::Unknown, false),
                ("pin".into(), Shown::Sensitive, Shown::Sensitive, false),
                ("ports[1]".into(), Shown::Absent, text("443"), false),
                (r#"tags["a b"]"#.into(), text(r#""x""#), text(r#""y""#), true),
            ]
        );
    }
}
