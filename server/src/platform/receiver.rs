//! An address to which Terrace posts signed JSON: a notification's or a run task's.

use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha512;
use terrace_model::names;
use terrace_model::secret::{self, Secret};

use super::db::now;
use super::outbound;
use crate::{App, Result};

/// Of an answer. The rest is never read.
const KEPT_BYTES: usize = 2048;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receiver {
    pub url: String,
    #[serde(serialize_with = "secret::expose")]
    key: Secret,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Reply {
    /// `None` if no answer came, and for email.
    pub code: Option<u16>,
    /// The start of the answer, or why there was none.
    pub body: String,
    pub is_success: bool,
    pub at: DateTime<Utc>,
}

impl Receiver {
    /// `None` keeps a part as it is. An empty key removes it.
    pub(crate) fn changed(&self, url: Option<&str>, key_field: &'static str, key: Option<&Secret>) -> Result<Self> {
        Ok(Self {
            url: names::web_address("url", url.unwrap_or(&self.url))?,
            key: names::line(key_field, key.unwrap_or(&self.key).expose(), 1000)?.into(),
        })
    }

    pub fn has_key(&self) -> bool {
        !self.key.expose().is_empty()
    }

    /// The part of the address that is no secret.
    pub fn host(&self) -> String {
        url::Url::parse(&self.url).ok().and_then(|url| Some(url.host_str()?.to_owned())).unwrap_or_default()
    }

    pub(crate) async fn post(&self, app: &App, signature_header: &str, body: &Value) -> Reply {
        match self.exchange(app, signature_header, body.to_string()).await {
            Ok(reply) => reply,
            Err(cause) => Reply::failure(&format!("{cause:#}")),
        }
    }

    async fn exchange(&self, app: &App, signature_header: &str, body: String) -> anyhow::Result<Reply> {
        let signature = Hmac::<Sha512>::new_from_slice(self.key.expose().as_bytes())?.chain_update(&body).finalize();
        let request = oauth2::http::Request::post(url::Url::parse(&self.url)?.as_str())
            .header("content-type", "application/json")
            .header(signature_header, if self.has_key() { hex::encode(signature.into_bytes()) } else { String::new() });
        let mut response = outbound::open(&app.settings.outbound, request.body(body.into())?).await?;
        let mut start = Vec::new();
        while start.len() < KEPT_BYTES
            && let Ok(Some(piece)) = response.chunk().await
        {
            start.extend(piece.iter().take(KEPT_BYTES));
        }
        let (status, body) = (response.status(), names::plain(&String::from_utf8_lossy(&start)));
        Ok(Reply { code: Some(status.as_u16()), body, is_success: status.is_success(), at: now() })
    }
}

impl Reply {
    pub(crate) fn failure(cause: &str) -> Self {
        Self { code: None, body: names::plain(cause), is_success: false, at: now() }
    }

    /// It follows "The receiver".
    pub fn in_words(&self) -> String {
        match self.code {
            Some(code) => format!("answered {code}"),
            None => format!("gave no answer ({})", self.body),
        }
    }
}
