//! The parent of an engine, and process 1 in its sandbox. It outlives the worker for as long as the engine needs.
//!
//! Its stdin brings a [`Launch`] and then directives, and ends when the worker is gone. Its stderr is the log.
//! Its stdout is a file that gets the [`Outcome`], and after that any captured output.
//! The engine gets one interrupt at most: a second would lose the state.

mod allowance;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use allowance::Allowance;
use anyhow::Context;
use nix::errno::Errno;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};
use terrace_model::wire::Directive;

/// The first argument with which this program becomes a supervisor.
pub const ARGUMENT: &str = "supervise";
pub(crate) const OUTCOME_BYTES: u64 = 1024;
const TICK: Duration = Duration::from_millis(250);

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub directory: PathBuf,
    /// How much of the engine's stdout is captured, if it does not go to the log.
    pub capture: Option<u64>,
    /// How long after an interrupt the engine is killed. An apply never is.
    pub grace: Option<Duration>,
    pub allowance: Allowance,
    /// The directories that count toward the disk allowance.
    pub writable: Vec<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub exit: Exit,
    pub interrupted: bool,
    /// The limit for which the supervisor interrupted the engine.
    pub excess: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
}

enum Event {
    Asked(Directive),
    Exited(Exit),
}

pub fn main() -> anyhow::Result<()> {
    #[cfg(target_os = "linux")]
    {
        // Keeps the run's code away from this process's pipe and outcome file.
        nix::sys::prctl::set_dumpable(false)?;
        nix::sys::prctl::set_child_subreaper(true)?;
    }
    let launch: Launch = serde_json::from_str(&io::stdin().lines().next().context("the worker is gone")??)?;
    let report = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (stdout, capturing) = match launch.capture {
        Some(most) => capture(report.try_clone()?, most).map(|(stdout, thread)| (stdout, Some(thread)))?,
        None => (io::stderr().as_fd().try_clone_to_owned()?, None),
    };
    let engine = spawn(&launch, stdout).with_context(|| format!("Cannot start {}", launch.program.display()))?;
    let (events, inbox) = mpsc::channel();
    let reaper = thread::spawn({
        let events = events.clone();
        move || reap(engine, &events)
    });
    thread::spawn(move || listen(&events));

    let mut meter = allowance::Meter::new(launch.allowance, launch.writable);
    let (mut interrupted_at, mut excess) = (None::<Instant>, None);
    let exit = loop {
        let directive = match inbox.recv_timeout(TICK) {
            Ok(Event::Exited(exit)) => break exit,
            _ if interrupted_at.zip(launch.grace).is_some_and(|(at, grace)| at.elapsed() > grace) => Directive::Kill,
            Ok(Event::Asked(directive)) => directive,
            Err(RecvTimeoutError::Disconnected) => anyhow::bail!("the engine was lost"),
            Err(RecvTimeoutError::Timeout) if interrupted_at.is_some() => Directive::Continue,
            Err(RecvTimeoutError::Timeout) => {
                excess = meter.excess();
                if excess.is_some() { Directive::Interrupt } else { Directive::Continue }
            }
        };
        match directive {
            Directive::Interrupt if interrupted_at.is_none() => {
                interrupted_at = Some(Instant::now());
                kill(engine, Signal::SIGINT).ok();
            }
            Directive::Kill => drop(killpg(engine, Signal::SIGKILL)),
            Directive::Interrupt | Directive::Continue => {}
        }
    };
    end_descendants(engine, &reaper, &mut meter);
    let outcome = Outcome { exit, interrupted: interrupted_at.is_some(), excess };
    if let Some(thread) = capturing {
        thread.join().ok().context("the output was lost")??;
    }
    Ok(report.write_all_at(&serde_json::to_vec(&outcome)?, 0)?)
}

/// Through a socket, because a provider could reopen a file or a pipe of the engine's, and write a plan of its own.
fn capture(mut report: File, most: u64) -> io::Result<(OwnedFd, JoinHandle<io::Result<u64>>)> {
    let (mut ours, theirs) = UnixStream::pair()?;
    report.seek(SeekFrom::Start(OUTCOME_BYTES))?;
    let copying = move || io::copy(&mut (&ours).take(most), &mut report).and(io::copy(&mut ours, &mut io::sink()));
    Ok((theirs.into(), thread::spawn(copying)))
}

fn spawn(launch: &Launch, stdout: OwnedFd) -> anyhow::Result<Pid> {
    launch.allowance.set_backstop()?;
    let mut command = Command::new(&launch.program);
    command.args(&launch.arguments).env_clear().envs(&launch.environment).current_dir(&launch.directory);
    Ok(Pid::from_raw(command.stdin(Stdio::null()).stdout(stdout).process_group(0).spawn()?.id() as i32))
}

fn listen(events: &Sender<Event>) {
    loop {
        let directives = io::stdin().lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        for directive in directives.chain([Directive::Interrupt]) {
            events.send(Event::Asked(directive)).ok();
        }
        // A restarted worker may open the pipe again.
        thread::sleep(TICK);
    }
}

/// Ends when no child is left, adopted ones included.
fn reap(engine: Pid, events: &Sender<Event>) {
    loop {
        let exit = match wait() {
            Ok(WaitStatus::Exited(pid, code)) if pid == engine => Exit::Code(code),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == engine => Exit::Signal(signal as i32),
            Ok(_) | Err(Errno::EINTR) => continue,
            Err(_) => return,
        };
        events.send(Event::Exited(exit)).ok();
    }
}

/// What a provisioner started outlives the engine, and may have left its process group.
fn end_descendants(engine: Pid, reaper: &JoinHandle<()>, meter: &mut allowance::Meter) {
    killpg(engine, Signal::SIGKILL).ok();
    let deadline = Instant::now() + Duration::from_secs(10);
    while !reaper.is_finished() && Instant::now() < deadline {
        for process in meter.descendants() {
            process.kill();
        }
        thread::sleep(Duration::from_millis(1));
    }
}
