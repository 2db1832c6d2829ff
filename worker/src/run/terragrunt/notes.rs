//! What `engine.sh` wrote down. The unit's own commands could have written it, so it gets no more say than they have.

use std::collections::BTreeMap;
use std::io::Read;

use cap_std::fs::Dir;
use serde_json::Value;
use terrace_model::{mask, names, variable};

use crate::run::open_regular;

const LONGEST: u64 = 16 << 20;
const MOST_READS: usize = 1000;

pub struct Notes {
    /// Where it was asked to plan, if it was.
    pub directory: Option<String>,
    arguments: String,
    environment: String,
    /// The `output -json` of each unit that was asked, by its directory.
    pub outputs: BTreeMap<String, Value>,
}

fn text(directory: &Dir, name: &str) -> Option<String> {
    std::io::read_to_string(open_regular(directory, name).ok()?.take(LONGEST)).ok()
}

fn place(directory: &Dir, name: &str) -> Option<String> {
    names::repository_directory("directory", &text(directory, name)?).ok()
}

impl Notes {
    pub fn read(directory: &Dir) -> std::io::Result<Self> {
        let reads = directory
            .entries()?
            .flatten()
            .take(MOST_READS)
            .filter_map(|entry| directory.open_dir(entry.file_name()).ok());
        let outputs =
            reads.filter_map(|read| place(&read, "unit").zip(serde_json::from_str(&text(&read, "outputs")?).ok()));
        let [arguments, environment] =
            ["arguments", "environment"].map(|name| text(directory, name).unwrap_or_default());
        Ok(Self { directory: place(directory, "directory"), arguments, environment, outputs: outputs.collect() })
    }

    pub fn secrets(&self) -> Vec<String> {
        let (outputs, mut found) = (self.outputs.values().filter_map(Value::as_object).flatten(), Vec::new());
        for (_, output) in outputs.filter(|(_, output)| output["sensitive"] == true) {
            mask::collect_leaves(&output["value"], &mut found);
        }
        found
    }

    /// Its inputs, and the `env_vars` of its `extra_arguments`.
    pub fn environment_beyond(&self, given: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let is_passing = |key: &str| {
            ["PWD", "OLDPWD", "SHLVL", "_", "GIT_SSH_COMMAND"].contains(&key)
                || key.starts_with("TG_")
                || key.starts_with("TERRACE_")
        };
        let pairs = self.environment.split('\0').filter_map(|pair| pair.split_once('='));
        let added =
            pairs.filter(|(key, _)| !given.contains_key(*key) && !is_passing(key) && !variable::is_reserved(key));
        added.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
    }

    /// Any other option is the run's to choose.
    pub fn variable_arguments(&self) -> Vec<String> {
        let (mut words, mut all) = (self.arguments.split('\0'), Vec::new());
        while let Some(word) = words.next() {
            match word.trim_start_matches('-').split_once('=') {
                Some(("var" | "var-file", _)) if word.starts_with('-') => all.push(word.to_owned()),
                None if ["-var", "-var-file"].contains(&word) => {
                    all.extend(words.next().map(|value| format!("{word}={value}")))
                }
                _ => {}
            }
        }
        all
    }
}
