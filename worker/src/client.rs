//! The worker protocol. Every call is safe to repeat, and is repeated for as long as the server is away.

use std::fmt::Display;
use std::fs::File;
use std::io::Seek;
use std::path::Path;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use terrace_model::id::{LeaseId, WorkerId};
use terrace_model::secret::Secret;
use terrace_model::wire::{self, Artifact, Claim, Directive, Job, JobKind, Report, Start, Welcome};
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;
use url::Url;

/// Longer than the server holds any call.
const PATIENCE: Duration = Duration::from_secs(45);
const UPLOAD_TIME: Duration = Duration::from_secs(1800);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The server has taken this job back.")]
    LeaseLost,
    #[error(
        "The server does not accept this worker's token. Make one on its agent pool's page, or with `terrace admin create-worker-token`."
    )]
    Unauthorized,
    #[error("{0}")]
    Refused(String),
    #[error("The server does not answer: {0:#}")]
    Away(anyhow::Error),
    #[error(transparent)]
    Local(#[from] std::io::Error),
}

impl From<reqwest::Error> for Error {
    fn from(cause: reqwest::Error) -> Self {
        Self::Away(cause.without_url().into())
    }
}

type Result<T> = std::result::Result<T, Error>;

#[derive(Clone)]
pub struct Server {
    calls: Client,
    /// Has no read timeout, which would count the time spent sending.
    uploads: Client,
    url: Url,
    token: Secret,
    /// Short enough that a connection which has silently died does not cost the lease.
    renewal_patience: Duration,
}

#[derive(Clone)]
pub struct Lease {
    server: Server,
    pub id: LeaseId,
}

impl Server {
    pub fn new(url: Url, token: Secret, authority: Option<&[u8]>) -> anyhow::Result<Self> {
        let trusted = Certificate::from_pem_bundle(authority.unwrap_or_default()).unwrap_or_default();
        anyhow::ensure!(authority.is_none() || !trusted.is_empty(), "--ca-file has no certificate in PEM form.");
        let client = || {
            let client = Client::builder().connect_timeout(Duration::from_secs(10));
            // A plain-http worker should start on a system that has no certificates.
            let client = if url.scheme() == "http" {
                client.tls_certs_only([])
            } else {
                client.tls_certs_merge(trusted.clone())
            };
            if matches!(url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost")) { client.no_proxy() } else { client }
        };
        let (calls, uploads) = (client().read_timeout(PATIENCE).build()?, client().timeout(UPLOAD_TIME).build()?);
        Ok(Self { calls, uploads, url, token, renewal_patience: PATIENCE })
    }

    pub fn base_url(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }

    pub async fn greet(&mut self) -> Result<()> {
        let asking =
            || async { Ok(send(self.request(&self.calls, Method::GET, "hello")).await?.json::<Welcome>().await?) };
        self.renewal_patience = persist(asking).await?.lease * 2 / 5;
        Ok(())
    }

    /// Only a courtesy: a worker that says nothing is missed within a minute.
    pub async fn take_leave(&self, id: WorkerId) {
        let request = self.request(&self.calls, Method::DELETE, format_args!("workers/{id}"));
        drop(send(request.timeout(Duration::from_secs(2))).await);
    }

    pub fn lease(&self, id: LeaseId) -> Lease {
        Lease { server: self.clone(), id }
    }

    fn request(&self, client: &Client, method: Method, path: impl Display) -> RequestBuilder {
        client
            .request(method, format!("{}{}/{path}", self.base_url(), wire::BASE_PATH))
            .bearer_auth(self.token.expose())
            .header(wire::REVISION_HEADER, wire::REVISION)
    }
}

impl Lease {
    /// `None` if no job came while the server held the call.
    pub async fn claim(&self, claim: &Claim) -> Result<Option<JobKind>> {
        self.call(Method::PUT, "", claim).await
    }

    pub async fn start(&self, engine_token: &Secret) -> Result<Job> {
        self.call(Method::POST, "/start", &Start { token_digest: engine_token.digest() }).await
    }

    pub async fn renew(&self, seen: Directive) -> Result<Directive> {
        let request = || self.request(Method::POST, "/renew").json(&seen).timeout(self.server.renewal_patience);
        persist(|| async { Ok(send(request()).await?.json().await?) }).await
    }

    pub async fn write_log(&self, offset: u64, bytes: Bytes) -> Result<()> {
        persist(|| send(self.request(Method::PUT, format_args!("/log?offset={offset}")).body(bytes.clone())))
            .await
            .map(drop)
    }

    /// The job is over either way: the server takes the report, or had it already.
    pub async fn finish(&self, report: &Report) -> Result<()> {
        match persist(|| send(self.request(Method::POST, "/finish").json(report))).await {
            Ok(_) | Err(Error::LeaseLost) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Returns the file's SHA-256.
    pub async fn download(&self, artifact: Artifact, to: &Path) -> Result<String> {
        persist(|| async {
            let request = self.request(Method::GET, format_args!("/artifacts/{artifact}"));
            let mut response = send(request).await?;
            let (mut file, mut hash) = (tokio::fs::File::create(to).await?, Sha256::new());
            while let Some(piece) = response.chunk().await? {
                hash.update(&piece);
                file.write_all(&piece).await?;
            }
            file.flush().await?;
            Ok(hex::encode(hash.finalize()))
        })
        .await
    }

    pub async fn upload(&self, artifact: Artifact, file: &File) -> Result<()> {
        self.put_file(format!("artifacts/{artifact}"), file).await
    }

    pub async fn upload_archive(&self, tip: usize, file: &File) -> Result<()> {
        self.put_file(format!("archives/{tip}"), file).await
    }

    async fn put_file(&self, name: String, file: &File) -> Result<()> {
        persist(|| async {
            let mut file = file.try_clone()?;
            file.rewind()?;
            let request = self.server.request(&self.server.uploads, Method::PUT, format!("leases/{}/{name}", self.id));
            let request = request.header(CONTENT_LENGTH, file.metadata()?.len());
            let content = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 * 1024);
            send(request.body(reqwest::Body::wrap_stream(content))).await.map(drop)
        })
        .await
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &(impl Serialize + Sync)) -> Result<T> {
        persist(|| async { Ok(send(self.request(method.clone(), path).json(body)).await?.json().await?) }).await
    }

    fn request(&self, method: Method, path: impl Display) -> RequestBuilder {
        self.server.request(&self.server.calls, method, format_args!("leases/{}{path}", self.id))
    }
}

async fn persist<T, F: Future<Output = Result<T>>>(attempt: impl FnMut() -> F) -> Result<T> {
    let (shortest, longest) = (Duration::from_millis(50), Duration::from_millis(500));
    let pauses = ExponentialBuilder::new().with_min_delay(shortest).with_max_delay(longest).with_jitter();
    let mut failures = 0u32;
    let complain = |error: &Error, _| {
        failures += 1;
        if failures.is_power_of_two() {
            tracing::warn!("{error}. Trying again.");
        }
    };
    attempt.retry(pauses.without_max_times()).when(|error| matches!(error, Error::Away(_))).notify(complain).await
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    match response.status() {
        status if status.is_success() => Ok(response),
        StatusCode::GONE => Err(Error::LeaseLost),
        StatusCode::UNAUTHORIZED => Err(Error::Unauthorized),
        status => {
            let body: serde_json::Value = response.json().await.unwrap_or_default();
            // An answer that is not in Terrace's form comes from a proxy in front of a server that is away.
            match body["errors"][0]["detail"].as_str() {
                Some(detail) if status.is_client_error() => Err(Error::Refused(detail.to_owned())),
                None if status == StatusCode::PAYLOAD_TOO_LARGE => {
                    Err(Error::Refused("A proxy refused an upload as too large.".to_owned()))
                }
                _ => Err(Error::Away(anyhow::anyhow!("it says {status}"))),
            }
        }
    }
}
