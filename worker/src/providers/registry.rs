//! A provider registry, through the protocol that the engines speak.

use std::fs::File;
use std::path::Path;
use std::str::FromStr;

use anyhow::Context;
use semver::Version;
use serde_json::Value;
use strum::VariantArray;
use terrace_model::engine::Engine;
use terrace_model::providers::Address;
use url::Url;

use super::Mismatch;
use super::package::LARGEST;
use crate::engines::platform;
use crate::fetching::{self, get};

#[derive(Clone)]
pub struct Registry {
    pub host: String,
    /// Its `providers.v1` service.
    pub url: Url,
}

/// `HOST=URL`.
impl FromStr for Registry {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text.trim().split_once('=').and_then(|(host, url)| {
            let url = Url::parse(&format!("{}/", url.trim_end_matches('/'))).ok()?;
            let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c));
            // Runs are given the URL.
            let is_shareable = matches!(url.scheme(), "http" | "https") && url.password().is_none();
            (is_plain && is_shareable && !host.is_empty()).then(|| Self { host: host.to_lowercase(), url })
        });
        parsed.ok_or(
            "it must look like registry.example.com=https://mirror.example.com/v1/providers/, with no password"
                .to_owned(),
        )
    }
}

impl Registry {
    pub(super) fn public() -> anyhow::Result<Vec<Self>> {
        let of = |host: &str| Ok(Self { host: host.to_owned(), url: format!("https://{host}/v1/providers/").parse()? });
        Engine::VARIANTS.iter().map(|engine| of(engine.registry())).collect()
    }

    pub async fn versions(&self, address: &Address) -> anyhow::Result<Vec<Version>> {
        let listed: Value = get(self.url.join(&format!("{}/versions", address.name))?.as_str()).await?.json().await?;
        Ok(listed["versions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|one| one["version"].as_str()?.parse().ok())
            .collect())
    }

    /// With its SHA-256. The file may come from any host, so it must match what the registry itself says.
    pub(super) async fn download(
        &self,
        address: &Address,
        version: &Version,
        scratch: &Path,
    ) -> anyhow::Result<(File, String)> {
        let asked = self.url.join(&format!("{}/{version}/download/{}", address.name, platform().replace('_', "/")))?;
        let answer: Value = get(asked.as_str()).await?.json().await?;
        let (link, published) =
            answer["download_url"].as_str().zip(answer["shasum"].as_str()).context("the registry names no package")?;
        let (file, sha256) = fetching::save(asked.join(link)?.as_str(), scratch, LARGEST).await?;
        anyhow::ensure!(sha256.eq_ignore_ascii_case(published), Mismatch(format!("{address} {version}")));
        Ok((file, sha256))
    }
}
