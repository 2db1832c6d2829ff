//! What `validate` and `fmt` say of a pull request.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::mask::Masker;
use crate::{module, names};

const MOST_ERRORS: usize = 20;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Lint {
    pub errors: Vec<Complaint>,
    pub unformatted: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Complaint {
    /// `path:line`, from the repository's root.
    pub place: Option<String>,
    pub text: String,
}

/// Reads the output of `validate -json`. It leaves out the lines of code, which may hold a secret.
pub fn errors(validation: &Value, working_directory: &str, masker: &Masker) -> Vec<Complaint> {
    let shown = |value: &Value| names::plain(&masker.text(value.as_str().unwrap_or_default()));
    let complaint = |diagnostic: &Value| {
        let (range, parts) = (&diagnostic["range"], [shown(&diagnostic["summary"]), shown(&diagnostic["detail"])]);
        let file = range["filename"].is_string().then(|| module::join(working_directory, &shown(&range["filename"])));
        let place = file.flatten().zip(range["start"]["line"].as_u64()).map(|(file, line)| format!("{file}:{line}"));
        Complaint { place, text: parts.join(": ").trim_end_matches(": ").to_owned() }
    };
    let all = validation["diagnostics"].as_array().into_iter().flatten();
    all.filter(|diagnostic| diagnostic["severity"] == "error").take(MOST_ERRORS).map(complaint).collect()
}
