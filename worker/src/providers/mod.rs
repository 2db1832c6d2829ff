//! The provider cache: a mirror in the engines' unpacked layout, which the worker alone writes and runs see read-only.
//! A package is unpacked elsewhere and then renamed, so it is in the mirror whole or not at all.

mod package;
mod registry;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

pub use package::{Hashes, Mismatch};
pub use registry::Registry;
use semver::Version;
use terrace_model::engine::Requirement;
use terrace_model::providers::Address;

use crate::blocking;
use crate::engines::platform;
use crate::job_dir::remove_tree;

const MIRROR: &str = "mirror";
/// A file for each package, whose time of change is that of its last use.
const HASHES: &str = "hashes";
const STAGING: &str = "staging";
const KEEP_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

pub struct Cache {
    root: PathBuf,
    registries: Vec<Registry>,
    /// Whoever holds a package's turn fetches it, and the others wait.
    turns: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
}

impl Cache {
    /// `given` adds to the public registries, or stands in for them.
    pub fn open(root: PathBuf, given: &[Registry]) -> anyhow::Result<Self> {
        remove_tree(&root.join(STAGING))?;
        [MIRROR, HASHES, STAGING].iter().try_for_each(|name| package::create_directory(&root.join(name)))?;
        for noted in
            walkdir::WalkDir::new(root.join(HASHES)).into_iter().flatten().filter(|entry| entry.file_type().is_file())
        {
            if noted.metadata()?.modified()?.elapsed().is_ok_and(|unused| unused > KEEP_UNUSED) {
                let package = root.join(MIRROR).join(noted.path().strip_prefix(root.join(HASHES))?);
                // In one step, so that a kill leaves no part of it in the mirror.
                drop(fs::rename(package, tempfile::tempdir_in(root.join(STAGING))?.path().join("unused")));
                fs::remove_file(noted.path())?;
            }
        }
        Ok(Self {
            root,
            registries: given.iter().cloned().chain(Registry::public()?).collect(),
            turns: Mutex::default(),
        })
    }

    pub fn mirror(&self) -> PathBuf {
        self.root.join(MIRROR)
    }

    /// `None` for a host whose providers are not cached. A private one's would be handed to every organization.
    pub fn registry_of(&self, address: &Address) -> Option<&Registry> {
        self.registries.iter().find(|registry| registry.host == address.host)
    }

    /// Makes sure that the package is in the mirror.
    pub async fn obtain(&self, registry: &Registry, address: &Address, version: &Version) -> anyhow::Result<Hashes> {
        let place = PathBuf::from(format!("{address}/{version}/{}", platform()));
        let turn = self.turns.lock().unwrap_or_else(PoisonError::into_inner).entry(place.clone()).or_default().clone();
        let (turn, [package, noted]) =
            (turn.lock_owned().await, [MIRROR, HASHES].map(|part| self.root.join(part).join(&place)));
        if package.exists()
            && let Ok(hashes) = touch(&noted)
        {
            return Ok(hashes);
        }
        let staging = tempfile::tempdir_in(self.root.join(STAGING))?;
        let (zip, sha256) = registry.download(address, version, staging.path()).await?;
        // The turn goes along, since this goes on even if the run that asked is canceled.
        blocking(move || package::install(zip, sha256, staging.path(), &package, &noted).inspect(|_| drop(turn))).await
    }
}

/// The newest that meets every constraint. A prerelease is taken only by name.
pub fn newest(versions: Vec<Version>, constraints: &[Requirement]) -> Option<Version> {
    let is_acceptable = |version: &Version| constraints.iter().all(|constraint| constraint.accepts(version));
    versions
        .into_iter()
        .filter(|version| is_acceptable(version) && (version.pre.is_empty() || !constraints.is_empty()))
        .max()
}

fn touch(noted: &Path) -> anyhow::Result<Hashes> {
    let file = File::open(noted)?;
    file.set_modified(SystemTime::now())?;
    Ok(serde_json::from_str(&std::io::read_to_string(file)?)?)
}
