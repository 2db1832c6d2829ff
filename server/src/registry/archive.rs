//! Checks a module's .tar.gz, reads what it declares, and packs it again as the engines need it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Read, Seek};
use std::path::{Component, Path};

use anyhow::{Context, bail, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use futures_util::TryStreamExt;
use tar::{EntryType, Header};
use terrace_model::limits::Limits;
use terrace_model::names::plain;
use terrace_model::registry::contents::{self, Contents};
use tokio_util::io::ReaderStream;

use crate::platform::blobs::Blob;
use crate::{App, Error, Result};

const LONGEST_FILE: u64 = 1024 * 1024;
/// Of all that is parsed or shown.
const MOST_TEXT: u64 = 16 * 1024 * 1024;

pub struct Packed {
    pub archive: Blob,
    /// Its [`Contents`].
    pub contents: Blob,
}

/// The inner error says what is wrong with the module.
pub async fn prepare(app: &App, given: &Blob) -> Result<Result<Packed, String>> {
    let (limits, scratch) = (app.settings.limits, tempfile::tempfile()?);
    let reading = async {
        let top = app.blobs.parse(given, move |bytes| top_of(bytes, &limits)).await?;
        match top {
            Ok(top) => app.blobs.parse(given, move |bytes| repack(bytes, &limits, &top, scratch)).await,
            Err(problem) => Ok(Err(problem)),
        }
    };
    let (file, contents) = match reading.await? {
        Ok(read) => read,
        Err(problem) => return Ok(Err(plain(&format!("{problem:#}")))),
    };
    let archive = app.blobs.store(ReaderStream::new(tokio::fs::File::from_std(file)).map_err(Error::from)).await?;
    Ok(Ok(Packed { archive, contents: app.blobs.store_bytes(serde_json::to_vec(&contents)?).await? }))
}

pub async fn unless_unused(app: &App, packed: &Result<Packed, String>, is_used: Result<bool>) -> Result<()> {
    let Ok(Packed { archive, contents }) = packed else { return is_used.map(drop) };
    if matches!(is_used, Ok(false)) {
        app.blobs.delete(contents.object).await?;
    }
    app.blobs.unless_unused(archive, app.blobs.unless_refused(contents, is_used).await).await
}

/// Visits each file that belongs in a module, with its path and header.
fn each_file(
    bytes: &mut dyn Read,
    limits: &Limits,
    mut visit: impl FnMut(String, &Header, &mut dyn Read) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    const CORRUPT: &str = "The archive is corrupt, or is not a .tar.gz file";
    // Headers and padding unpack too, and count toward no file's size.
    let most = limits.module.saturating_mul(2).saturating_add(LONGEST_FILE);
    let (mut archive, mut size) = (tar::Archive::new(MultiGzDecoder::new(bytes).take(most)), 0u64);
    for (count, entry) in (1..).zip(archive.entries().context(CORRUPT)?) {
        let mut entry = entry.context(CORRUPT)?;
        size = size.saturating_add(entry.size());
        limits.module().check(size)?;
        ensure!(count <= limits.files, "The module is over the limit of {} files (--max-files).", limits.files);
        let path = inside(&entry.path().context(CORRUPT)?)?;
        match entry.header().entry_type() {
            _ if is_stray(&path) => {}
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let mut header = Header::new_gnu();
                header.set_size(entry.size());
                header.set_mode(if entry.header().mode().unwrap_or(0) & 0o111 == 0 { 0o644 } else { 0o755 });
                visit(path, &header, &mut entry)?
            }
            EntryType::Symlink | EntryType::Link => {
                bail!("{path} is a link, which the engines would unpack as an empty file. Pack the file itself.")
            }
            _ => {}
        }
    }
    // The checksum is at the very end.
    let mut rest = archive.into_inner();
    std::io::copy(&mut rest, &mut std::io::sink()).context(CORRUPT)?;
    Ok(limits.module().check(if rest.limit() == 0 { most } else { size })?)
}

fn inside(path: &Path) -> anyhow::Result<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
        Component::Normal(name) => name.to_str().with_context(|| format!("The name {} is not UTF-8.", path.display())),
        _ => bail!("The path {} in the archive escapes its directory.", path.display()),
    });
    Ok(parts.collect::<anyhow::Result<Vec<_>>>()?.join("/"))
}

/// What tools leave in a directory. A state would hand its secrets to every member.
fn is_stray(path: &str) -> bool {
    let is_state = |name: &str| name.ends_with(".tfstate") || name.contains(".tfstate.") && name.ends_with(".backup");
    path.split('/')
        .any(|name| [".git", ".terraform", ".DS_Store"].contains(&name) || name.starts_with("._") || is_state(name))
}

/// People pack a directory as often as they pack what is in it.
fn top_of(bytes: &mut dyn Read, limits: &Limits) -> anyhow::Result<String> {
    let mut top = None::<String>;
    each_file(bytes, limits, |path, _, _| {
        let first = &path[..path.find('/').map_or(0, |at| at + 1)];
        top = Some(if top.as_deref().is_none_or(|top| top == first) { first.to_owned() } else { String::new() });
        Ok(())
    })?;
    Ok(top.filter(|top| top != "modules/").unwrap_or_default())
}

fn repack(bytes: &mut dyn Read, limits: &Limits, top: &str, into: File) -> anyhow::Result<(File, Contents)> {
    let mut tar = tar::Builder::new(GzEncoder::new(BufWriter::new(into), Compression::default()));
    let (mut texts, mut total) = (BTreeMap::new(), 0);
    each_file(bytes, limits, |path, header, content| {
        let (path, mut header) = (&path[top.len()..], header.clone());
        if contents::part_of(path).is_none() {
            return Ok(tar.append_data(&mut header, path, content)?);
        }
        total += header.size()?;
        ensure!(header.size()? <= LONGEST_FILE, "{path} is over the limit of 1 MiB for a .tf file or a README.");
        ensure!(total <= MOST_TEXT, "The .tf files and READMEs are over the limit of 16 MiB.");
        let mut whole = Vec::new();
        content.read_to_end(&mut whole)?;
        texts.insert(path.to_owned(), String::from_utf8_lossy(&whole).into_owned());
        Ok(tar.append_data(&mut header, path, whole.as_slice())?)
    })?;
    let mut file = tar.into_inner()?.finish()?.into_inner()?;
    file.rewind()?;
    Ok((file, contents::read(&texts).map_err(anyhow::Error::msg)?))
}
