//! The flags that several commands share. Each is also an environment variable.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, FromArgMatches};
use ipnet::IpNet;
use terrace_model::limits::Limits;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;
use terrace_server::platform::mail::Mailer;
use terrace_server::platform::{Retention, Settings, Storage};
use url::Url;

#[derive(Args)]
#[command(next_help_heading = "Storage")]
pub struct StorageFlags {
    /// Holds the blobs, and by default the database and the key
    #[arg(long, env = "TERRACE_DATA_DIR", default_value = "terrace-data", value_name = "DIR", global = true)]
    data_dir: PathBuf,
    /// PostgreSQL in place of SQLite: postgres://user:password@host/database
    #[arg(long, env = "TERRACE_DATABASE_URL", hide_env_values = true, value_name = "URL", global = true)]
    database_url: Option<Secret>,
    /// The most connections to PostgreSQL
    #[arg(long, env = "TERRACE_DATABASE_CONNECTIONS", default_value = "16", value_parser = clap::value_parser!(u32).range(4..=1000), value_name = "N", global = true)]
    database_connections: u32,
    /// A bucket for the blobs in place of the directory: s3://bucket/prefix. It takes the usual AWS_ variables
    #[arg(long, env = "TERRACE_STORAGE_URL", hide_env_values = true, value_name = "URL", global = true)]
    storage_url: Option<Secret>,
    /// Redis or Valkey, through which several servers wake each other and share rate limits
    #[arg(long, env = "TERRACE_REDIS_URL", hide_env_values = true, value_name = "URL", global = true)]
    pub redis_url: Option<Secret>,
    /// The main key [default: DIR/secret.key; required with PostgreSQL]
    #[arg(long, env = "TERRACE_SECRET_KEY_FILE", value_name = "FILE", global = true)]
    secret_key_file: Option<PathBuf>,
}

impl From<StorageFlags> for Storage {
    fn from(flags: StorageFlags) -> Self {
        Self {
            data_dir: flags.data_dir,
            database_url: flags.database_url,
            database_connections: flags.database_connections,
            bucket_url: flags.storage_url,
            key_file: flags.secret_key_file,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct SettingsFlags {
    /// The address that people use [default: the address of each request]
    #[arg(long, env = "TERRACE_URL", value_parser = http_url)]
    url: Option<Url>,
    /// How often each repository is polled
    #[arg(long, env = "TERRACE_GIT_POLL", default_value = "30s", value_parser = duration, value_name = "TIME")]
    git_poll: Duration,
    /// How long a silent worker keeps its job
    #[arg(long, env = "TERRACE_LEASE", default_value = "30s", value_parser = duration, value_name = "TIME")]
    lease: Duration,
    /// How long after a cancel a run can be force-canceled
    #[arg(long, env = "TERRACE_FORCE_CANCEL_AFTER", default_value = "1m", value_parser = duration, value_name = "TIME")]
    force_cancel_after: Duration,
    /// How long a CLI may be silent before its unconfirmed run or unfinished upload expires
    #[arg(long, env = "TERRACE_CLI_TIMEOUT", default_value = "1h", value_parser = duration, value_name = "TIME")]
    cli_timeout: Duration,
    /// How often a workspace that asks for it is checked for drift
    #[arg(long, env = "TERRACE_ASSESSMENT_INTERVAL", default_value = "24h", value_parser = duration, value_name = "TIME")]
    assessment_interval: Duration,
    /// How long one key signs the runs' identity tokens
    #[arg(long, env = "TERRACE_IDENTITY_KEY_LIFE", default_value = "30d", value_parser = duration, value_name = "TIME")]
    identity_key_life: Duration,
    /// A reverse proxy, whose X-Forwarded-For says where a request came from
    #[arg(long, env = "TERRACE_TRUSTED_PROXY", value_delimiter = ',', value_parser = range, value_name = "CIDR")]
    trusted_proxy: Vec<IpNet>,
    /// The mail server: smtps://user:password@host, or smtp://host:587?tls=required
    #[arg(long, env = "TERRACE_SMTP_URL", hide_env_values = true, value_name = "URL", requires_all = ["url", "smtp_from"])]
    smtp_url: Option<Secret>,
    /// The sender of Terrace's email
    #[arg(long, env = "TERRACE_SMTP_FROM", value_name = "ADDRESS")]
    smtp_from: Option<String>,
    /// A loopback or link-local range that repositories, sign-in providers, webhooks, run tasks and Vault may be in
    #[arg(long, env = "TERRACE_OUTBOUND_ALLOW", value_delimiter = ',', value_parser = range, value_name = "CIDR")]
    outbound_allow: Vec<IpNet>,
    /// Lets workspaces follow file:// repositories on the workers' disks
    #[arg(long, env = "TERRACE_ALLOW_LOCAL_REPOS", value_parser = clap::builder::BoolishValueParser::new())]
    allow_local_repos: bool,
    /// Requests a second for each token; 0 is off
    #[arg(long, env = "TERRACE_RATE_LIMIT", default_value = "100", value_name = "N")]
    rate_limit: u32,
    /// A token of your own choosing that admits workers, for a deployment that gives both sides one secret
    #[arg(long, env = "TERRACE_WORKER_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    worker_token: Option<Secret>,
    /// A token of your own choosing that opens /metrics
    #[arg(long, env = "TERRACE_METRICS_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    metrics_token: Option<Secret>,
    #[command(flatten)]
    limits: LimitFlags,
    #[command(flatten)]
    retention: RetentionFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct LimitFlags {
    /// A configuration archive, packed
    #[arg(long, env = "TERRACE_MAX_ARCHIVE_SIZE", default_value = "500MB", value_name = "SIZE")]
    max_archive_size: ByteSize,
    /// A configuration, unpacked
    #[arg(long, env = "TERRACE_MAX_UNPACKED_SIZE", default_value = "2GB", value_name = "SIZE")]
    max_unpacked_size: ByteSize,
    /// Files in a configuration
    #[arg(long, env = "TERRACE_MAX_FILES", default_value = "200000", value_name = "N")]
    max_files: u64,
    /// A state
    #[arg(long, env = "TERRACE_MAX_STATE_SIZE", default_value = "256MB", value_name = "SIZE")]
    max_state_size: ByteSize,
    /// A plan, and its JSON
    #[arg(long, env = "TERRACE_MAX_PLAN_SIZE", default_value = "256MB", value_name = "SIZE")]
    max_plan_size: ByteSize,
    /// The log of one phase; past it the middle is dropped
    #[arg(long, env = "TERRACE_MAX_LOG_SIZE", default_value = "256MB", value_name = "SIZE")]
    max_log_size: ByteSize,
    /// A variable's value
    #[arg(long, env = "TERRACE_MAX_VARIABLE_SIZE", default_value = "256KB", value_name = "SIZE")]
    max_variable_size: ByteSize,
    /// A JSON request or a form
    #[arg(long, env = "TERRACE_MAX_REQUEST_SIZE", default_value = "2MB", value_name = "SIZE")]
    max_request_size: ByteSize,
    /// A webhook's body
    #[arg(long, env = "TERRACE_MAX_WEBHOOK_SIZE", default_value = "25MB", value_name = "SIZE")]
    max_webhook_size: ByteSize,
    /// A version of a registry module, unpacked
    #[arg(long, env = "TERRACE_MAX_MODULE_SIZE", default_value = "100MB", value_name = "SIZE")]
    max_module_size: ByteSize,
    /// The files of a policy or a policy set
    #[arg(long, env = "TERRACE_MAX_POLICY_SIZE", default_value = "2MB", value_name = "SIZE")]
    max_policy_size: ByteSize,
    /// The memory of the process that evaluates a plan's policies
    #[arg(long, env = "TERRACE_MAX_POLICY_MEMORY", default_value = "2GB", value_name = "SIZE")]
    max_policy_memory: ByteSize,
    /// One policy's evaluation
    #[arg(long, env = "TERRACE_MAX_POLICY_TIME", default_value = "30s", value_parser = duration, value_name = "TIME")]
    max_policy_time: Duration,
    /// A run task's silence. One that reports that it is still running gets up to six times as long
    #[arg(long, env = "TERRACE_MAX_TASK_TIME", default_value = "10m", value_parser = duration, value_name = "TIME")]
    max_task_time: Duration,
    /// A plan
    #[arg(long, env = "TERRACE_MAX_PLAN_TIME", default_value = "2h", value_parser = duration, value_name = "TIME")]
    max_plan_time: Duration,
    /// An apply
    #[arg(long, env = "TERRACE_MAX_APPLY_TIME", default_value = "24h", value_parser = duration, value_name = "TIME")]
    max_apply_time: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Retention (by default everything is kept)")]
struct RetentionFlags {
    /// How long the logs of finished runs are kept
    #[arg(long, env = "TERRACE_KEEP_LOGS", value_parser = duration, value_name = "TIME")]
    keep_logs: Option<Duration>,
    /// How long the plans of finished runs are kept
    #[arg(long, env = "TERRACE_KEEP_PLANS", value_parser = duration, value_name = "TIME")]
    keep_plans: Option<Duration>,
    /// How long configuration archives are kept; a workspace's latest always is
    #[arg(long, env = "TERRACE_KEEP_ARCHIVES", value_parser = duration, value_name = "TIME")]
    keep_archives: Option<Duration>,
    /// How long earlier state versions are kept; the current one always is
    #[arg(long, env = "TERRACE_KEEP_STATES", value_parser = duration, value_name = "TIME")]
    keep_states: Option<Duration>,
}

impl SettingsFlags {
    /// For commands that open an installation without serving it.
    pub fn defaults() -> anyhow::Result<Self> {
        Ok(Self::from_arg_matches(
            &Self::augment_args(clap::Command::new("terrace")).try_get_matches_from(["terrace"])?,
        )?)
    }
}

impl TryFrom<SettingsFlags> for Settings {
    type Error = anyhow::Error;

    fn try_from(flags: SettingsFlags) -> anyhow::Result<Self> {
        let (limits, keep) = (flags.limits, flags.retention);
        Ok(Self {
            mailer: flags.smtp_url.zip(flags.smtp_from).map(|(url, from)| Mailer::new(&url, &from)).transpose()?,
            trusted_proxies: flags.trusted_proxy,
            hostnames: flags.url.iter().map(|url| url.authority().to_owned()).collect(),
            public_url: flags.url,
            own_authority: None,
            cli_timeout: flags.cli_timeout,
            git_poll: flags.git_poll,
            assessment_interval: flags.assessment_interval,
            identity_key_life: flags.identity_key_life,
            lease: flags.lease,
            force_cancel_after: flags.force_cancel_after,
            outbound: OutboundRule { allow: flags.outbound_allow },
            allow_local_repos: flags.allow_local_repos,
            rate_limit: NonZeroU32::new(flags.rate_limit),
            redis_url: None,
            worker_token: flags.worker_token.map(|token| strong("--worker-token", &token)).transpose()?,
            metrics_token: flags.metrics_token.map(|token| strong("--metrics-token", &token)).transpose()?,
            limits: Limits {
                archive: limits.max_archive_size.0,
                unpacked: limits.max_unpacked_size.0,
                files: limits.max_files,
                state: limits.max_state_size.0,
                plan: limits.max_plan_size.0,
                log: limits.max_log_size.0,
                variable: limits.max_variable_size.0,
                request: limits.max_request_size.0,
                webhook: limits.max_webhook_size.0,
                policies: limits.max_policy_size.0,
                module: limits.max_module_size.0,
                policy_memory: limits.max_policy_memory.0,
                policy_time: limits.max_policy_time,
                task_time: limits.max_task_time,
                plan_time: limits.max_plan_time,
                apply_time: limits.max_apply_time,
            },
            retention: Retention {
                logs: keep.keep_logs,
                plans: keep.keep_plans,
                archives: keep.keep_archives,
                states: keep.keep_states,
            },
        })
    }
}

/// Not a value parser, whose error would repeat the token.
fn strong(flag: &str, token: &Secret) -> anyhow::Result<Secret> {
    let token = terrace_model::names::trim(token.expose());
    let is_strong = token.len() >= 32 && token.bytes().all(|byte| byte.is_ascii_graphic());
    anyhow::ensure!(
        is_strong,
        "{flag} needs at least 32 characters and no spaces. Make one with `openssl rand -hex 32`."
    );
    Ok(token.into())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    let usable = Duration::from_millis(1)..=Duration::from_secs(100 * 366 * 24 * 3600);
    let parsed = humantime::parse_duration(text).map_err(|cause| cause.to_string())?;
    Some(parsed).filter(|time| usable.contains(time)).ok_or_else(|| "it must be between 1ms and 100years".to_owned())
}

pub fn http_url(text: &str) -> Result<Url, String> {
    let is_usable =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.username().is_empty();
    Url::parse(text).ok().filter(is_usable).ok_or_else(|| "it must look like https://terrace.example.com".to_owned())
}

fn range(text: &str) -> Result<IpNet, String> {
    let single = || text.trim().parse::<std::net::IpAddr>().map(IpNet::from);
    text.trim()
        .parse()
        .or_else(|_| single())
        .map_err(|_| "it must be an address or a range such as 127.0.0.0/8".to_owned())
}
