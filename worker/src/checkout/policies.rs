//! Reads a policy set's files from its branch.

use anyhow::Context;
use git2::{ObjectType, TreeWalkMode, TreeWalkResult};
use terrace_model::checkout::{Folder, FolderTip};
use terrace_model::names::plain;
use terrace_model::policy::{self, Files};

use super::fetch::{Listing, Mirror};
use super::pack::SYMLINK;

/// `None` if the branch has not moved.
pub fn of(mirror: &Mirror, listing: &Listing, folder: &Folder) -> Option<FolderTip> {
    let found = read(mirror, listing, folder).map_err(|problem| plain(&format!("{problem:#}"))).transpose()?;
    Some(FolderTip { asked: folder.clone(), found })
}

fn read(mirror: &Mirror, listing: &Listing, folder: &Folder) -> anyhow::Result<Option<(String, Files)>> {
    let reference = format!("refs/heads/{}", listing.branch(&mirror.url, &folder.branch)?);
    if folder.since.is_some() && listing.references.get(&reference).map(ToString::to_string) == folder.since {
        return Ok(None);
    }
    let (repository, commit) = (&mirror.repository, mirror.tip(listing, &reference)?);
    let mut tree = commit.tree()?;
    if !folder.directory.is_empty() {
        let inner = tree.get_path(folder.directory.as_ref()).and_then(|entry| repository.find_tree(entry.id()));
        tree = inner.ok().with_context(|| format!("The branch has no directory {}.", folder.directory))?;
    }
    let (mut wanted, mut entries) = (Vec::new(), 0..mirror.job.limits.files);
    let walking = tree.walk(TreeWalkMode::PreOrder, |directory, entry| {
        let path = format!("{directory}{}", String::from_utf8_lossy(entry.name_bytes()));
        if entry.kind() == Some(ObjectType::Blob) && policy::is_wanted(&path) {
            wanted.push((path, entry.id(), entry.filemode()));
        }
        entries.next().map_or(TreeWalkResult::Abort, |_| TreeWalkResult::Ok)
    });
    anyhow::ensure!(
        !entries.is_empty(),
        "The directory is over the limit of {} files (--max-files).",
        mirror.job.limits.files
    );
    walking?;
    let (mut files, mut size) = (Files::new(), 0);
    for (path, id, mode) in wanted {
        anyhow::ensure!(mode != SYMLINK, "{path} is a link. A policy set has only plain files.");
        size += (path.len() + repository.odb()?.read_header(id)?.0) as u64;
        mirror.job.limits.policies().check(size)?;
        files.insert(path, String::from_utf8_lossy(repository.find_blob(id)?.content()).into_owned());
    }
    Ok(Some((commit.id().to_string(), files)))
}
