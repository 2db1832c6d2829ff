//! How two values differ, with every secret removed: by mark, and by value for the copies that have lost theirs.

mod marked;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use marked::Marked;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::mask::Masker;

/// Below this a value is shown whole, so that the result stays within what a JSON parser will read.
const DEEPEST: usize = 24;
/// Aligning takes time by the square of this.
const MOST_ALIGNED: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attribute {
    /// A name, or an index in brackets.
    pub key: String,
    pub delta: Delta,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces_replacement: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Delta {
    Same(Shown),
    Changed {
        before: Shown,
        after: Shown,
    },
    Lines(Vec<Line>),
    Nested(Vec<Attribute>),
    /// A string that holds JSON.
    Json(Vec<Attribute>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ShownValue")]
pub enum Shown {
    Absent,
    Unknown,
    Sensitive,
    Text(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "DiffLine")]
pub enum Line {
    Same(String),
    Removed(String),
    Added(String),
}

#[derive(Clone, Copy)]
pub struct Differ<'a> {
    pub masker: &'a Masker,
    /// The plan's `replace_paths`.
    pub forcing: &'a [Vec<Value>],
}

type Pair<'a> = (Value, Marked<'a>, Marked<'a>);

impl Attribute {
    pub fn is_same(&self) -> bool {
        matches!(self.delta, Delta::Same(_))
    }

    /// Each attribute that differs and has none below it, with its path.
    pub fn leaves(all: &[Self]) -> Vec<(String, &Self)> {
        let below = |one: &'_ Self, path: &str| match path.starts_with('[') {
            true => format!("{}{path}", one.key),
            false => format!("{}.{path}", one.key),
        };
        let mut leaves = Vec::new();
        for one in all {
            match &one.delta {
                Delta::Same(_) => {}
                Delta::Nested(inner) | Delta::Json(inner) => {
                    leaves.extend(Self::leaves(inner).into_iter().map(|(path, leaf)| (below(one, &path), leaf)));
                }
                Delta::Changed { .. } | Delta::Lines(_) => leaves.push((one.key.clone(), one)),
            }
        }
        leaves
    }
}

impl<'a> Differ<'a> {
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, forcing: &[] }
    }

    /// Of two objects. Anything else is one attribute, `value`.
    pub fn attributes(self, before: Marked, after: Marked) -> Vec<Attribute> {
        match Self::pairs(before, after).filter(|_| !before.value.is_array() && !after.value.is_array()) {
            Some(pairs) => self.each(pairs, &[]),
            None => self.each(vec![("value".into(), before, after)], &[]),
        }
    }

    fn each(self, pairs: Vec<Pair>, parent: &[Value]) -> Vec<Attribute> {
        let attribute = |(step, before, after): Pair| {
            let key = step.as_str().map_or_else(|| format!("[{step}]"), |key| self.masker.text(key).into_owned());
            let path = [parent, &[step]].concat();
            let delta = self.delta(before, after, &path);
            let forces = |forcing: &Vec<Value>| match delta {
                Delta::Nested(_) | Delta::Same(_) => *forcing == path,
                _ => forcing.starts_with(&path),
            };
            Attribute { key, forces_replacement: self.forcing.iter().any(forces), delta }
        };
        pairs.into_iter().map(attribute).filter(|one| one.delta != Delta::Same(Shown::Absent)).collect()
    }

    fn delta(self, before: Marked, after: Marked, path: &[Value]) -> Delta {
        // What is sensitive on one side is hidden on both.
        let show = |side: Marked| side.show([before.sensitive, after.sensitive], self.masker);
        if before.value == after.value && !after.has_unknown() {
            return Delta::Same(show(after));
        }
        let finer = match Self::pairs(before, after) {
            _ if path.len() >= DEEPEST => None,
            Some(pairs) => Some(Delta::Nested(self.each(pairs, path))),
            None if before.is_opaque() || after.is_opaque() => None,
            // The other side may have a secret's former value, and two masks would make a changed one look the same.
            None if !before.value.is_null()
                && !after.value.is_null()
                && self.masker.found(before.value) != self.masker.found(after.value) =>
            {
                Some(Delta::Changed { before: Shown::Sensitive, after: Shown::Sensitive })
            }
            None => self.of_texts(before.value, after.value, path),
        };
        let says_something = |delta: &Delta| match delta {
            Delta::Nested(inner) | Delta::Json(inner) => !inner.iter().all(Attribute::is_same),
            _ => true,
        };
        finer.filter(says_something).unwrap_or_else(|| Delta::Changed { before: show(before), after: show(after) })
    }

    /// Masks first, because a secret may span the lines or the fields that the text is then split into.
    fn of_texts(self, before: &Value, after: &Value, path: &[Value]) -> Option<Delta> {
        let text = |side: &Value| match side {
            Value::Null => Some(String::new()),
            other => other.as_str().map(|text| self.masker.text(text).into_owned()),
        };
        let (before, after) = text(before).zip(text(after)).filter(|(before, after)| before != after)?;
        let json = |text: &str| if text.is_empty() { Some(Value::Null) } else { serde_json::from_str(text).ok() };
        if let Some((before, after)) = json(&before).zip(json(&after)).filter(|(before, after)| before != after)
            && let Some(pairs) = Self::pairs(Marked::plain(&before), Marked::plain(&after))
        {
            return Some(Delta::Json(Self::new(self.masker).each(pairs, path)));
        }
        (before.contains('\n') || after.contains('\n')).then(|| Delta::Lines(lines(&before, &after)))
    }

    /// The members of two objects or two lists, side by side.
    fn pairs<'v>(before: Marked<'v>, after: Marked<'v>) -> Option<Vec<Pair<'v>>> {
        let trees = [before.value, after.value, after.unknown];
        let are = |is: fn(&Value) -> bool| {
            trees[..2].iter().all(|side| side.is_null() || is(side)) && trees.iter().any(|tree| is(tree))
        };
        if before.is_opaque() || after.is_opaque() {
            None
        } else if are(Value::is_object) {
            let keys: BTreeSet<_> = trees.iter().filter_map(|tree| tree.as_object()).flat_map(|o| o.keys()).collect();
            Some(keys.into_iter().map(|key| (key.as_str().into(), before.child(key), after.child(key))).collect())
        } else {
            are(Value::is_array).then(|| aligned(before, after))
        }
    }
}

/// So that an item put in at the front does not show as a change of every item.
fn aligned<'v>(before: Marked<'v>, after: Marked<'v>) -> Vec<Pair<'v>> {
    let items = |side: Marked| Vec::from_iter(side.value.as_array().into_iter().flatten().map(Value::to_string));
    let mut pairs = Vec::new();
    for (_, old, new) in operations(&items(before), &items(after)).iter().map(DiffOp::as_tag_tuple) {
        for step in 0..old.len().max(new.len()) {
            let (old, new) = (old.clone().nth(step), new.clone().nth(step));
            let side = |side: Marked<'v>, at: Option<usize>| at.map_or(Marked::ABSENT, |at| side.child(at));
            pairs.push((new.or(old).into(), side(before, old), side(after, new)));
        }
    }
    pairs
}

fn lines(before: &str, after: &str) -> Vec<Line> {
    let [before, after] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut lines = Vec::new();
    for (tag, old, new) in operations(&before, &after).iter().map(DiffOp::as_tag_tuple) {
        let text = |line: &&str| line.trim_end_matches('\n').to_owned();
        if tag == DiffTag::Equal {
            lines.extend(after[new].iter().map(text).map(Line::Same));
        } else {
            lines.extend(before[old].iter().map(text).map(Line::Removed));
            lines.extend(after[new].iter().map(text).map(Line::Added));
        }
    }
    lines
}

fn operations<T: Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    if old.len() + new.len() > MOST_ALIGNED {
        return vec![DiffOp::Replace { old_index: 0, old_len: old.len(), new_index: 0, new_len: new.len() }];
    }
    similar::capture_diff_slices(Algorithm::Myers, old, new)
}
