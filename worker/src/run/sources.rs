//! Reads the text of each module that `init` installed or found.

use std::collections::BTreeSet;
use std::io::Read;

use cap_std::fs::Dir;
use serde_json::Value;
use terrace_model::engine::Engine;
use terrace_model::module;
use terrace_model::names::plain;
use terrace_model::registry::Installed;
use terrace_model::source::Sources;

use crate::job_dir::Journal;

const LONGEST_FILE: u64 = 1024 * 1024;
/// The run's own code could have written the list of modules.
const MOST_BYTES: usize = 64 * 1024 * 1024;
const MOST_MODULES: usize = 200;

/// A link is followed as long as it stays in the tree.
fn text(tree: &Dir, path: &str) -> Option<String> {
    tree.metadata(path).ok().filter(|found| found.is_file())?;
    std::io::read_to_string(tree.open(path).ok()?.take(LONGEST_FILE)).ok()
}

/// Of a file in the working directory. Empty if there is none.
pub fn own_text(journal: &Journal, name: &str) -> std::io::Result<String> {
    Ok(text(&journal.open_tree()?, &journal.place_of(name)).unwrap_or_default())
}

fn manifest(journal: &Journal) -> std::io::Result<Vec<Value>> {
    let manifest = own_text(journal, ".terraform/modules/modules.json")?;
    let mut manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    Ok(manifest.get_mut("Modules").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
}

/// The modules that came from a registry. `own_hosts` are the names of this server.
pub fn installed(journal: &Journal, own_hosts: &BTreeSet<String>) -> std::io::Result<BTreeSet<Installed>> {
    let describe = |listed: &Value| {
        let (source, version) = listed["Source"].as_str()?.split("//").next().zip(listed["Version"].as_str())?;
        let own = source.split_once('/').filter(|(host, _)| own_hosts.contains(*host));
        Some(Installed { source: plain(own.map_or(source, |(_, rest)| rest)), version: plain(version) })
    };
    let all: BTreeSet<_> = manifest(journal)?.iter().filter_map(describe).collect();
    Ok(all.into_iter().take(MOST_MODULES).collect())
}

pub struct Module {
    /// Its name in the calls that lead to it. The root's is empty.
    key: String,
    /// Each one's path from the working directory, and its text.
    pub files: Vec<(String, String)>,
}

pub fn read(journal: &Journal, engine: Engine) -> std::io::Result<Sources> {
    let mut sources = Sources::default();
    for Module { key, files } in modules(journal, engine)? {
        files.iter().for_each(|(path, text)| sources.add(&key, path, text));
    }
    Ok(sources)
}

pub fn modules(journal: &Journal, engine: Engine) -> std::io::Result<Vec<Module>> {
    let listed = manifest(journal)?;
    let called =
        listed.iter().filter_map(|one| one["Key"].as_str().zip(one["Dir"].as_str())).filter(|(key, _)| !key.is_empty());
    let (tree, mut all, mut bytes) = (journal.open_tree()?, Vec::new(), 0);
    for (key, relative) in [("", ".")].into_iter().chain(called) {
        let Some(place) = module::join(&journal.working_directory, relative) else { continue };
        let Ok(directory) = tree.open_dir(format!("./{place}")) else { continue };
        let is_read = |name: &String| match name.rsplit_once('.').filter(|_| !name.starts_with('.')) {
            Some((_, "tofu")) => engine == Engine::Tofu,
            Some((stem, "tf")) => engine != Engine::Tofu || !directory.exists(format!("{stem}.tofu")),
            _ => false,
        };
        let names = directory.entries()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        let mut files = Vec::new();
        for name in names.filter(is_read).collect::<BTreeSet<_>>() {
            let text = text(&tree, &format!("./{place}/{name}")).unwrap_or_default();
            bytes += text.len();
            if bytes > MOST_BYTES {
                return Ok(all);
            }
            files.push((format!("{relative}/{name}").trim_start_matches("./").to_owned(), text));
        }
        all.push(Module { key: key.to_owned(), files });
    }
    Ok(all)
}
