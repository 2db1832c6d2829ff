//! Packs a commit's files straight from git's objects, with those of its submodules if asked.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Cursor, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use git2::{Commit, Config, Tree};
use terrace_model::git::RemoteUrl;
use terrace_model::module::join;

use super::fetch::Mirror;
use crate::archive::Packer;

const DEEPEST_SUBMODULE: usize = 5;
const DIRECTORY: i32 = 0o040000;
pub const SYMLINK: i32 = 0o120000;
const SUBMODULE: i32 = 0o160000;
const EXECUTABLE: i32 = 0o100755;

pub fn commit(mirror: &Mirror, commit: &Commit, submodules: bool) -> anyhow::Result<File> {
    let mut packer = Packer::new(mirror.cache, mirror.job.limits)?;
    add(&mut packer, mirror, &commit.tree()?, Path::new(""), submodules.then_some(0))?;
    packer.finish()
}

/// One directory, with each link to a file of the commit replaced by that file: the engines unpack no links.
pub fn module(mirror: &Mirror, commit: &Commit, directory: &str) -> anyhow::Result<File> {
    let (repository, root, limits) = (&mirror.repository, commit.tree()?, mirror.job.limits);
    let top = match directory {
        "" => Ok(root.clone()),
        _ => root.get_path(directory.as_ref()).and_then(|entry| repository.find_tree(entry.id())),
    };
    let top = top.ok().with_context(|| format!("The commit has no directory {directory}."))?;
    let (mut packer, mut unvisited, mut total) = (Packer::new(mirror.cache, limits)?, vec![(String::new(), top)], 0);
    while let Some((within, tree)) = unvisited.pop() {
        for entry in &tree {
            let path = format!("{within}{}", String::from_utf8_lossy(entry.name_bytes()));
            let file = match entry.filemode() {
                DIRECTORY => {
                    packer.directory(path.as_ref())?;
                    unvisited.push((path + "/", repository.find_tree(entry.id())?));
                    continue;
                }
                SUBMODULE => bail!("{path} is a git submodule, and a module is published without them."),
                SYMLINK => {
                    let link = repository.find_blob(entry.id())?;
                    let target = str::from_utf8(link.content()).ok().filter(|target| !target.starts_with('/'));
                    let target = target.and_then(|target| join(&format!("{directory}/{within}"), target));
                    let file = target.and_then(|target| root.get_path(target.as_ref()).ok());
                    file.filter(|file| ![DIRECTORY, SUBMODULE, SYMLINK].contains(&file.filemode())).with_context(
                        || format!("The link {path} does not lead straight to a file in the repository."),
                    )?
                }
                _ => entry.to_owned(),
            };
            let size = repository.odb()?.read_header(file.id())?.0 as u64;
            total += size;
            limits.module().check(total)?;
            let content = || Ok(Cursor::new(repository.find_blob(file.id())?.content().to_vec()));
            packer.file(path.as_ref(), file.filemode() == EXECUTABLE, size, content)?;
        }
    }
    packer.finish()
}

/// `depth` is how many submodules deep this tree is, if they are wanted at all.
fn add(packer: &mut Packer, mirror: &Mirror, root: &Tree, prefix: &Path, depth: Option<usize>) -> anyhow::Result<()> {
    let (repository, objects) = (&mirror.repository, mirror.repository.odb()?);
    let mut unvisited = vec![(PathBuf::new(), root.clone())];
    while let Some((directory, tree)) = unvisited.pop() {
        for entry in &tree {
            let own_path = directory.join(OsStr::from_bytes(entry.name_bytes()));
            let path = prefix.join(&own_path);
            match (entry.filemode(), depth) {
                (DIRECTORY, _) => {
                    packer.directory(&path)?;
                    unvisited.push((own_path, repository.find_tree(entry.id())?));
                }
                (SYMLINK, _) => {
                    packer.symlink(&path, OsStr::from_bytes(repository.find_blob(entry.id())?.content()).as_ref())?
                }
                (SUBMODULE, None) => packer.directory(&path)?,
                (SUBMODULE, Some(DEEPEST_SUBMODULE..)) => {
                    bail!("Submodules are nested more than {DEEPEST_SUBMODULE} deep.")
                }
                (SUBMODULE, Some(depth)) => {
                    let mut adding = || {
                        let child = Mirror::open(mirror.job, mirror.cache, submodule_url(mirror, root, &own_path)?)?;
                        add(packer, &child, &child.commit(entry.id())?.tree()?, &path, Some(depth + 1))
                    };
                    adding().with_context(|| format!("Cannot fetch the submodule {}", path.display()))?;
                }
                (mode, _) => {
                    let content = || Ok(Cursor::new(repository.find_blob(entry.id())?.content().to_vec()));
                    packer.file(&path, mode == EXECUTABLE, objects.read_header(entry.id())?.0 as u64, content)?;
                }
            }
        }
    }
    Ok(())
}

fn submodule_url(mirror: &Mirror, root: &Tree, path: &Path) -> anyhow::Result<RemoteUrl> {
    let entry = root.get_name(".gitmodules").context("the repository has no .gitmodules")?;
    let text = mirror.repository.find_blob(entry.id())?;
    // libgit2 would read the named file from the worker's disk.
    if String::from_utf8_lossy(text.content()).to_lowercase().replace(char::is_whitespace, "").contains("[include") {
        bail!(".gitmodules includes another file");
    }
    let mut file = tempfile::NamedTempFile::new_in(mirror.cache)?;
    file.write_all(text.content())?;
    let config = Config::open(file.path())?;
    let mut paths = config.entries(Some(r"^submodule\..*\.path$"))?;
    while let Some(entry) = paths.next().transpose()? {
        if Path::new(OsStr::from_bytes(entry.value_bytes())) == path {
            let name = String::from_utf8_lossy(entry.name_bytes());
            return Ok(mirror.url.submodule(&config.get_string(&format!("{}url", name.trim_end_matches("path")))?)?);
        }
    }
    bail!("it is not in .gitmodules")
}
