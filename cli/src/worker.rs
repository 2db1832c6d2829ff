//! `terrace worker`, and the flags that the worker inside `serve` shares with it.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, ValueEnum};
use terrace_model::secret::Secret;
use terrace_worker::{Allowance, Config, Drain, Isolation, Mount, Registry, Releases, Worker};
use url::Url;

use crate::flags::{duration, http_url};
use crate::signals::Signals;

#[derive(Args)]
pub struct Standalone {
    /// The server
    #[arg(long, env = "TERRACE_URL", value_parser = http_url)]
    url: Url,
    /// An agent pool's, or one from `terrace admin create-worker-token`
    #[arg(long, env = "TERRACE_TOKEN", hide_env_values = true)]
    token: Secret,
    /// Keeps running jobs and caches. Use the same one after a restart
    #[arg(long, env = "TERRACE_WORK_DIR", value_name = "DIR")]
    work_dir: PathBuf,
    /// Certificates to trust for the server, such as the ca.pem of --tls-self-signed
    #[arg(long, env = "TERRACE_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Takes one job, then exits
    #[arg(long, env = "TERRACE_ONCE", value_parser = clap::builder::BoolishValueParser::new())]
    once: bool,
    /// Exits after this long without a job
    #[arg(long, env = "TERRACE_MAX_IDLE", value_parser = duration, value_name = "TIME")]
    max_idle: Option<Duration>,
    #[command(flatten)]
    worker: WorkerFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Sandbox {
    Bubblewrap,
    None,
}

#[derive(Args)]
#[command(next_help_heading = "Worker")]
pub struct WorkerFlags {
    /// How many plans and applies run at once. With `serve`, 0 starts no worker
    #[arg(long, env = "TERRACE_WORKERS", default_value = "2", value_name = "N")]
    pub workers: u16,
    /// How many checkouts run beside them
    #[arg(long, env = "TERRACE_CHECKOUTS", default_value = "2", value_name = "N")]
    checkouts: u16,
    /// The worker's name on run pages [default: the host's name]
    #[arg(long, env = "TERRACE_WORKER_NAME", value_name = "NAME")]
    worker_name: Option<String>,
    /// Engines to use besides those on PATH
    #[arg(long, env = "TERRACE_ENGINE_DIR", value_name = "DIR")]
    engine_dir: Option<PathBuf>,
    /// A read-only provider mirror
    #[arg(long, env = "TERRACE_PROVIDER_DIR", value_name = "DIR")]
    provider_dir: Option<PathBuf>,
    /// A further provider registry to cache, or a stand-in for a public one, with its providers.v1 address
    #[arg(long, env = "TERRACE_PROVIDER_REGISTRY", value_delimiter = ',', value_name = "HOST=URL")]
    provider_registry: Vec<Registry>,
    /// A mirror of OpenTofu's releases
    #[arg(long, env = "TERRACE_TOFU_RELEASES_URL", hide_env_values = true, value_name = "URL")]
    tofu_releases_url: Option<Url>,
    /// A mirror of Terraform's releases
    #[arg(long, env = "TERRACE_TERRAFORM_RELEASES_URL", hide_env_values = true, value_name = "URL")]
    terraform_releases_url: Option<Url>,
    /// How runs are isolated
    #[arg(long, env = "TERRACE_SANDBOX", default_value = "bubblewrap")]
    sandbox: Sandbox,
    /// A further path that every run sees
    #[arg(long, env = "TERRACE_SANDBOX_MOUNT", value_delimiter = ',', value_name = "PATH[:rw]")]
    sandbox_mount: Vec<Mount>,
    /// The user and group id of runs when the worker is root
    #[arg(long, env = "TERRACE_SANDBOX_USER", default_value = "65534", value_parser = clap::value_parser!(u32).range(1..), value_name = "ID")]
    sandbox_user: u32,
    /// The memory that one run may use
    #[arg(long, env = "TERRACE_MAX_RUN_MEMORY", value_name = "SIZE")]
    max_run_memory: Option<ByteSize>,
    /// The processes that one run may have
    #[arg(long, env = "TERRACE_MAX_RUN_PROCESSES", default_value = "1024", value_name = "N")]
    max_run_processes: u64,
    /// The disk space that one run may use
    #[arg(long, env = "TERRACE_MAX_RUN_DISK", value_name = "SIZE")]
    max_run_disk: Option<ByteSize>,
    /// After SIGTERM, how long running jobs get before they are interrupted
    #[arg(long, env = "TERRACE_DRAIN_TIMEOUT", default_value = "10m", value_parser = duration, value_name = "TIME")]
    pub drain_timeout: Duration,
}

impl WorkerFlags {
    pub fn config(self, work_dir: PathBuf, hidden: Vec<PathBuf>) -> Config {
        Config {
            work_dir,
            name: self.worker_name.unwrap_or_else(host_name),
            slots: self.workers,
            checkout_slots: self.checkouts,
            max_idle: None,
            once: false,
            engine_dir: self.engine_dir,
            provider_dir: self.provider_dir,
            provider_registries: self.provider_registry,
            ca_file: None,
            releases: Releases { tofu: self.tofu_releases_url, terraform: self.terraform_releases_url },
            isolation: Isolation {
                bubblewrap: self.sandbox == Sandbox::Bubblewrap,
                mounts: self.sandbox_mount,
                hidden,
                user: self.sandbox_user,
            },
            allowance: Allowance {
                memory: self.max_run_memory.map(|size| size.0),
                processes: self.max_run_processes,
                disk: self.max_run_disk.map(|size| size.0),
            },
        }
    }
}

pub fn host_name() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

impl Standalone {
    pub async fn run(self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.worker.workers > 0 || self.worker.checkouts > 0,
            "--workers and --checkouts cannot both be 0."
        );
        let (signals, drain, timeout) = (Signals::listen()?, Drain::default(), self.worker.drain_timeout);
        let config = Config {
            once: self.once,
            max_idle: self.max_idle,
            ca_file: self.ca_file,
            ..self.worker.config(self.work_dir, Vec::new())
        };
        let worker = Worker::new(config, self.url, self.token.expose().trim().into(), drain.clone())?;
        tokio::select! {
            outcome = worker.run() => outcome,
            forced = signals.drive(&drain, timeout) => Err(forced),
        }
    }
}
