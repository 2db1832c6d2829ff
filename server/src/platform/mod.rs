//! What every feature shares.

pub(crate) mod blobs;
pub(crate) mod body;
pub(crate) mod bus;
pub(crate) mod db;
mod json_column;
pub(crate) mod keys;
pub(crate) mod links;
pub(crate) mod outbox;
pub mod paging;
mod storage;
pub(crate) mod throttle;

use std::num::NonZeroU32;
use std::time::Duration;

pub use blobs::Download;
pub use bus::Subscription;
pub use json_column::Json;
pub use storage::Storage;
use terrace_model::limits::Limits;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;
use tokio_util::sync::CancellationToken;
use url::Url;

pub struct Settings {
    /// The address that people use. Without it, links follow the address of each request.
    pub public_url: Option<Url>,
    pub git_poll: Duration,
    pub lease: Duration,
    pub force_cancel_after: Duration,
    pub outbound: OutboundRule,
    pub allow_local_repos: bool,
    pub rate_limit: Option<NonZeroU32>,
    pub limits: Limits,
}

/// The handle that every service takes. Only this crate can reach the stores behind it.
pub struct App {
    pub(crate) db: db::Db,
    pub(crate) blobs: blobs::Blobs,
    pub(crate) keys: keys::Keys,
    pub(crate) throttles: throttle::Throttles,
    pub settings: Settings,
    /// Admits this process's own workers. It is never stored.
    pub builtin_worker_token: Secret,
    /// Canceled when the server is about to stop, so that held requests end.
    pub closing: CancellationToken,
}

impl App {
    pub async fn open(storage: &Storage, settings: Settings) -> anyhow::Result<Self> {
        let (db, keys, blobs) = storage.open().await?;
        Ok(Self {
            db,
            blobs,
            keys,
            throttles: throttle::Throttles::new(settings.rate_limit),
            settings,
            builtin_worker_token: Secret::token("trw_"),
            closing: CancellationToken::new(),
        })
    }
}
