//! Downloads from release sites and provider registries. No error repeats a URL, since a mirror's may hold a password.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::{Client, Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio::sync::OnceCell;

pub async fn get(url: &str) -> anyhow::Result<Response> {
    static CLIENT: OnceCell<Client> = OnceCell::const_new();
    let build = async || {
        Client::builder().connect_timeout(Duration::from_secs(10)).read_timeout(Duration::from_secs(60)).build()
    };
    let sending = CLIENT.get_or_try_init(build).await?.get(url).send();
    let response = sending.await.map_err(reqwest::Error::without_url).context("the release site does not answer")?;
    match response.status() {
        StatusCode::NOT_FOUND => bail!("there is no such release"),
        status if !status.is_success() => bail!("the release site says {status}"),
        _ => Ok(response),
    }
}

/// Into a file that has no name. Returns its SHA-256 too.
pub async fn save(url: &str, scratch: &Path, most_bytes: u64) -> anyhow::Result<(File, String)> {
    let (mut response, mut file) = (get(url).await?, tokio::fs::File::from_std(tempfile::tempfile_in(scratch)?));
    let (mut hash, mut size) = (Sha256::new(), 0);
    while let Some(piece) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        size += piece.len() as u64;
        ensure!(size <= most_bytes, "the download is over the limit of {most_bytes} bytes");
        hash.update(&piece);
        file.write_all(&piece).await?;
    }
    file.flush().await?;
    Ok((file.into_std().await, hex::encode(hash.finalize())))
}
