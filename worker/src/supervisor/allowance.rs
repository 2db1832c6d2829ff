//! What one run may use. Passing a limit interrupts the engine, which unlike a kernel's limit lets it save.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

const WEIGH_DISK_EVERY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Allowance {
    pub memory: Option<u64>,
    pub processes: u64,
    pub disk: Option<u64>,
}

impl Allowance {
    /// Stops processes that multiply faster than they are counted. The kernel's limit counts threads too, and is
    /// set only in a sandbox, where it counts this run's alone.
    pub(super) fn set_backstop(self) -> nix::Result<()> {
        #[cfg(target_os = "linux")]
        if std::process::id() == 1 {
            use nix::sys::resource::{Resource::RLIMIT_NPROC, getrlimit, setrlimit};
            let threads = self.processes.saturating_mul(2).saturating_add(2048).min(getrlimit(RLIMIT_NPROC)?.1);
            setrlimit(RLIMIT_NPROC, threads, threads)?;
        }
        Ok(())
    }
}

pub struct Meter {
    allowance: Allowance,
    writable: Vec<PathBuf>,
    system: System,
    disk_weighed_at: Instant,
}

impl Meter {
    pub fn new(allowance: Allowance, writable: Vec<PathBuf>) -> Self {
        Self { allowance, writable, system: System::new(), disk_weighed_at: Instant::now() }
    }

    pub fn descendants(&mut self) -> Vec<&Process> {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_memory();
        self.system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
        let (all, own) = (self.system.processes(), Pid::from_u32(std::process::id()));
        let ancestors = |process: &Process| std::iter::successors(process.parent(), |pid| all.get(pid)?.parent());
        all.values().filter(|process| ancestors(process).take(all.len()).any(|pid| pid == own)).collect()
    }

    /// The limit that the run has passed, if any.
    pub fn excess(&mut self) -> Option<String> {
        let Allowance { memory, processes, disk } = self.allowance;
        let running = self.descendants();
        let resident: u64 = running.iter().map(|process| process.memory()).sum();
        let size = |bytes| ByteSize(bytes).display().si();
        let limit = if running.len() as u64 > processes {
            format!("{processes} processes (--max-run-processes)")
        } else if let Some(limit) = memory.filter(|&limit| resident > limit) {
            format!("{} of memory (--max-run-memory)", size(limit))
        } else {
            format!(
                "{} of disk (--max-run-disk)",
                size(disk.filter(|&limit| self.disk_used().is_some_and(|used| used > limit))?)
            )
        };
        Some(format!("The run was stopped for passing the limit of {limit}."))
    }

    fn disk_used(&mut self) -> Option<u64> {
        if self.disk_weighed_at.elapsed() < WEIGH_DISK_EVERY {
            return None;
        }
        let files =
            self.writable.iter().flat_map(walkdir::WalkDir::new).filter_map(|entry| entry.ok()?.metadata().ok());
        let log = nix::sys::stat::fstat(std::io::stderr()).map_or(0, |log| log.st_size as u64);
        let used = log + files.map(|file| file.blocks() * 512).sum::<u64>();
        self.disk_weighed_at = Instant::now();
        Some(used)
    }
}
