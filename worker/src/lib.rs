//! Checks out commits and runs the engines. It knows the server only through the worker protocol.

mod archive;
#[cfg(test)]
mod archive_tests;
mod checkout;
mod client;
mod engines;
mod fetching;
mod heartbeat;
mod job_dir;
mod providers;
mod run;
mod sandbox;
mod slots;
pub mod supervisor;
mod work_dir;

use std::path::PathBuf;

use anyhow::Context;
pub use engines::Releases;
pub use providers::Registry;
pub use sandbox::{Isolation, Mount};
pub use supervisor::Allowance;
use terrace_model::secret::Secret;
use tokio_util::sync::CancellationToken;
use url::Url;

pub struct Config {
    pub work_dir: PathBuf,
    pub name: String,
    /// How many plans and applies run at once.
    pub slots: u16,
    pub checkout_slots: u16,
    /// Stop after this long without a job.
    pub max_idle: Option<std::time::Duration>,
    /// Take one job, then stop.
    pub once: bool,
    pub engine_dir: Option<PathBuf>,
    pub provider_dir: Option<PathBuf>,
    /// Besides the public ones, or in their place.
    pub provider_registries: Vec<Registry>,
    /// Certificates to trust for the server, besides the system's.
    pub ca_file: Option<PathBuf>,
    pub releases: Releases,
    pub isolation: Isolation,
    pub allowance: Allowance,
}

/// The two steps of stopping a worker.
#[derive(Clone, Default)]
pub struct Drain {
    /// No new job is taken.
    pub begun: CancellationToken,
    /// Running engines are interrupted, so that they save.
    pub overdue: CancellationToken,
}

pub struct Worker {
    config: Config,
    server: client::Server,
    authority: Option<Vec<u8>>,
    work_dir: work_dir::WorkDir,
    engines: engines::Engines,
    providers: providers::Cache,
    sandbox: sandbox::Sandbox,
    drain: Drain,
}

/// Fails, naming the fix, where runs could not be isolated as asked.
pub fn check_isolation(isolation: &Isolation) -> anyhow::Result<()> {
    sandbox::Sandbox::new(isolation).map(drop)
}

impl Worker {
    pub fn new(mut config: Config, url: Url, token: Secret, drain: Drain) -> anyhow::Result<Self> {
        for (flag, directory) in
            [("--engine-dir", &mut config.engine_dir), ("--provider-dir", &mut config.provider_dir)]
        {
            if let Some(path) = directory {
                *path = path.canonicalize().with_context(|| format!("Cannot open {flag} {}", path.display()))?;
            }
        }
        let work_dir = work_dir::WorkDir::open(&config.work_dir)?;
        config.isolation.hidden.push(work_dir.root().to_owned());
        work_dir.prune_repositories()?;
        checkout::prepare_library()?;
        let read =
            |path: &PathBuf| std::fs::read(path).with_context(|| format!("Cannot read --ca-file {}", path.display()));
        let authority = config.ca_file.as_ref().map(read).transpose()?;
        Ok(Self {
            server: client::Server::new(url, token, authority.as_deref())?,
            authority,
            engines: engines::Engines::new(config.engine_dir.clone(), work_dir.engines(), config.releases.clone()),
            providers: providers::Cache::open(work_dir.providers(), &config.provider_registries)?,
            sandbox: sandbox::Sandbox::new(&config.isolation)?,
            work_dir,
            config,
            drain,
        })
    }

    /// Works until it is drained.
    pub async fn run(self) -> anyhow::Result<()> {
        slots::run(self).await
    }
}

/// Runs file or git work off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

/// Every file of this name on `PATH`, in order.
fn on_path(name: &str) -> Vec<PathBuf> {
    let directories = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&directories).map(|directory| directory.join(name)).filter(|path| path.is_file()).collect()
}
