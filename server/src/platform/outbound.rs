//! Requests to addresses that people typed. Each passes the outbound rule, and follows no redirect.

use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::TryStreamExt;
use oauth2::{HttpRequest, HttpResponse};
use terrace_model::outbound::OutboundRule;

const LARGEST_ANSWER: usize = 16_000_000;

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Unreachable(anyhow::Error);

pub async fn send(rule: OutboundRule, request: HttpRequest) -> Result<HttpResponse, Unreachable> {
    exchange(&rule, request).await.map_err(Unreachable)
}

/// Returns when the answer's head has come.
pub(super) async fn open(rule: &OutboundRule, request: HttpRequest) -> anyhow::Result<reqwest::Response> {
    let request = reqwest::Request::try_from(request)?;
    let (url, host) = (request.url().clone(), request.url().host_str().unwrap_or_default().to_owned());
    let addresses = tokio::task::spawn_blocking(move || url.socket_addrs(|| None)).await?;
    let addresses = rule.permitted(addresses.with_context(|| format!("the host {host} was not found"))?)?;
    let client = reqwest::Client::builder().resolve_to_addrs(&host, &addresses).user_agent("Terrace");
    let client = client.redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(15)).build()?;
    // A webhook's address is its secret.
    Ok(client.execute(request).await.map_err(reqwest::Error::without_url)?)
}

async fn exchange(rule: &OutboundRule, request: HttpRequest) -> anyhow::Result<HttpResponse> {
    let host = request.uri().host().unwrap_or_default().to_owned();
    let response = open(rule, request).await?;
    let mut answer = HttpResponse::default();
    (*answer.status_mut(), *answer.headers_mut()) = (response.status(), response.headers().clone());
    let mut pieces = response.bytes_stream();
    while let Some(piece) = pieces.try_next().await? {
        answer.body_mut().extend_from_slice(&piece);
        if answer.body().len() > LARGEST_ANSWER {
            bail!("the answer of {host} is over the limit of 16 MB");
        }
    }
    Ok(answer)
}
