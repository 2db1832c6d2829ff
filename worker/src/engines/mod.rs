//! Finds the engine that a workspace asks for: on `PATH`, in `--engine-dir`, or among those downloaded earlier.

mod download;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;
pub use download::{Releases, platform};
use semver::Version;
use terrace_model::engine::{Engine, Requirement};
use tokio::process::Command;
use tokio::sync::Mutex;

#[derive(Clone)]
pub struct Installed {
    pub program: PathBuf,
    pub version: Version,
}

pub struct Engines {
    given: Option<PathBuf>,
    downloads: PathBuf,
    releases: Releases,
    /// By file and time of change, so that an upgrade in place is noticed.
    versions: Mutex<HashMap<(PathBuf, SystemTime), Version>>,
    downloading: Mutex<()>,
}

impl Engines {
    pub fn new(given: Option<PathBuf>, downloads: PathBuf, releases: Releases) -> Self {
        Self { given, downloads, releases, versions: Mutex::default(), downloading: Mutex::default() }
    }

    /// The newest installed version that is acceptable, or else the newest acceptable release.
    pub async fn obtain(&self, engine: Engine, wanted: &Requirement) -> anyhow::Result<Installed> {
        let newest = |all: &[Installed]| {
            all.iter().filter(|one| wanted.accepts(&one.version)).max_by_key(|one| &one.version).cloned()
        };
        if let Some(found) = newest(&self.installed(engine).await) {
            return Ok(found);
        }
        let _alone = self.downloading.lock().await;
        let installed = self.installed(engine).await;
        if let Some(found) = newest(&installed) {
            return Ok(found);
        }
        self.releases.download(engine, wanted, &self.downloads).await.with_context(|| {
            let mut versions: Vec<_> = installed.iter().map(|one| one.version.to_string()).collect();
            versions.sort();
            versions.dedup();
            let has = if versions.is_empty() { "none".to_owned() } else { versions.join(", ") };
            format!("{} {wanted} is not installed (this worker has {has}) and cannot be downloaded", engine.title())
        })
    }

    /// In `--engine-dir`, or else on `PATH`.
    pub fn terragrunt(&self) -> anyhow::Result<PathBuf> {
        let all = self.given.iter().map(|directory| directory.join("terragrunt")).chain(crate::on_path("terragrunt"));
        all.flat_map(|path| path.canonicalize())
            .next()
            .context("This worker has no terragrunt. Put it on its PATH, or in --engine-dir.")
    }

    async fn installed(&self, engine: Engine) -> Vec<Installed> {
        let mut found = Vec::new();
        for program in self.candidates(engine).iter().filter_map(|path| path.canonicalize().ok()) {
            found.extend(self.version(&program).await.map(|version| Installed { program, version }));
        }
        found
    }

    /// In a directory of engines, one may be named `tofu`, `tofu-1.11.5` or `1.11.5/tofu`.
    fn candidates(&self, engine: Engine) -> Vec<PathBuf> {
        let name: &str = engine.into();
        let is_engine = |file: &str| {
            let version = file.strip_prefix(name).map(|rest| rest.trim_start_matches(['-', '_', 'v']));
            version.is_some_and(|version| version.is_empty() || Version::parse(version).is_ok())
        };
        let shelves =
            self.given.iter().chain([&self.downloads]).flat_map(|root| walkdir::WalkDir::new(root).max_depth(2));
        let shelved = shelves.flatten().filter(|entry| entry.file_name().to_str().is_some_and(is_engine));
        let shelved = shelved.map(walkdir::DirEntry::into_path).filter(|path| path.is_file());
        crate::on_path(name).into_iter().chain(shelved).collect()
    }

    async fn version(&self, program: &Path) -> Option<Version> {
        let key = (program.to_owned(), program.metadata().ok()?.modified().ok()?);
        let mut versions = self.versions.lock().await;
        if !versions.contains_key(&key) {
            let mut command = Command::new(program);
            command
                .args(["version", "-json"])
                .env_clear()
                .env("CHECKPOINT_DISABLE", "1")
                .current_dir("/")
                .kill_on_drop(true);
            let output = tokio::time::timeout(Duration::from_secs(30), command.output()).await.ok()?.ok()?;
            let answer: serde_json::Value = serde_json::from_slice(&output.stdout).ok()?;
            versions.insert(key.clone(), answer["terraform_version"].as_str()?.parse().ok()?);
        }
        versions.get(&key).cloned()
    }
}
