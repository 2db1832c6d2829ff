//! Git's smart protocol over our own HTTP client, so that the outbound rule sees every address and every redirect,
//! and a token goes only to the server that it was given for.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::TryStreamExt;
use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response, StatusCode};
use terrace_model::git::{Credential, RemoteUrl};
use terrace_model::outbound::OutboundRule;
use tokio::runtime::Handle;
use tokio_util::io::{StreamReader, SyncIoBridge};
use url::Url;

use super::fetch::permitted_addresses;

const MOST_REDIRECTS: usize = 5;

thread_local! {
    /// libgit2 makes a transport on the calling thread, and has no way to pass it anything.
    static CURRENT: RefCell<Option<Arc<Endpoint>>> = const { RefCell::new(None) };
}

struct Endpoint {
    origin: RemoteUrl,
    credential: Credential,
    outbound: OutboundRule,
    /// Where the repository turned out to be.
    location: Mutex<Url>,
}

pub struct Session;

impl Session {
    pub fn enter(origin: &RemoteUrl, credential: &Credential, outbound: &OutboundRule) -> Self {
        let (location, credential, outbound) = (Mutex::new(origin.url().clone()), credential.clone(), outbound.clone());
        CURRENT.set(Some(Arc::new(Endpoint { origin: origin.clone(), credential, outbound, location })));
        Self
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        CURRENT.set(None);
    }
}

pub fn transport(remote: &git2::Remote) -> Result<Transport, git2::Error> {
    let endpoint =
        CURRENT.with_borrow(Clone::clone).ok_or_else(|| git2::Error::from_str("no checkout is under way"))?;
    Transport::smart(remote, true, Subtransport(endpoint))
}

struct Subtransport(Arc<Endpoint>);

impl SmartSubtransport for Subtransport {
    fn action(&self, _: &str, service: Service) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let is_listing = matches!(service, Service::UploadPackLs);
        Ok(Box::new(Exchange { endpoint: self.0.clone(), is_listing, request: Vec::new(), response: None }))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// One request. It is sent when its answer is first read.
struct Exchange {
    endpoint: Arc<Endpoint>,
    is_listing: bool,
    request: Vec<u8>,
    response: Option<Box<dyn Read + Send>>,
}

impl Write for Exchange {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Exchange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.response.is_none() {
            let body = (!self.is_listing).then(|| std::mem::take(&mut self.request));
            let response = self.endpoint.exchange(body).map_err(|cause| io::Error::other(format!("{cause:#}")))?;
            let bytes = response.bytes_stream().map_err(|cause| io::Error::other(cause.without_url()));
            self.response = Some(Box::new(SyncIoBridge::new(StreamReader::new(Box::pin(bytes)))));
        }
        self.response.as_mut().map_or(Ok(0), |response| response.read(buffer))
    }
}

impl Endpoint {
    fn exchange(&self, body: Option<Vec<u8>>) -> anyhow::Result<Response> {
        let (path, query) =
            if body.is_none() { ("/info/refs", Some("service=git-upload-pack")) } else { ("/git-upload-pack", None) };
        let mut location = self.location.lock().unwrap_or_else(PoisonError::into_inner);
        for _ in 0..=MOST_REDIRECTS {
            let mut url = location.clone();
            url.set_path(&format!("{}{path}", location.path().trim_end_matches('/')));
            url.set_query(query);
            let response = self.send(&url, body.clone())?;
            let Some(target) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) else {
                return self.checked(response);
            };
            let mut target = url.join(target.to_str()?)?;
            if target.scheme() != "https" && target.scheme() != url.scheme() {
                bail!("the server redirects to an address that is not https");
            }
            let base = target
                .path()
                .strip_suffix(path)
                .context("the server redirects to something that is no repository")?
                .to_owned();
            target.set_path(&base);
            *location = target;
        }
        bail!("the server redirects too often")
    }

    fn send(&self, url: &Url, body: Option<Vec<u8>>) -> anyhow::Result<Response> {
        let client = Client::builder()
            .resolve_to_addrs(url.host_str().unwrap_or_default(), &permitted_addresses(url, &self.outbound)?)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(Duration::from_secs(120))
            // Some servers speak the smart protocol only to agents that call themselves git.
            .user_agent("git/2.0 (Terrace)")
            .build()?;
        let mut request = match body {
            Some(body) => {
                client.post(url.clone()).header(CONTENT_TYPE, "application/x-git-upload-pack-request").body(body)
            }
            None => client.get(url.clone()),
        };
        if let Credential::Token { username, token } = &self.credential
            && self.origin.same_server(url)
        {
            request =
                request.basic_auth(if username.is_empty() { "x-access-token" } else { username }, Some(token.expose()));
        }
        Handle::current().block_on(request.send()).map_err(|cause| {
            let root = anyhow::Error::from(cause.without_url()).root_cause().to_string();
            anyhow::anyhow!("the server does not answer ({root})")
        })
    }

    fn checked(&self, response: Response) -> anyhow::Result<Response> {
        let is_git =
            response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/x-git-"));
        match response.status() {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if self.credential == Credential::None => {
                bail!("it is private or does not exist. If it is private, give the workspace a token.")
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => bail!("the server refused the token."),
            StatusCode::NOT_FOUND => bail!("it does not exist, or is private."),
            status if !status.is_success() => bail!("the server says {status}."),
            _ if !is_git => bail!("this address is not a git repository."),
            _ => Ok(response),
        }
    }
}
