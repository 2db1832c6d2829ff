//! Where objects are kept: a directory, or a bucket.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use terrace_model::secret::Secret;
use url::Url;

const FORM: &str = "--storage-url must look like s3://bucket/prefix, or s3://bucket?endpoint=https://host&region=name.";

pub struct Store {
    pub(super) objects: Arc<dyn ObjectStore>,
    /// How much of an object is in memory before it is written.
    pub(super) part_bytes: usize,
}

impl Store {
    pub fn directory(path: &Path) -> anyhow::Result<Self> {
        Ok(Self { objects: Arc::new(LocalFileSystem::new_with_prefix(path)?.with_fsync(true)), part_bytes: 256 * 1024 })
    }

    /// No error repeats the URL, in case someone has put a secret in it.
    pub fn bucket(url: &Secret) -> anyhow::Result<Self> {
        ensure!(
            !url.expose().contains('@'),
            "--storage-url takes no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        );
        let url = Url::parse(url.expose().trim()).ok().filter(|url| url.scheme() == "s3" && url.port().is_none());
        let (url, mut builder) = (url.context(FORM)?, AmazonS3Builder::from_env());
        for (name, value) in url.query_pairs() {
            builder = match &*name {
                "endpoint" => builder.with_config(Key::S3Endpoint, value),
                "region" => builder.with_region(value),
                _ => bail!(FORM),
            };
        }
        if let Some(endpoint) = builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint))
        {
            let is_web = |url: &Url| matches!(url.scheme(), "http" | "https") && url.password().is_none();
            let endpoint = Url::parse(endpoint.trim()).ok().filter(is_web);
            let endpoint = endpoint.context("The endpoint for --storage-url must look like https://s3.example.com.")?;
            builder = builder.with_allow_http(endpoint.scheme() == "http").with_config(Key::S3Endpoint, endpoint);
        }
        // Workers and engines try again by themselves, so an outage should soon be an error and not a held request.
        let briefly = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..Default::default() };
        let bucket = builder
            .with_bucket_name(url.host_str().context(FORM)?)
            .with_retry(briefly)
            // The whole of a download may take as long as its reader does.
            .with_config(Key::Client(ClientConfigKey::Timeout), "1h")
            .with_config(Key::Client(ClientConfigKey::ReadTimeout), "20s")
            .build()
            .context("Cannot use --storage-url")?;
        let prefix = object_store::path::Path::from_url_path(url.path()).ok().context(FORM)?;
        // S3 takes no smaller part.
        Ok(Self { objects: Arc::new(PrefixStore::new(bucket, prefix)), part_bytes: 5 * 1024 * 1024 })
    }
}
