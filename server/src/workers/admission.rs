//! Whose worker is calling, whether it is of a version that may work here, and which job it holds.

use actix_web::dev::Payload;
use actix_web::web::Data;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use terrace_model::id::{LeaseId, PoolId, WorkerId};
use terrace_model::wire::{OLDEST_REVISION, REVISION, REVISION_HEADER};

use super::Held;
use crate::access::bearer_token;
use crate::accounts::token::{self, TokenKind};
use crate::{App, Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The pools of the tokens that were shown in the last second, by digest. A fleet shares a token, and calls often.
pub struct Admissions(moka::sync::Cache<String, Option<PoolId>>);

impl Default for Admissions {
    fn default() -> Self {
        Self(moka::sync::Cache::builder().time_to_live(std::time::Duration::from_secs(1)).build())
    }
}

/// The server, for a request that has shown a worker's token.
pub struct Admitted {
    pub app: Data<App>,
    /// `None` for a shared worker.
    pub pool: Option<PoolId>,
}

impl FromRequest for Admitted {
    type Error = actix_web::Error;
    type Future = LocalBoxFuture<'static, actix_web::Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let (app, secret) = (Data::<App>::extract(request), bearer_token(request));
        Box::pin(async move {
            let (app, secret) = (app.await?, secret?);
            if secret == app.builtin_worker_token || app.settings.worker_token.as_ref() == Some(&secret) {
                return Ok(Self { app, pool: None });
            }
            if let Some(pool) = app.admissions.0.get(&secret.digest()) {
                return Ok(Self { app, pool });
            }
            let found = token::valid(TokenKind::Worker, &secret).one(app.db.reader()).await;
            let token = found.inspect_err(|_| app.stumble()).map_err(Error::from)?.ok_or(Error::Unauthorized)?;
            app.admissions.0.insert(token.digest.clone(), token.pool_id);
            token::note_use(&app, &token).await;
            Ok(Self { app, pool: token.pool_id })
        })
    }
}

impl Admitted {
    /// To a token of another pool, the lease does not exist.
    pub(super) async fn job(&self, lease: LeaseId) -> Result<Held> {
        let job = super::find(&self.app, lease).await?;
        if job.pool_id != self.pool {
            return Err(Error::LeaseLost);
        }
        if let Some(run) = job.run_id {
            tracing::Span::current().record("run_id", tracing::field::display(run));
        }
        Ok(Held { lease, job })
    }

    /// A worker chooses its own id, so an agent could otherwise pose as one of another pool.
    pub fn worker(&self, claimed: WorkerId) -> WorkerId {
        self.pool.map_or(claimed, |pool| WorkerId::derived(pool, &claimed.to_string()))
    }
}

/// Asked only of those who want a new job, so that an upgrade never keeps a running one from being delivered.
pub fn check_revision(request: &HttpRequest) -> Result<()> {
    let header = request.headers().get(REVISION_HEADER).and_then(|header| header.to_str().ok()?.parse::<u32>().ok());
    match header.unwrap_or(0) {
        theirs if theirs < OLDEST_REVISION => Err(incompatible("older than the server accepts", "the worker")),
        theirs if theirs > REVISION => Err(incompatible("newer than the server", "the server first")),
        _ => Ok(()),
    }
}

pub fn incompatible(how: &str, upgrade: &str) -> Error {
    Error::Malformed(format!("This worker's version is {how}, which is Terrace {VERSION}. Upgrade {upgrade}."))
}
