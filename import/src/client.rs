//! One API, with its paging, its rate limit, and a network that fails.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, anyhow};
use backon::{ExponentialBuilder, Retryable};
use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use reqwest::{Certificate, Method, RequestBuilder};
use serde::Deserialize;
use serde_json::Value;
use terrace_model::names::plain;
use terrace_model::secret::Secret;
use url::Url;

use crate::resource::Resource;

const PATIENCE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub struct Endpoint {
    pub url: Url,
    pub token: Secret,
    /// In PEM form, to trust besides the system's.
    pub certificates: Vec<u8>,
}

/// Asking again would not help.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    pub status: u16,
    pub detail: String,
    /// The attribute that is at fault.
    pub field: Option<String>,
}

impl Refusal {
    pub fn of_ours(detail: impl Into<String>) -> anyhow::Error {
        Self { status: 0, detail: detail.into(), field: None }.into()
    }

    pub fn has(error: &anyhow::Error, status: u16) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.status == status)
    }

    fn of_answer(status: u16, body: &[u8]) -> Self {
        let error = &serde_json::from_slice::<Value>(body).unwrap_or_default()["errors"][0];
        let said = [&error["detail"], &error["title"], error].into_iter().find_map(Value::as_str);
        let field = error["source"]["pointer"].as_str().and_then(|pointer| pointer.strip_prefix("/data/attributes/"));
        Self {
            status,
            detail: plain(&format!("{:.500} ({status})", said.unwrap_or("Refused"))),
            field: field.map(str::to_owned),
        }
    }
}

/// The request was not carried out.
#[derive(Debug, thiserror::Error)]
#[error("It keeps saying that there are too many requests")]
struct Limited(Option<Duration>);

/// Nobody knows whether the request was carried out.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lost(pub String);

pub fn pauses() -> ExponentialBuilder {
    let first = ExponentialBuilder::new().with_min_delay(Duration::from_millis(50));
    first.with_max_delay(Duration::from_secs(30)).with_max_times(14).with_jitter()
}

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Secret,
    /// Until then, a failure to connect is more likely a wrong address than a passing fault.
    has_answered: Cell<bool>,
}

impl Client {
    pub fn new(Endpoint { url, token, certificates }: &Endpoint) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder().connect_timeout(Duration::from_secs(10)).read_timeout(PATIENCE);
        let http = http.tls_certs_merge(Certificate::from_pem_bundle(certificates)?).user_agent("terrace-import");
        Ok(Self {
            http: http.build()?,
            url: url.join("/api/v2/")?,
            token: token.clone(),
            has_answered: Cell::new(false),
        })
    }

    pub async fn read(&self, path: &str) -> anyhow::Result<Resource> {
        resource(&self.repeat(Method::GET, self.address(path)?, Bytes::new()).await?)
    }

    pub async fn list(&self, path: &str) -> anyhow::Result<Vec<Resource>> {
        #[derive(Deserialize)]
        struct Page {
            data: Vec<Resource>,
            #[serde(default)]
            meta: Value,
        }
        let (mut all, mut seen, mut next) = (Vec::new(), BTreeSet::new(), Some(1));
        while let Some(number) = next {
            let mut url = self.address(path)?;
            url.query_pairs_mut().append_pair("page[size]", "100").append_pair("page[number]", &number.to_string());
            let Page { data, meta } = parse(&self.repeat(Method::GET, url, Bytes::new()).await?)?;
            // Something new at the top pushes a page's last onto the next.
            all.extend(data.into_iter().filter(|one| seen.insert(one.id.clone())));
            next = meta["pagination"]["next-page"].as_u64().filter(|&next| next > number);
        }
        Ok(all)
    }

    /// For what an older server, or a smaller plan, lacks.
    pub async fn list_if_any(&self, path: &str) -> anyhow::Result<Vec<Resource>> {
        self.list(path).await.or_else(|error| if Refusal::has(&error, 404) { Ok(Vec::new()) } else { Err(error) })
    }

    pub fn address(&self, path: &str) -> anyhow::Result<Url> {
        Ok(self.url.join(path)?)
    }

    /// A server's links name its public address, which need not be the one in use.
    pub fn follow(&self, link: &str) -> anyhow::Result<Url> {
        let given = self.address(link)?;
        if given.path().starts_with("/api/") { self.address(&given[url::Position::BeforePath..]) } else { Ok(given) }
    }

    /// For a request that does no harm if it is carried out twice.
    pub async fn repeat(&self, method: Method, url: Url, body: Bytes) -> anyhow::Result<Bytes> {
        (|| self.send(method.clone(), url.clone(), body.clone())).retry(pauses()).when(|error| error.is::<Lost>()).await
    }

    /// Waits out the rate limit.
    pub async fn send(&self, method: Method, url: Url, body: Bytes) -> anyhow::Result<Bytes> {
        let request = || {
            let request =
                self.http.request(method.clone(), url.clone()).header(CONTENT_TYPE, "application/vnd.api+json");
            let request =
                if url.origin() == self.url.origin() { request.bearer_auth(self.token.expose()) } else { request };
            self.exchange(if body.is_empty() { request } else { request.body(body.clone()) })
        };
        let as_told = |error: &anyhow::Error, own: Option<Duration>| {
            own.map(|own| error.downcast_ref::<Limited>().and_then(|limited| limited.0).unwrap_or_default().max(own))
        };
        request.retry(pauses()).when(|error| error.is::<Limited>()).adjust(as_told).await
    }

    async fn exchange(&self, request: RequestBuilder) -> anyhow::Result<Bytes> {
        let server = self.url.origin().ascii_serialization();
        // A signed link is a secret.
        let lost = |cause: reqwest::Error| match cause.is_builder() || cause.is_connect() && !self.has_answered.get() {
            true => anyhow::Error::from(cause.without_url()),
            false => Lost(format!("{server} does not answer: {:#}", anyhow!(cause.without_url()))).into(),
        };
        let answer = request.send().await.map_err(lost)?;
        self.has_answered.set(true);
        let (status, pause) = (answer.status().as_u16(), pause(answer.headers()));
        let body = answer.bytes().await.map_err(lost)?;
        match status {
            200..=299 => Ok(body),
            429 => Err(anyhow::Error::from(Limited(pause)).context(server)),
            408 | 500.. => Err(Lost(format!("{server} fails: {}", Refusal::of_answer(status, &body))).into()),
            _ => Err(Refusal::of_answer(status, &body).into()),
        }
    }
}

fn pause(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| Duration::try_from_secs_f64(headers.get(name)?.to_str().ok()?.parse().ok()?).ok();
    ["x-ratelimit-reset", "retry-after"].into_iter().find_map(seconds).map(|pause| pause.min(LONGEST_PAUSE))
}

pub fn resource(body: &[u8]) -> anyhow::Result<Resource> {
    #[derive(Deserialize)]
    struct Document {
        data: Resource,
    }
    parse(body).map(|Document { data }| data)
}

fn parse<T: serde::de::DeserializeOwned>(body: &[u8]) -> anyhow::Result<T> {
    // The parser's own message could quote a secret.
    serde_json::from_slice(body).ok().context("The answer is not one of an API like HCP Terraform's.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_read_as_each_server_gives_it() {
        for (name, value, milliseconds) in [
            ("x-ratelimit-reset", "0.25", Some(250)),
            ("retry-after", "2", Some(2000)),
            ("retry-after", "1798562107", Some(3_600_000)),
            ("retry-after", "Tue, 29 Dec 2026 16:00:00 GMT", None),
            ("x-ratelimit-reset", "-1", None),
        ] {
            let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
            assert_eq!(pause(&headers), milliseconds.map(Duration::from_millis), "{value}");
        }
    }
}
