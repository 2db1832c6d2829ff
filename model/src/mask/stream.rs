//! Masks an engine's output as it arrives, wherever the reads happen to split it.

use serde_json::Value;

use super::{Masker, blank};
use crate::wire::VARIABLES_DIR;

/// A longer line is not parsed, and is passed on in pieces.
const MAX_LINE: usize = 4 * 1024 * 1024;

pub struct LogFilter {
    masker: Masker,
    unfinished: Vec<u8>,
    is_skipping: bool,
}

impl LogFilter {
    pub fn new(masker: Masker) -> Self {
        Self { masker, unfinished: Vec::new(), is_skipping: false }
    }

    /// Drops the current line up to its end, for after a jump that may have cut a secret in two.
    pub fn skip_line(&mut self) {
        (self.unfinished, self.is_skipping) = (Vec::new(), true);
    }

    /// Returns the output that is now safe to publish.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut safe = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.is_skipping {
                self.is_skipping = !piece.ends_with(b"\n");
                continue;
            }
            // STX and ETX frame a log for the CLIs.
            self.unfinished.extend(piece.iter().filter(|byte| !matches!(byte, 0x02 | 0x03)));
            if piece.ends_with(b"\n") {
                safe.extend(self.finish());
            }
        }
        if self.unfinished.len() > MAX_LINE + self.masker.0.max_pattern_len() {
            safe.extend(self.take_piece());
        }
        safe
    }

    /// Ends the current line.
    pub fn finish(&mut self) -> Vec<u8> {
        let line = std::mem::take(&mut self.unfinished);
        let mut safe = match serde_json::from_slice(&line) {
            Ok(Value::Object(event)) => self.mask_event(event).to_string().into_bytes(),
            _ => blank(&line, &self.masker.spans(&line)),
        };
        if !safe.is_empty() && !safe.ends_with(b"\n") {
            safe.push(b'\n');
        }
        safe
    }

    /// Masks inside the strings, so that the line stays JSON whatever the secret contains.
    fn mask_event(&self, mut event: serde_json::Map<String, Value>) -> Value {
        // The engine quotes the offending line of a variable file, secret or not.
        if let Some(Value::Object(diagnostic)) = event.get_mut("diagnostic") {
            let file = diagnostic.get("range").and_then(|range| range["filename"].as_str());
            if file.is_some_and(|file| file.contains(VARIABLES_DIR)) {
                diagnostic.remove("snippet");
                diagnostic.remove("range");
            }
        }
        let mut event = Value::Object(event);
        match event.get("@message") {
            Some(_) => self.masker.document(&mut event),
            None => self.masker.json(&mut event),
        }
        event
    }

    /// Takes the front of an overlong line, keeping back whatever may be the start of a secret.
    fn take_piece(&mut self) -> Vec<u8> {
        let mut spans = self.masker.spans(&self.unfinished);
        let mut cut = self.unfinished.len() - self.masker.0.max_pattern_len();
        while let Some(span) = spans.pop_if(|span| span.end > cut) {
            cut = cut.min(span.start);
        }
        let piece: Vec<u8> = self.unfinished.drain(..cut).collect();
        blank(&piece, &spans)
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::masker;
    use super::*;

    fn filtered(text: &str, read_size: usize) -> String {
        let mut filter = LogFilter::new(masker(&["canary-\"one\""]));
        let mut safe: Vec<u8> = text.as_bytes().chunks(read_size).flat_map(|chunk| filter.push(chunk)).collect();
        safe.extend(filter.finish());
        String::from_utf8(safe).unwrap()
    }

    #[test]
    fn the_size_of_reads_makes_no_difference() {
        let log = "plain canary-\"one\"\u{3}\n{\"@message\":\"is canary-\\\"one\\\"\"}\nend canary-\"one\"";
        for read_size in 1..log.len() {
            assert_eq!(
                filtered(log, read_size),
                "plain (sensitive)\n{\"@message\":\"is (sensitive)\"}\nend (sensitive)\n"
            );
        }
    }

    #[test]
    fn an_overlong_line_is_never_cut_inside_a_secret() {
        let filler = "x".repeat(MAX_LINE + 20);
        let safe = filtered(&format!("{filler}canary-\"one\" end"), MAX_LINE + 25);
        assert_eq!(safe.trim_start_matches('x'), "(sensitive) end\n");
    }

    #[test]
    fn a_variable_file_is_never_quoted() {
        let event = serde_json::json!({"diagnostic": {
            "summary": "Bad", "range": {"filename": format!("../{VARIABLES_DIR}/0.tfvars")}, "snippet": {"code": "pin"},
        }});
        assert_eq!(filtered(&event.to_string(), 7), "{\"diagnostic\":{\"summary\":\"Bad\"}}\n");
    }
}
