//! Reads the text of each module that `init` installed or found.

use std::io::Read;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use serde_json::Value;
use terrace_model::engine::Engine;
use terrace_model::module;
use terrace_model::source::Sources;

use super::open_regular;
use crate::job_dir::Journal;

const LONGEST_FILE: u64 = 1024 * 1024;
/// The run's own code could have written the list of modules.
const MOST_BYTES: usize = 64 * 1024 * 1024;

pub fn read(journal: &Journal, engine: Engine) -> std::io::Result<Sources> {
    let text = |directory: &Dir, name: &str| {
        std::io::read_to_string(open_regular(directory, name).ok()?.take(LONGEST_FILE)).ok()
    };
    let manifest = text(&journal.open_working_directory()?, ".terraform/modules/modules.json");
    let manifest: Value = serde_json::from_str(&manifest.unwrap_or_default()).unwrap_or_default();
    let listed = manifest["Modules"].as_array().into_iter().flatten();
    let called =
        listed.filter_map(|one| one["Key"].as_str().zip(one["Dir"].as_str())).filter(|(key, _)| !key.is_empty());
    let (tree, mut sources, mut bytes) =
        (Dir::open_ambient_dir(&journal.tree, ambient_authority())?, Sources::default(), 0);
    for (key, relative) in [("", ".")].into_iter().chain(called) {
        let place = module::join(&journal.working_directory, relative);
        let Some(directory) = place.and_then(|place| tree.open_dir(format!("./{place}")).ok()) else { continue };
        let is_read = |name: &String| match name.rsplit_once('.').filter(|_| !name.starts_with('.')) {
            Some((_, "tofu")) => engine == Engine::Tofu,
            Some((stem, "tf")) => engine != Engine::Tofu || !directory.exists(format!("{stem}.tofu")),
            _ => false,
        };
        let names = directory.entries()?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        for name in names.filter(is_read).collect::<std::collections::BTreeSet<_>>() {
            let text = text(&directory, &name).unwrap_or_default();
            bytes += text.len();
            if bytes > MOST_BYTES {
                return Ok(sources);
            }
            sources.add(key, format!("{relative}/{name}").trim_start_matches("./"), &text);
        }
    }
    Ok(sources)
}
