//! Unpacks a provider into the mirror.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub const LARGEST: u64 = 4 << 30;

/// As a lock file spells them.
#[derive(Serialize, Deserialize)]
pub struct Hashes {
    pub zipped: String,
    pub unpacked: String,
}

#[derive(Debug, thiserror::Error)]
#[error("The provider {0} does not match the checksum that its registry publishes.")]
pub struct Mismatch(pub String);

/// Runs are another user than the worker, whose umask may be strict.
pub fn create_directory(path: &Path) -> std::io::Result<()> {
    if !path.exists() {
        path.parent().map(create_directory).transpose()?;
        fs::create_dir_all(path)?;
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    Ok(())
}

pub fn install(zip: File, sha256: String, staging: &Path, package: &Path, noted: &Path) -> anyhow::Result<Hashes> {
    let unpacked = staging.join("package");
    let listing = String::from_iter(unpack(zip, &unpacked)?.iter().map(|(name, sum)| format!("{sum}  {name}\n")));
    let hashes = Hashes {
        zipped: format!("zh:{sha256}"),
        unpacked: format!("h1:{}", BASE64_STANDARD.encode(Sha256::digest(listing))),
    };
    [package, noted].iter().filter_map(|path| path.parent()).try_for_each(create_directory)?;
    fs::write(noted, serde_json::to_vec(&hashes)?)?;
    if !package.exists() {
        fs::rename(unpacked, package)?;
    }
    Ok(hashes)
}

/// Returns each file's SHA-256, by name.
fn unpack(zip: File, into: &Path) -> anyhow::Result<BTreeMap<String, String>> {
    let (mut zip, mut sums, mut room) = (zip::ZipArchive::new(zip)?, BTreeMap::new(), LARGEST);
    for index in 0..zip.len() {
        let entry = zip.by_index(index)?;
        if entry.is_dir() {
            continue;
        }
        let name = entry.enclosed_name().context("a path in the package escapes it")?;
        let (path, mode) =
            (into.join(&name), if entry.unix_mode().is_none_or(|mode| mode & 0o111 != 0) { 0o755 } else { 0o644 });
        path.parent().map(create_directory).transpose()?;
        let mut file = File::create_new(path)?;
        room -= std::io::copy(&mut entry.take(room), &mut file)?;
        ensure!(room > 0, "the package unpacks to over 4 GiB");
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()?;
        sums.insert(name.to_string_lossy().into_owned(), crate::archive::sha256(&file)?);
    }
    Ok(sums)
}
