//! The `slow` workload, held in its pause for as long as a story needs.

use std::path::PathBuf;

use nix::sys::signal::Signal;

use super::process::Process;
use super::*;

const SECONDS: &str = "3600";
/// The state after an interrupt in the pause.
pub const INTERRUPTED: [&str; 6] = ["early[0]", "early[1]", "early[2]", "early[3]", "early[4]", "pause!"];
pub const FINISHED: [&str; 7] = ["early[0]", "early[1]", "early[2]", "early[3]", "early[4]", "late", "pause"];

pub fn workspace(site: &Site, name: &str) -> Workspace {
    let workspace = site.workspace(name);
    workspace.upload(&workload("slow")).set("seconds", SECONDS);
    workspace
}

/// Returns once the apply has made its five early resources and the server has heard of the pause.
pub fn paused(site: &Site) -> (Workspace, Run) {
    let workspace = workspace(site, "slow");
    let run = workspace.apply();
    run.logs("apply", "(local-exec): pausing");
    (workspace, run)
}

/// Ends the `sleep`, after which the provisioner goes on.
pub fn resume(worker: &mut Process) {
    worker.descendant(SECONDS).signal(Signal::SIGKILL);
}

/// A named pipe that a plan reads, and so waits on.
pub struct Gate(tempfile::TempDir);

impl Gate {
    pub fn closed() -> Self {
        use std::os::unix::fs::PermissionsExt;
        let gate = Self(tempfile::tempdir().unwrap());
        std::fs::set_permissions(gate.0.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
        nix::unistd::mkfifo(&gate.pipe(), nix::sys::stat::Mode::from_bits_truncate(0o644)).unwrap();
        gate
    }

    /// The value for `--sandbox-mount`.
    pub fn mount(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn before(&self, files: Files) -> Files {
        files.with("gate.tf", format!("output \"gate\" {{ value = file({:?}) }}", self.pipe()))
    }

    /// For plans that start from now on.
    pub fn open(&self) {
        std::fs::write(self.0.path().join("plain"), "open").unwrap();
        std::fs::rename(self.0.path().join("plain"), self.pipe()).unwrap();
    }

    /// For the plan that is waiting now, and all later ones.
    pub fn let_through(&self) {
        let mut waiting = std::fs::OpenOptions::new().write(true).open(self.pipe()).unwrap();
        self.open();
        std::io::Write::write_all(&mut waiting, b"open").unwrap();
    }

    /// For however many plans are waiting, even none, and all later ones.
    pub fn release_all(&self) {
        let _ends_their_reads = std::fs::OpenOptions::new().read(true).write(true).open(self.pipe()).unwrap();
        self.open();
    }

    fn pipe(&self) -> PathBuf {
        self.0.path().join("gate")
    }
}
