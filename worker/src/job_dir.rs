//! One job's files. A run sees only the directories that are mounted for it, never this one.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use terrace_model::id::{ObjectId, RunId};
use terrace_model::lifecycle::Phase;

#[derive(Clone)]
pub struct JobDir(PathBuf);

/// All that a restarted worker needs to deliver the job's log and state.
#[derive(Clone, Serialize, Deserialize)]
pub struct Journal {
    pub run: RunId,
    pub phase: Phase,
    pub tree: PathBuf,
    pub working_directory: String,
    pub log_offset: u64,
    pub log_limit: u64,
    pub secrets: Vec<String>,
}

impl JobDir {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn create(&self) -> io::Result<()> {
        fs::create_dir_all(&self.0)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The engines' output, unmasked, with the worker's own lines between.
    pub fn log(&self) -> PathBuf {
        self.path("log")
    }

    pub fn append_to_log(&self) -> io::Result<File> {
        OpenOptions::new().append(true).create(true).open(self.log())
    }

    /// Where the supervisor of a command says how it ended. It is locked until then.
    pub fn outcome(&self, command: &str) -> PathBuf {
        self.path(&format!("{command}.outcome"))
    }

    /// The named pipe on which that supervisor listens.
    pub fn control(&self, command: &str) -> PathBuf {
        self.path(&format!("{command}.control"))
    }

    pub fn write_journal(&self, journal: &Journal) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&serde_json::to_vec(journal)?)?;
        Ok(file.persist(self.path("journal.json")).map(drop)?)
    }

    pub fn journal(&self) -> io::Result<Option<Journal>> {
        match fs::read(self.path("journal.json")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
        }
    }

    /// Makes the journal and the names in this directory survive a power cut.
    pub fn sync(&self) -> io::Result<()> {
        [self.path("journal.json"), self.0.clone(), self.path("..")]
            .iter()
            .try_for_each(|path| File::open(path)?.sync_all())
    }

    pub fn remove(&self) -> anyhow::Result<()> {
        if let Ok(Some(journal)) = self.journal() {
            remove_tree(&journal.tree)?;
        }
        Ok(remove_tree(&self.0)?)
    }
}

/// A run may leave directories that not even their owner may enter, or that are nested deeper than a path or a
/// stack can go. So each is opened up, and its own directories are moved to the top before it is removed.
pub fn remove_tree(root: &Path) -> io::Result<()> {
    let open_up = |directory: &Path| fs::set_permissions(directory, Permissions::from_mode(0o700));
    match open_up(root) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    }
    let mut waiting = vec![root.to_owned()];
    while let Some(directory) = waiting.pop() {
        for entry in fs::read_dir(&directory)?.collect::<io::Result<Vec<_>>>()? {
            if entry.file_type()?.is_dir() {
                let top = root.join(ObjectId::generate().to_string());
                open_up(&entry.path()).and_then(|()| fs::rename(entry.path(), &top))?;
                waiting.push(top);
            } else {
                fs::remove_file(entry.path())?;
            }
        }
        if directory != root {
            fs::remove_dir(directory)?;
        }
    }
    fs::remove_dir(root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_goes_however_deep_and_closed_it_is_and_its_links_are_not_followed() {
        let (parent, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("kept"), "").unwrap();
        let mut deepest = cap_std::fs::Dir::open_ambient_dir(parent.path(), cap_std::ambient_authority()).unwrap();
        for _ in 0..5000 {
            deepest.create_dir("d").unwrap();
            deepest = deepest.open_dir("d").unwrap();
        }
        deepest.symlink_contents(outside.path(), "link").unwrap();
        fs::set_permissions(parent.path().join("d/d"), Permissions::from_mode(0o0)).unwrap();
        remove_tree(&parent.path().join("d")).unwrap();
        assert_eq!([&parent, &outside].map(|directory| directory.path().read_dir().unwrap().count()), [0, 1]);
    }
}
