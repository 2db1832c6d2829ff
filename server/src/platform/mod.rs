//! What every feature shares.

pub(crate) mod blobs;
pub mod body;
pub(crate) mod bus;
pub mod client;
pub(crate) mod db;
pub(crate) mod installation;
mod json_column;
pub(crate) mod keys;
pub(crate) mod links;
pub mod mail;
pub(crate) mod outbound;
pub(crate) mod outbox;
pub mod paging;
pub mod receiver;
pub(crate) mod redis;
mod storage;
pub(crate) mod throttle;

use std::fs::File;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use blobs::Download;
pub use bus::Subscription;
pub use json_column::Json;
pub use storage::Storage;
use terrace_model::limits::Limits;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::telemetry::Metrics;
use crate::workers::admission::Admissions;
use crate::workers::dispatch::Lobby;
use crate::workers::presence::Presence;

pub struct Settings {
    /// The address that people use. Without it, links follow the address of each request.
    pub public_url: Option<Url>,
    /// The names by which configurations may mean this server.
    pub hostnames: Vec<String>,
    /// The certificate that clients must trust, if the server made its own.
    pub own_authority: Option<String>,
    /// How long a CLI may stay silent before its unconfirmed run or unfinished upload expires.
    pub cli_timeout: Duration,
    pub git_poll: Duration,
    pub assessment_interval: Duration,
    pub identity_key_life: Duration,
    pub lease: Duration,
    pub force_cancel_after: Duration,
    pub outbound: OutboundRule,
    /// Whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<ipnet::IpNet>,
    pub mailer: Option<mail::Mailer>,
    pub allow_local_repos: bool,
    pub rate_limit: Option<NonZeroU32>,
    pub redis_url: Option<Secret>,
    /// Admits workers, as a token from `create-worker-token` does.
    pub worker_token: Option<Secret>,
    pub metrics_token: Option<Secret>,
    pub limits: Limits,
    pub retention: Retention,
}

/// How long each kind of blob is kept. `None` is for ever.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    pub logs: Option<Duration>,
    pub plans: Option<Duration>,
    pub archives: Option<Duration>,
    pub states: Option<Duration>,
}

/// The handle that every service takes. Only this crate can reach the stores behind it.
pub struct App {
    pub(crate) db: db::Db,
    pub(crate) blobs: blobs::Blobs,
    pub(crate) keys: keys::Keys,
    pub(crate) redis: Option<Arc<redis::Redis>>,
    pub(crate) metrics: Metrics,
    pub(crate) admissions: Admissions,
    pub(crate) lobby: Lobby,
    pub(crate) presence: Presence,
    pub(crate) throttles: throttle::Throttles,
    pub(crate) readings: crate::logs::Readings,
    pub settings: Settings,
    /// Admits this process's own workers. It is never stored.
    pub builtin_worker_token: Secret,
    /// Canceled when the server is about to stop, so that held requests end.
    pub closing: CancellationToken,
    healthy_since: Mutex<Instant>,
    _directory_lock: File,
}

impl App {
    pub async fn open(storage: &Storage, settings: Settings) -> anyhow::Result<Self> {
        let directory_lock = storage.share()?;
        let (db, keys, blobs) = storage.open().await?;
        let redis = match &settings.redis_url {
            Some(url) => Some(Arc::new(redis::Redis::open(url, keys.clone()).await?)),
            None => None,
        };
        Ok(Self::new(db, keys, blobs, redis, settings, directory_lock))
    }

    /// For a restore, which makes the schema itself and must be alone.
    pub(crate) async fn unmigrated(storage: &Storage, keys: keys::Keys, settings: Settings) -> anyhow::Result<Self> {
        let directory_lock = storage.take_alone()?;
        let blobs = storage.writable(storage.store()?, &keys).await?;
        Ok(Self::new(storage.connect().await?, keys, blobs, None, settings, directory_lock))
    }

    fn new(
        db: db::Db,
        keys: keys::Keys,
        blobs: blobs::Blobs,
        redis: Option<Arc<redis::Redis>>,
        settings: Settings,
        directory_lock: File,
    ) -> Self {
        Self {
            db,
            blobs,
            keys,
            throttles: throttle::Throttles::new(settings.rate_limit, redis.as_ref()),
            redis,
            metrics: Metrics::default(),
            admissions: Admissions::default(),
            lobby: Lobby::default(),
            presence: Presence::default(),
            readings: crate::logs::readings(),
            settings,
            builtin_worker_token: Secret::token("trw_"),
            closing: CancellationToken::new(),
            healthy_since: Mutex::new(Instant::now()),
            _directory_lock: directory_lock,
        }
    }

    /// Notes that workers may have been unable to renew their leases, through no fault of theirs.
    pub(crate) fn stumble(&self) {
        *self.healthy_since.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub(crate) fn healthy_for(&self) -> Duration {
        self.healthy_since.lock().unwrap_or_else(PoisonError::into_inner).elapsed()
    }
}
