//! A worker's own directory. It outlives the process, so a restarted worker finds what it left.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow};
use terrace_model::id::{LeaseId, RepositoryId, RunId, WorkerId};
use terrace_model::wire::Report;

use crate::job_dir::{JobDir, remove_tree};

const RUNS: &str = "runs";
const REPORTS: &str = "reports";
const TREES: &str = "trees";
const REPOSITORIES: &str = "repositories";
const ENGINES: &str = "engines";
const UNDELIVERED: &str = "undelivered";
const KEEP_UNUSED_CACHES: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct WorkDir {
    root: PathBuf,
    pub id: WorkerId,
    _lock: File,
}

impl WorkDir {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        for name in [RUNS, REPORTS, TREES, REPOSITORIES, ENGINES, UNDELIVERED] {
            let created = DirBuilder::new().recursive(true).mode(0o700).create(path.join(name));
            created.with_context(|| format!("Cannot create the work directory {}", path.display()))?;
        }
        let (root, lock) = (path.canonicalize()?, File::open(path)?);
        lock.try_lock()
            .map_err(|_| anyhow!("Another worker is using {}. Give each its own --work-dir.", root.display()))?;
        let id_file = root.join("id");
        let id = match fs::read_to_string(&id_file).ok().and_then(|id| id.parse().ok()) {
            Some(id) => id,
            None => {
                let id = WorkerId::generate();
                fs::write(&id_file, id.to_string())?;
                id
            }
        };
        Ok(Self { root, id, _lock: lock })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn engines(&self) -> PathBuf {
        self.root.join(ENGINES)
    }

    pub fn providers(&self) -> PathBuf {
        self.root.join("providers")
    }

    pub fn repository(&self, id: RepositoryId) -> PathBuf {
        self.root.join(REPOSITORIES).join(id.to_string())
    }

    pub fn job(&self, lease: LeaseId) -> JobDir {
        JobDir::at(self.root.join(RUNS).join(lease.to_string()))
    }

    /// Without a sandbox, a plan and its apply must find the configuration at the same path.
    pub fn stable_tree(&self, run: RunId, plan_attempt: u32) -> PathBuf {
        self.root.join(TREES).join(format!("{run}-{plan_attempt}"))
    }

    /// Where a state goes that the server would not take. Only a person deletes it.
    pub fn undelivered(&self) -> PathBuf {
        self.root.join(UNDELIVERED)
    }

    /// Removes the caches of repositories that have not been looked at for a long time.
    pub fn prune_repositories(&self) -> std::io::Result<()> {
        for cache in fs::read_dir(self.root.join(REPOSITORIES))?.flatten() {
            if cache.metadata()?.modified()?.elapsed().is_ok_and(|unused| unused > KEEP_UNUSED_CACHES) {
                remove_tree(&cache.path())?;
            }
        }
        Ok(())
    }

    pub fn unfinished(&self) -> std::io::Result<BTreeSet<LeaseId>> {
        let entries = fs::read_dir(self.root.join(RUNS))?.chain(fs::read_dir(self.root.join(REPORTS))?);
        Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
    }

    pub fn keep_report(&self, lease: LeaseId, report: &Report) -> std::io::Result<()> {
        fs::write(self.report(lease), serde_json::to_vec(report)?)
    }

    pub fn kept_report(&self, lease: LeaseId) -> Option<Report> {
        serde_json::from_slice(&fs::read(self.report(lease)).ok()?).ok()
    }

    pub fn forget_report(&self, lease: LeaseId) {
        drop(fs::remove_file(self.report(lease)));
    }

    fn report(&self, lease: LeaseId) -> PathBuf {
        self.root.join(REPORTS).join(lease.to_string())
    }
}
