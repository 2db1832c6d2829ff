//! Lets bubblewrap run as an unprivileged user and still mount files from directories that only root may enter.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};

const STAGE: &str = "/tmp";
const NONE: Option<&str> = None;

/// Calls `start` on a thread with a mount namespace of its own, where each path is also at a place that all can reach.
/// A root that may not mount, as in most containers, gets the paths as they are.
pub fn with_reachable<T: Send>(
    paths: Vec<PathBuf>,
    start: impl FnOnce(Vec<PathBuf>) -> anyhow::Result<T> + Send,
) -> anyhow::Result<T> {
    let staged = || match unshare(CloneFlags::CLONE_NEWNS) {
        Ok(()) => start(stage(&paths).context("Cannot prepare the sandbox's mounts")?),
        Err(Errno::EPERM) => start(paths),
        Err(cause) => Err(cause.into()),
    };
    std::thread::scope(|scope| scope.spawn(staged).join()).map_err(|_| anyhow!("Cannot start the sandbox."))?
}

fn stage(paths: &[PathBuf]) -> anyhow::Result<Vec<PathBuf>> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
    // Opened first, since the stage may cover them.
    let sources = paths.iter().map(|path| File::open(path).with_context(|| path.display().to_string()));
    let sources = sources.collect::<anyhow::Result<Vec<_>>>()?;
    mount(Some("tmpfs"), STAGE, Some("tmpfs"), MsFlags::empty(), Some("mode=755"))?;
    let place = |(index, source): (usize, &File)| {
        let place = Path::new(STAGE).join(index.to_string());
        if source.metadata()?.is_dir() {
            fs::create_dir(&place)?
        } else {
            fs::write(&place, "")?
        }
        let opened = format!("/proc/thread-self/fd/{}", source.as_raw_fd());
        mount(Some(opened.as_str()), &place, NONE, MsFlags::MS_BIND | MsFlags::MS_REC, NONE)?;
        Ok(place)
    };
    sources.iter().enumerate().map(place).collect()
}
