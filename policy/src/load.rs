//! Loads a bundle's files, each in whichever of Rego's two syntaxes it is written in.

use std::fmt::{self, Display, Formatter};
use std::num::NonZero;

use regorus::{Engine, PolicyLengthConfig};
use serde_json::json;
use terrace_model::names;
use terrace_model::policy::{DATA, Files};

/// The interpreter's report, without its drawing of the line.
pub struct Complaint {
    file: String,
    /// The line and the column.
    place: Option<(u32, u32)>,
    words: String,
}

impl From<anyhow::Error> for Complaint {
    fn from(cause: anyhow::Error) -> Self {
        let report = format!("{cause:#}");
        let located = report.lines().rev().find_map(|line| {
            let mut parts = line.trim().strip_prefix("--> ")?.rsplitn(3, ':');
            let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some((parts.next()?.to_owned(), (line, column)))
        });
        let words = report.rsplit_once("\nerror: ").map_or(report.as_str(), |(_, words)| words).trim().to_owned();
        let (file, place) = located.unzip();
        Self { file: file.unwrap_or_default(), place, words }
    }
}

impl Display for Complaint {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.place {
            Some((line, _)) => write!(f, "{} line {line}: {}", self.file, self.words),
            None => f.write_str(&self.words),
        }
    }
}

pub fn engine(files: &Files) -> Result<Engine, String> {
    let mut engine = Engine::new();
    // As in OPA, a function that is given the wrong type has no value. Policies rely on that.
    engine.set_strict_builtin_errors(false);
    engine.set_gather_prints(true);
    // The only limit is --max-policy-size.
    let (max_col, max_file_bytes, max_lines) = (NonZero::<u32>::MAX, NonZero::<usize>::MAX, NonZero::<usize>::MAX);
    engine.set_policy_length_config(PolicyLengthConfig { max_col, max_file_bytes, max_lines });
    for (path, text) in files {
        if path.ends_with(".rego") {
            add_module(&mut engine, path, text).map_err(|complaint| names::plain(&complaint.to_string()))?;
        } else if let Some(directory) = path.strip_suffix(DATA) {
            add_data(&mut engine, directory, text).map_err(|cause| names::plain(&format!("{path}: {cause}")))?;
        }
    }
    Ok(engine)
}

fn add_module(engine: &mut Engine, path: &str, text: &str) -> Result<(), Complaint> {
    let mut add = |is_older| {
        engine.set_rego_v0(is_older);
        engine.add_policy(path.to_owned(), text.to_owned()).map(drop).map_err(Complaint::from)
    };
    add(false).or_else(|newer| add(true).map_err(|older| if older.place > newer.place { older } else { newer }))
}

/// As in an OPA bundle, the file's directory is its place under `data`.
fn add_data(engine: &mut Engine, directory: &str, text: &str) -> anyhow::Result<()> {
    let places = directory.rsplit('/').filter(|name| !name.is_empty());
    let document = places.fold(serde_json::from_str::<serde_json::Value>(text)?, |inner, name| json!({name: inner}));
    engine.add_data_json(&document.to_string())
}
