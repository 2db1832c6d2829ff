//! Masking secrets by value.

mod documents;
mod stream;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, BuildError};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde_json::Value;
pub use stream::LogFilter;

pub const MASK: &str = "(sensitive)";

/// Shorter values occur by chance everywhere, and masking them would give them away.
const MIN_CHARS: usize = 6;

#[derive(Debug, Clone)]
pub struct Masker(AhoCorasick);

impl Masker {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Result<Self, BuildError> {
        // Each line counts alone, because engines and shells split, indent and prefix multi-line text.
        let long_enough = |text: &&str| text.chars().count() >= MIN_CHARS;
        let patterns: BTreeSet<String> = secrets
            .into_iter()
            .flat_map(|secret| secret.lines().map(str::trim).chain([secret.as_str()]))
            .filter(long_enough)
            .flat_map(spellings)
            .collect();
        AhoCorasick::new(patterns).map(Self)
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.spans(text.as_bytes());
        if spans.is_empty() {
            return text.into();
        }
        String::from_utf8_lossy(&blank(text.as_bytes(), &spans)).into_owned().into()
    }

    /// The secrets in a value, in their order.
    pub fn found(&self, value: &Value) -> Vec<Vec<u8>> {
        let text = value.as_str().map_or_else(|| value.to_string().into(), Cow::from);
        self.spans(text.as_bytes()).into_iter().map(|span| text.as_bytes()[span].to_vec()).collect()
    }

    /// Masks every string, key and number inside `value`.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(masked) = self.text(text) {
                    *text = masked;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.json(field));
                self.keys(fields);
            }
            Value::Number(number) if self.0.is_match(&number.to_string()) => *value = MASK.into(),
            Value::Number(_) | Value::Bool(_) | Value::Null => {}
        }
    }

    fn keys(&self, fields: &mut serde_json::Map<String, Value>) {
        if fields.keys().any(|key| self.0.is_match(key)) {
            *fields = std::mem::take(fields).into_iter().map(|(k, v)| (self.text(&k).into(), v)).collect();
        }
    }

    /// Where secrets are, with overlapping ones merged so that no part of either shows.
    fn spans(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        for found in self.0.find_overlapping_iter(bytes) {
            let mut span = found.range();
            while let Some(earlier) = spans.pop_if(|earlier| earlier.end > span.start) {
                span = earlier.start.min(span.start)..earlier.end.max(span.end);
            }
            spans.push(span);
        }
        spans
    }
}

fn blank(bytes: &[u8], spans: &[Range<usize>]) -> Vec<u8> {
    let (mut masked, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for span in spans {
        masked.extend_from_slice(&bytes[copied..span.start]);
        masked.extend_from_slice(MASK.as_bytes());
        copied = span.end;
    }
    masked.extend_from_slice(&bytes[copied..]);
    masked
}

/// A secret as typed, as JSON, as Go's JSON, and in base64.
fn spellings(secret: &str) -> [String; 4] {
    let quoted = Value::from(secret).to_string();
    let json = quoted[1..quoted.len() - 1].to_owned();
    let go = json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026");
    [secret.to_owned(), json, go, BASE64_STANDARD_NO_PAD.encode(secret)]
}

pub fn collect_leaves(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Number(number) => found.push(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| collect_leaves(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| collect_leaves(field, found)),
        Value::Bool(_) | Value::Null => {}
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn masker(secrets: &[&str]) -> Masker {
        Masker::new(&secrets.iter().map(|secret| secret.to_string()).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_secret_is_masked_in_each_spelling() {
        let masker = masker(&["pa\"ss<word>", "short"]);
        for spelling in ["pa\"ss<word>", r#"pa\"ss<word>"#, r#"pa\"ss\u003cword\u003e"#, "cGEic3M8d29yZD4"] {
            assert_eq!(masker.text(&format!("a {spelling} short")), "a (sensitive) short");
        }
    }

    #[test]
    fn overlapping_secrets_and_single_lines_leave_nothing_behind() {
        let masker = masker(&["abcdefgh", "efghijkl", "first line\n  second line"]);
        assert_eq!(masker.text("<abcdefghijkl>"), "<(sensitive)>");
        assert_eq!(masker.text("| second line"), "| (sensitive)");
    }
}
