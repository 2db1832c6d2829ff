//! Starts a supervisor inside bubblewrap, where it sees the system's programs and the given mounts and nothing else.

mod bubblewrap;
#[cfg(target_os = "linux")]
mod staging;

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::str::FromStr;

use anyhow::Context;

use self::bubblewrap::Bubblewrap;
use crate::supervisor;

#[derive(Clone)]
pub struct Isolation {
    pub bubblewrap: bool,
    /// Further paths of the host that every run sees.
    pub mounts: Vec<Mount>,
    /// Paths that no run may see, even inside a mount.
    pub hidden: Vec<PathBuf>,
    /// The user and group id that runs get when the worker is root.
    pub user: u32,
}

#[derive(Debug, Clone)]
pub struct Mount {
    pub(crate) source: PathBuf,
    pub(crate) target: PathBuf,
    pub(crate) writable: bool,
}

/// `PATH`, `PATH:ro` or `PATH:rw`.
impl FromStr for Mount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let path = Path::new(text.strip_suffix(":rw").or(text.strip_suffix(":ro")).unwrap_or(text));
        let explain = |cause| format!("{}: {cause}", path.display());
        let (source, target) = (path.canonicalize().map_err(explain)?, std::path::absolute(path).map_err(explain)?);
        Ok(Self { source, target, writable: text.ends_with(":rw") })
    }
}

impl Mount {
    pub(crate) fn read_only(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { source: source.into(), target: target.into(), writable: false }
    }

    pub(crate) fn writable(source: impl Into<PathBuf>, target: impl Into<PathBuf>) -> Self {
        Self { writable: true, ..Self::read_only(source, target) }
    }
}

/// A supervisor's stdin, stdout and stderr.
pub struct Streams {
    pub directives: File,
    pub outcome: File,
    pub log: File,
}

pub struct Sandbox {
    program: PathBuf,
    bubblewrap: Option<Bubblewrap>,
}

impl Sandbox {
    pub fn new(isolation: &Isolation) -> anyhow::Result<Self> {
        let program = std::env::current_exe().context("Cannot find this program's own file")?;
        let bubblewrap = isolation.bubblewrap.then(|| Bubblewrap::new(isolation, &program)).transpose()?;
        Ok(Self { program, bubblewrap })
    }

    pub fn is_on(&self) -> bool {
        self.bubblewrap.is_some()
    }

    /// The path at which a run finds the mount.
    pub fn inside<'a>(&self, mount: &'a Mount) -> &'a Path {
        if self.is_on() { &mount.target } else { &mount.source }
    }

    /// Gives a directory's files to the user that runs get, if that is not the worker's own.
    pub fn hand_over(&self, directory: &Path) -> anyhow::Result<()> {
        let Some(user) = self.bubblewrap.as_ref().and_then(|bubblewrap| bubblewrap.user) else { return Ok(()) };
        for entry in walkdir::WalkDir::new(directory) {
            std::os::unix::fs::lchown(entry?.path(), Some(user), Some(user))?;
        }
        Ok(())
    }

    pub fn spawn_supervisor(&self, mounts: &[Mount], streams: Streams) -> anyhow::Result<Child> {
        let wire_up = |command: &mut Command| {
            // In a group of its own, so that a Ctrl-C meant for the worker does not reach it.
            command
                .arg(supervisor::ARGUMENT)
                .env_clear()
                .process_group(0)
                .stdin(streams.directives)
                .stdout(streams.outcome)
                .stderr(streams.log);
        };
        match &self.bubblewrap {
            Some(bubblewrap) => bubblewrap.spawn(mounts, wire_up),
            None => {
                let mut command = Command::new(&self.program);
                wire_up(&mut command);
                Ok(command.spawn()?)
            }
        }
    }
}
