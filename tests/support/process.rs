//! A process that a test started. It ends with the test, and so does whatever it started.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{eventually, wait_until};

pub struct Process {
    child: Child,
    output: PathBuf,
    /// What it had started when it was killed.
    orphans: Vec<Descendant>,
}

#[derive(Clone, Debug)]
pub struct Descendant {
    pub id: u32,
    started: u64,
    pub arguments: Vec<String>,
}

/// A command that inherits nothing but `PATH`, so no proxy or credential of the machine reaches it.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

/// Runs a command to its end, and gives its stdout if it succeeded and its stderr if not.
pub fn outcome(command: &mut Command, input: &str) -> Result<String, String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    outcome(command, "").unwrap_or_else(|error| panic!("{command:?} failed:\n{error}"))
}

fn snapshot() -> System {
    let (mut system, wanted) =
        (System::new(), ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always));
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    system
}

impl Process {
    pub fn start(command: &mut Command, output: &Path) -> Self {
        Self::with_input(command, Stdio::null(), output)
    }

    pub fn with_input(command: &mut Command, input: Stdio, output: &Path) -> Self {
        let file = File::create(output).unwrap();
        let child = command.stdin(input).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { child, output: output.to_owned(), orphans: Vec::new() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn output(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.output).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    pub fn says(&mut self, words: &str) {
        wait_until(words, || {
            let has_ended = !self.is_running();
            let has_said = self.output().contains(words);
            assert!(has_said || !has_ended, "it ended without saying {words:?}:\n{}", self.output());
            has_said
        });
    }

    /// Waits for a question, and types a line.
    #[track_caller]
    pub fn answer(&mut self, question: &str, line: &str) -> &mut Self {
        self.says(question);
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        self
    }

    /// Returns all that it printed.
    #[track_caller]
    pub fn exits_with(&mut self, code: i32) -> String {
        assert_eq!(self.exits().code(), Some(code), "{}", self.output());
        self.output()
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill(Pid::from_raw(self.id() as i32), signal).unwrap();
        }
    }

    pub fn exits(&mut self) -> ExitStatus {
        eventually("the process to exit", || self.child.try_wait().unwrap())
    }

    /// SIGKILL for this process alone.
    pub fn kill(&mut self) {
        self.signal(Signal::SIGSTOP);
        self.orphans = self.descendants();
        self.signal(Signal::SIGKILL);
        self.child.wait().unwrap();
    }

    /// As a power cut would: nothing gets the time to notice that anything else has gone.
    pub fn kill_with_descendants(&mut self) {
        self.signal(Signal::SIGSTOP);
        let mut all = self.descendants();
        all.sort_by_key(|process| process.id);
        for signal in [Signal::SIGSTOP, Signal::SIGKILL] {
            all.iter().for_each(|process| process.signal(signal));
        }
        self.kill();
    }

    pub fn descendants(&mut self) -> Vec<Descendant> {
        let mut roots: Vec<_> =
            self.orphans.iter().filter(|orphan| orphan.is_alive()).map(|orphan| orphan.id).collect();
        roots.extend(self.is_running().then(|| self.id()));
        let system = snapshot();
        let line =
            |process: &sysinfo::Process| std::iter::successors(Some(process.pid()), |id| system.process(*id)?.parent());
        let ours = system.processes().values().filter(|process| line(process).any(|id| roots.contains(&id.as_u32())));
        let describe = |process: &sysinfo::Process| Descendant {
            id: process.pid().as_u32(),
            started: process.start_time(),
            arguments: process.cmd().iter().map(|part| part.to_string_lossy().into_owned()).collect(),
        };
        ours.filter(|process| process.status() != ProcessStatus::Zombie)
            .map(describe)
            .filter(|process| process.id != self.id())
            .collect()
    }

    /// Each one's name and where it waits in the kernel, which tells a blocked thread from an idle one.
    fn threads(&self) -> Vec<String> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id())).into_iter().flatten().flatten();
        let describe = |thread: std::fs::DirEntry| {
            let fact = |name| std::fs::read_to_string(thread.path().join(name)).unwrap_or_default();
            format!("{} in {}", fact("comm").trim(), fact("wchan"))
        };
        threads.map(describe).collect()
    }

    /// Waits for a descendant whose first argument is this.
    pub fn descendant(&mut self, argument: &str) -> Descendant {
        let matches = |process: &Descendant| process.arguments.get(1).is_some_and(|first| first == argument);
        eventually(&format!("a process with the argument {argument}"), || self.descendants().into_iter().find(matches))
    }
}

impl Descendant {
    /// The start time tells it from a later process that got the same id.
    pub fn is_alive(&self) -> bool {
        let (mut system, id) = (System::new(), sysinfo::Pid::from_u32(self.id));
        system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[id]),
            true,
            ProcessRefreshKind::nothing().without_tasks(),
        );
        system
            .process(id)
            .is_some_and(|now| now.start_time().abs_diff(self.started) <= 1 && now.status() != ProcessStatus::Zombie)
    }

    pub fn signal(&self, signal: Signal) {
        if self.is_alive() {
            kill(Pid::from_raw(self.id as i32), signal).ok();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() && self.is_running() {
            println!("--- threads of {}: {}", self.output.display(), self.threads().join(", "));
        }
        self.kill_with_descendants();
        if std::thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            println!("--- {}\n{}", self.output.display(), lines[lines.len().saturating_sub(25)..].join("\n"));
        }
    }
}
