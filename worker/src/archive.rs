//! Gzipped tar files. Both the archives and the directories that are packed are untrusted.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};
use terrace_model::limits::Limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Symlinks {
    MustStayInside,
    /// A plan may have made links to places in its sandbox. They are never followed here.
    MayPointAnywhere,
}

struct Tally {
    limits: Limits,
    files: u64,
    bytes: u64,
}

impl Tally {
    fn new(limits: Limits) -> Self {
        Self { limits, files: 0, bytes: 0 }
    }

    fn count(&mut self, size: u64) -> anyhow::Result<()> {
        (self.files, self.bytes) = (self.files + 1, self.bytes.saturating_add(size));
        if self.files > self.limits.files {
            bail!("The configuration is over the limit of {} files (--max-files).", self.limits.files);
        }
        Ok(self.limits.unpacked().check(self.bytes)?)
    }
}

pub fn unpack(archive: File, into: &Dir, limits: Limits, symlinks: Symlinks) -> anyhow::Result<()> {
    let corrupt =
        |cause: io::Error| anyhow!("The configuration archive is corrupt, or is not a .tar.gz file: {cause}.");
    // Headers and padding unpack too, and count toward no file's size.
    let most = limits.unpacked.saturating_add(limits.files.saturating_mul(4096));
    let mut archive = tar::Archive::new(MultiGzDecoder::new(BufReader::new(archive)).take(most));
    let mut tally = Tally::new(limits);
    for entry in archive.entries().map_err(corrupt)? {
        let mut entry = entry.map_err(corrupt)?;
        tally.count(entry.size())?;
        let path = inside(&entry.path().map_err(corrupt)?)?;
        let unpacked = match entry.header().entry_type() {
            EntryType::Directory => into.create_dir_all(Path::new(".").join(&path)),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse if !is_finder_metadata(&path) => {
                let mode = if entry.header().mode().unwrap_or(0) & 0o111 == 0 { 0o644 } else { 0o755 };
                let mut options = OpenOptions::new();
                options.write(true).create_new(true).mode(mode);
                let mut file = vacate(into, &path)
                    .and_then(|()| into.open_with(&path, &options))
                    .with_context(|| cannot(&path))?;
                match io::copy(&mut entry, &mut file) {
                    Err(cause) if cause.raw_os_error().is_none() => return Err(corrupt(cause)),
                    copied => copied.map(drop),
                }
            }
            EntryType::Symlink => {
                let target = entry.link_name().map_err(corrupt)?.unwrap_or_default();
                if symlinks == Symlinks::MustStayInside && escapes(&path, &target) {
                    bail!(
                        "The link {} in the configuration escapes its directory: it points to {}.",
                        path.display(),
                        target.display()
                    );
                }
                vacate(into, &path).and_then(|()| into.symlink_contents(target, &path))
            }
            EntryType::Link => {
                let target = inside(&entry.link_name().map_err(corrupt)?.unwrap_or_default())?;
                vacate(into, &path).and_then(|()| into.hard_link(target, into, &path))
            }
            _ => Ok(()),
        };
        unpacked.with_context(|| cannot(&path))?;
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(corrupt)
}

fn cannot(path: &Path) -> String {
    format!("Cannot unpack {} from the configuration archive", path.display())
}

/// The tar of macOS adds a `._NAME` file beside each file.
fn is_finder_metadata(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

fn vacate(root: &Dir, path: &Path) -> io::Result<()> {
    root.create_dir_all(Path::new(".").join(path.parent().unwrap_or(path)))?;
    root.remove_file(path).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn inside(path: &Path) -> anyhow::Result<PathBuf> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    if !parts.clone().all(|part| matches!(part, Component::Normal(_))) {
        bail!("The path {} in the configuration archive escapes its directory.", path.display());
    }
    Ok(parts.collect())
}

fn escapes(link: &Path, target: &Path) -> bool {
    let step = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::CurDir => Some(depth),
        Component::ParentDir => depth.checked_sub(1),
        Component::RootDir | Component::Prefix(_) => None,
    };
    target.components().try_fold(link.components().count().saturating_sub(1), step).is_none()
}

/// Writes an archive into a file that has no name, and stops as soon as it is over a limit.
pub struct Packer {
    tar: tar::Builder<GzEncoder<BufWriter<File>>>,
    tally: Tally,
}

impl Packer {
    pub fn new(scratch: &Path, limits: Limits) -> io::Result<Self> {
        let file = BufWriter::new(tempfile::tempfile_in(scratch)?);
        Ok(Self { tar: tar::Builder::new(GzEncoder::new(file, Compression::fast())), tally: Tally::new(limits) })
    }

    pub fn directory(&mut self, path: &Path) -> anyhow::Result<()> {
        let mut header = self.header(EntryType::Directory, 0o755, 0)?;
        Ok(self.tar.append_data(&mut header, path, io::empty())?)
    }

    pub fn symlink(&mut self, path: &Path, target: &Path) -> anyhow::Result<()> {
        let mut header = self.header(EntryType::Symlink, 0o777, 0)?;
        Ok(self.tar.append_link(&mut header, path, target)?)
    }

    /// The content is asked for only if its size is within the limit.
    pub fn file<R: Read>(
        &mut self,
        path: &Path,
        executable: bool,
        size: u64,
        content: impl FnOnce() -> anyhow::Result<R>,
    ) -> anyhow::Result<()> {
        let mut header = self.header(EntryType::Regular, if executable { 0o755 } else { 0o644 }, size)?;
        self.tar.append_data(&mut header, path, content()?)?;
        Ok(self.tally.limits.archive().check(self.tar.get_ref().get_ref().get_ref().stream_position()?)?)
    }

    /// No process may still be changing the directory.
    pub fn tree(&mut self, root: &Path, keep: impl Fn(&Path) -> bool) -> anyhow::Result<()> {
        let walk = walkdir::WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| keep(entry.path())) {
            let entry = entry?;
            let (path, metadata) = (entry.path().strip_prefix(root)?, entry.metadata()?);
            if metadata.is_dir() {
                self.directory(path)?;
            } else if metadata.is_symlink() {
                self.symlink(path, &entry.path().read_link()?)?;
            } else if metadata.is_file() {
                self.file(path, metadata.permissions().mode() & 0o111 != 0, metadata.len(), || {
                    Ok(File::open(entry.path())?)
                })?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> anyhow::Result<File> {
        let file = self.tar.into_inner()?.finish()?.into_inner()?;
        self.tally.limits.archive().check(file.metadata()?.len())?;
        Ok(file)
    }

    fn header(&mut self, kind: EntryType, mode: u32, size: u64) -> anyhow::Result<Header> {
        self.tally.count(size)?;
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        Ok(header)
    }
}

pub fn sha256(mut file: &File) -> std::io::Result<String> {
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 64 * 1024]);
    file.rewind()?;
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex::encode(hash.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_escapes_when_it_climbs_above_the_root() {
        let cases = [
            ("a/link", "../b", false),
            ("a/link", "../../b", true),
            ("link", "/etc", true),
            ("link", "a/../../b", true),
            ("a/b/link", "./../..", false),
        ];
        for (link, target, expected) in cases {
            assert_eq!(escapes(Path::new(link), Path::new(target)), expected, "{link} -> {target}");
        }
    }
}
