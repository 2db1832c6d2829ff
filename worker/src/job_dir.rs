//! One job's files. A run sees only the directories that are mounted for it, never this one.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use terrace_model::id::RunId;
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

/// A run may leave directories that not even their owner may enter or change.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let mut closed = vec![path.to_owned()];
            while let Some(directory) = closed.pop() {
                fs::set_permissions(&directory, Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(directory)?.flatten();
                closed.extend(
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
                );
            }
            fs::remove_dir_all(path)
        }
        other => other,
    }
}
