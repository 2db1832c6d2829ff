//! Reads an engine's log, which mixes plain text with `-json` events, as lines for a person.

pub mod activity;
mod diagnostic;
mod search;
mod styled;

use std::collections::BTreeMap;

pub use diagnostic::Diagnostic;
pub use search::Search;
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use styled::Styled;

use crate::lifecycle::Phase;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Plain,
    Success,
    Warning,
    Error,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    pub tone: Tone,
    /// May span several lines.
    pub text: String,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(rename = "@timestamp")]
    at: Option<String>,
    diagnostic: Option<Diagnostic>,
    #[serde(default)]
    outputs: BTreeMap<String, Output>,
}

#[derive(Deserialize)]
struct Output {
    /// Absent if it is sensitive.
    value: Option<Value>,
}

impl Entry {
    pub fn read(line: &[u8]) -> Self {
        let (Self { tone, text }, _) = Self::with_escapes(line);
        Self { tone, text: plain(&text) }
    }

    /// Also gives the event's timestamp.
    fn with_escapes(line: &[u8]) -> (Self, Option<String>) {
        let Ok(Event { message, kind, at, diagnostic, .. }) = serde_json::from_slice(line) else {
            let text = String::from_utf8_lossy(line).into_owned();
            return (Self { tone: if text.starts_with("Error: ") { Tone::Error } else { Tone::Plain }, text }, None);
        };
        let (tone, text) = match (diagnostic, kind.as_str()) {
            (Some(one), _) => (if one.is_error() { Tone::Error } else { Tone::Warning }, one.explain(message)),
            (_, "apply_errored" | "provision_errored") => (Tone::Error, message),
            (_, "change_summary") => (Tone::Success, message),
            _ => (Tone::Plain, message),
        };
        (Self { tone, text }, at)
    }
}

pub fn plain(text: &str) -> String {
    // Tabs are control characters too, and would be stripped with the escapes.
    strip_ansi_escapes::strip_str(text.replace('\t', "    ")).trim_end().to_owned()
}

/// Wraps a line of our own as an event, so that nothing takes it for one of the engine's.
pub fn event(line: &str) -> String {
    serde_json::json!({"@level": "info", "@message": line, "type": "log"}).to_string()
}

/// Whole lines of a log, for a client that cannot read events. A plan's log then has its diff in words instead.
pub fn as_text(lines: &[u8], phase: Phase) -> String {
    let mut text = String::new();
    for line in lines.split_inclusive(|&byte| byte == b'\n') {
        let event = serde_json::from_slice::<Event>(line).ok();
        match (event.as_ref().map(|event| (event.kind.as_str(), &event.outputs)), phase) {
            (Some(("version" | "planned_change" | "resource_drift", _)), _)
            | (Some(("change_summary" | "outputs", _)), Phase::Plan) => {}
            (Some(("outputs", outputs)), Phase::Apply) => text += &outputs_as_text(outputs),
            _ => text += &(Entry::read(line).text + "\n"),
        }
    }
    text
}

fn outputs_as_text(outputs: &BTreeMap<String, Output>) -> String {
    let describe = |(name, output): (&String, &Output)| match &output.value {
        Some(value) => format!("{name} = {value:#}\n"),
        None => format!("{name} = <sensitive>\n"),
    };
    let heading = if outputs.is_empty() { "" } else { "\nOutputs:\n\n" };
    heading.to_owned() + &outputs.iter().map(describe).collect::<String>()
}

/// Keeps the first error of a log, which is what a failed run says went wrong.
#[derive(Debug, Default)]
pub struct FirstError {
    text: String,
    complete: bool,
}

impl FirstError {
    const MAX_CHARS: usize = 1500;

    pub fn watch(&mut self, lines: &[u8]) {
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            if self.complete {
                return;
            }
            let entry = Entry::read(line);
            let (is_event, is_error) = (line.starts_with(b"{"), entry.text.starts_with("Error: "));
            if self.text.is_empty() && is_error {
                (self.text, self.complete) = (entry.text, is_event);
            } else if !self.text.is_empty() {
                // In plain text the first error may only announce the others, so it runs on through them.
                self.complete = is_event || self.text.len() > Self::MAX_CHARS;
                if !self.complete && !entry.text.is_empty() {
                    self.text += &format!("\n{}", entry.text);
                }
            }
        }
    }

    pub fn text(&self) -> Option<String> {
        (!self.text.is_empty()).then(|| self.text.chars().take(Self::MAX_CHARS).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIAGNOSTIC: &str = r#"{"@message":"Error: Bad","diagnostic":{"severity":"error","detail":"Fix it.","range":{"filename":"main.tf","start":{"line":3}},"snippet":{"code":"x = y"}}}"#;

    #[test]
    fn a_diagnostic_names_its_place_and_other_lines_lose_their_escapes() {
        let entry = Entry::read(DIAGNOSTIC.as_bytes());
        assert_eq!(
            entry,
            Entry { tone: Tone::Error, text: "Error: Bad\n  on main.tf line 3:\n  x = y\nFix it.".into() }
        );
        assert_eq!(Entry::read(b"\x1b[31mred\x1b[0m\r\n").text, "red");
    }

    #[test]
    fn the_first_error_is_kept_whole_in_either_format() {
        let mut plain = FirstError::default();
        plain.watch(b"Initializing\nError: First\n\n  on main.tf\nError: Second\nmore\n");
        assert_eq!(plain.text().unwrap(), "Error: First\n  on main.tf\nError: Second\nmore");
        let mut events = FirstError::default();
        events.watch(format!("{DIAGNOSTIC}\nafter\n").as_bytes());
        assert!(events.text().unwrap().ends_with("Fix it."));
    }
}
