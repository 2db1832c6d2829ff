//! An engine's error or warning, in the engine's own JSON.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    pub severity: String,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    pub detail: String,
    pub address: Option<String>,
    pub range: Option<SourceRange>,
    pub snippet: Option<Snippet>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SourceRange {
    pub filename: String,
    pub start: Position,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Position {
    pub line: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Snippet {
    pub code: String,
    pub highlight_start_offset: usize,
    pub highlight_end_offset: usize,
    pub values: Vec<Statement>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Statement {
    pub traversal: String,
    pub statement: String,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    pub(super) fn explain(&self, mut text: String) -> String {
        if let Some(range) = &self.range {
            text += &format!("\n  on {} line {}:", range.filename, range.start.line);
        }
        if let Some(snippet) = &self.snippet {
            text += &format!("\n  {}", snippet.code);
        }
        format!("{text}\n{}", self.detail)
    }
}

impl Snippet {
    /// The code before, in and after the highlight. Masking may have moved it, and then there is none.
    pub fn parts(&self) -> (&str, &str, &str) {
        let (start, end) = (self.highlight_start_offset, self.highlight_end_offset);
        match self.code.get(start..end).filter(|_| !self.code.contains(crate::mask::MASK)) {
            Some(marked) => (&self.code[..start], marked, &self.code[end..]),
            None => (&self.code, "", ""),
        }
    }
}
