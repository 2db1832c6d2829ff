//! A run's Vault token: got with its JWT, renewed while the phase lasts, and revoked after it.

use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::TryStreamExt;
use serde_json::{Value, json};
use terrace_model::identity::Vault;
use terrace_model::names;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::blocking;

const LARGEST_ANSWER: usize = 1 << 20;

pub struct Session {
    caller: Caller,
    _renewing: AbortOnDropHandle<()>,
}

#[derive(Clone)]
struct Caller {
    client: reqwest::Client,
    address: String,
    namespace: Option<String>,
    token: Secret,
}

impl Session {
    pub async fn begin(vault: &Vault, jwt: &Secret, rule: &OutboundRule) -> anyhow::Result<Self> {
        let url = Url::parse(&vault.address)?;
        let host = url.host_str().unwrap_or_default().to_owned();
        let addresses = blocking(move || Ok(url.socket_addrs(|| None)?))
            .await
            .with_context(|| format!("the host {host} was not found"))?;
        let mut client = reqwest::Client::builder().resolve_to_addrs(&host, &rule.permitted(addresses)?);
        if let Some(pem) = vault.certificates().map_err(anyhow::Error::msg)? {
            client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(&pem)?);
        }
        let mut caller = Caller {
            client: client.redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(15)).build()?,
            address: vault.address.trim_end_matches('/').to_owned(),
            namespace: vault.namespace.clone(),
            token: Secret::default(),
        };
        let login = json!({"role": vault.role, "jwt": jwt.expose()});
        let granted = caller.post(&format!("{}/login", vault.auth_path), login).await?;
        caller.token = granted["auth"]["client_token"].as_str().context("its answer has no token")?.into();
        Ok(Self { _renewing: AbortOnDropHandle::new(tokio::spawn(caller.clone().keep_renewing(granted))), caller })
    }

    pub fn token(&self) -> Secret {
        self.caller.token.clone()
    }

    pub async fn end(self) {
        if let Err(cause) = self.caller.post("token/revoke-self", json!({})).await {
            tracing::warn!("A Vault token was not revoked, and is left to expire: {cause:#}");
        }
    }
}

impl Caller {
    async fn keep_renewing(self, mut granted: Value) {
        while let (true, Some(seconds @ 1..)) =
            (granted["auth"]["renewable"] == true, granted["auth"]["lease_duration"].as_u64())
        {
            tokio::time::sleep(Duration::from_secs(seconds) / 3).await;
            match self.post("token/renew-self", json!({})).await {
                Ok(renewed) => granted = renewed,
                Err(cause) => tracing::warn!("A Vault token was not renewed: {cause:#}"),
            }
        }
    }

    async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        let headers = [("x-vault-token", Some(self.token.expose())), ("x-vault-namespace", self.namespace.as_deref())];
        let headers =
            headers.into_iter().filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?)));
        let request = self.client.post(format!("{}/v1/auth/{path}", self.address)).json(&body);
        let response = headers.fold(request, |request, (name, value)| request.header(name, value)).send().await?;
        let (status, mut pieces, mut bytes) = (response.status(), response.bytes_stream(), Vec::new());
        while bytes.len() < LARGEST_ANSWER
            && let Some(piece) = pieces.try_next().await?
        {
            bytes.extend(piece);
        }
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !status.is_success() {
            bail!("it answered {status}. {}", names::plain(answer["errors"][0].as_str().unwrap_or_default()));
        }
        Ok(answer)
    }
}
