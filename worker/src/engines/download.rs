//! Downloads an engine from its maker's release site or a mirror of it, and checks it against the published checksum.

use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, bail};
use semver::Version;
use serde_json::Value;
use terrace_model::engine::{Engine, Requirement};
use url::Url;

use super::Installed;
use crate::blocking;
use crate::fetching::{self, get};

const LARGEST: u64 = 1 << 30;

/// A mirror has the same paths as the site that it stands in for, and OpenTofu's has `api.json` at its root.
#[derive(Clone, Default)]
pub struct Releases {
    pub tofu: Option<Url>,
    pub terraform: Option<Url>,
}

impl Releases {
    pub(super) async fn download(
        &self,
        engine: Engine,
        wanted: &Requirement,
        into: &Path,
    ) -> anyhow::Result<Installed> {
        let version = match wanted.exact() {
            Some(version) => version.clone(),
            None => {
                let index: Value = get(&self.index(engine)).await?.json().await.map_err(reqwest::Error::without_url)?;
                listed(&index).filter(|version| wanted.accepts(version)).max().context("no release matches")?
            }
        };
        let (folder, package) = (self.folder(engine, &version), format!("{engine}_{version}_{}.zip", platform()));
        let sums = get(&format!("{folder}/{engine}_{version}_SHA256SUMS")).await?;
        let sums = sums.text().await.map_err(reqwest::Error::without_url)?;
        let published =
            sums.lines().find(|line| line.trim_end().ends_with(&package)).and_then(|line| line.split(' ').next());
        let published = published.with_context(|| format!("the release has no {package}"))?;

        let (zip, sha256) = fetching::save(&format!("{folder}/{package}"), into, LARGEST).await?;
        if sha256 != published {
            bail!("{package} does not match its published checksum");
        }
        let program = into.join(format!("{engine}-{version}"));
        blocking(move || extract(zip, engine, &program).map(|()| Installed { program, version })).await
    }

    fn index(&self, engine: Engine) -> String {
        match engine {
            Engine::Tofu => format!("{}/api.json", root(&self.tofu, "https://get.opentofu.org/tofu")),
            Engine::Terraform => format!("{}/index.json", self.terraform_root()),
        }
    }

    fn folder(&self, engine: Engine, version: &Version) -> String {
        match engine {
            Engine::Tofu => {
                format!("{}/v{version}", root(&self.tofu, "https://github.com/opentofu/opentofu/releases/download"))
            }
            Engine::Terraform => format!("{}/{version}", self.terraform_root()),
        }
    }

    fn terraform_root(&self) -> &str {
        root(&self.terraform, "https://releases.hashicorp.com/terraform")
    }
}

fn root<'a>(mirror: &'a Option<Url>, makers: &'a str) -> &'a str {
    mirror.as_ref().map_or(makers, |url| url.as_str().trim_end_matches('/'))
}

/// OpenTofu lists versions as objects with an `id`, and Terraform as the keys of one object.
fn listed(index: &Value) -> impl Iterator<Item = Version> {
    let ids = index["versions"].as_array().into_iter().flatten().filter_map(|release| release["id"].as_str());
    let keys = index["versions"].as_object().into_iter().flatten().map(|(version, _)| version.as_str());
    ids.chain(keys).filter_map(|text| Version::parse(text).ok()).filter(|version| version.build.is_empty())
}

pub fn platform() -> String {
    let system = std::env::consts::OS.replace("macos", "darwin");
    format!("{system}_{}", std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64"))
}

fn extract(zip: File, engine: Engine, program: &Path) -> anyhow::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(program.with_file_name(""))?;
    std::io::copy(&mut zip::ZipArchive::new(zip)?.by_name(engine.into())?, &mut file)?;
    file.as_file().set_permissions(Permissions::from_mode(0o755))?;
    file.as_file().sync_all()?;
    Ok(file.persist(program).map(drop)?)
}
