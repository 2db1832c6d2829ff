//! The worker's end of a supervisor. Both channels are files in the job's directory, so a restarted worker has them too.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt};

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use serde::Serialize;
use terrace_model::wire::Directive;

use crate::blocking;
use crate::heartbeat::Heartbeat;
use crate::job_dir::JobDir;
use crate::sandbox::Streams;
use crate::supervisor::{OUTCOME_BYTES, Outcome};

pub struct Control(File);

impl Control {
    /// A supervisor that cannot hear has ended, and its outcome says how.
    pub fn tell(&self, message: &impl Serialize) {
        drop((&self.0).write_all(format!("{}\n", serde_json::json!(message)).as_bytes()));
    }
}

fn without_waiting(options: &mut OpenOptions) -> &mut OpenOptions {
    options.custom_flags(OFlag::O_NONBLOCK.bits())
}

/// Makes the channels of a command that is about to start.
pub fn prepare(dir: &JobDir, command: &str) -> io::Result<(Control, Streams)> {
    let (log, pipe) = (dir.append_to_log()?, dir.control(command));
    nix::unistd::mkfifo(&pipe, Mode::S_IRUSR | Mode::S_IWUSR)?;
    // Opening either end of a named pipe waits for the other.
    let _opener = without_waiting(OpenOptions::new().read(true)).open(&pipe)?;
    let (control, directives) = (Control(OpenOptions::new().write(true).open(&pipe)?), File::open(&pipe)?);
    let outcome = File::create_new(dir.outcome(command))?;
    outcome.lock()?;
    // Takes its space now, so that a full disk cannot keep the supervisor from reporting.
    outcome.write_all_at(&[b' '; OUTCOME_BYTES as usize], 0)?;
    Ok((control, Streams { directives, outcome, log }))
}

/// Waits for the supervisor to end. `None` if it was killed.
pub async fn outcome(dir: &JobDir, command: &str) -> anyhow::Result<Option<Outcome>> {
    let path = dir.outcome(command);
    blocking(move || {
        let file = File::open(path)?;
        file.lock()?;
        Ok(serde_json::from_reader(BufReader::new(file.take(OUTCOME_BYTES))).ok())
    })
    .await
}

/// Waits for a supervisor that an earlier life of this worker started, and passes on a force-cancel.
pub async fn rejoin(dir: &JobDir, command: &str, heartbeat: &Heartbeat) -> anyhow::Result<Option<Outcome>> {
    let direct = async {
        heartbeat.asks_for(Directive::Kill).await;
        if let Ok(pipe) = without_waiting(OpenOptions::new().write(true)).open(dir.control(command)) {
            Control(pipe).tell(&Directive::Kill);
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = outcome(dir, command) => outcome,
        never = direct => never,
    }
}

/// The stdout of a command that has ended, in a file of its own.
pub fn captured(dir: &JobDir, command: &str) -> io::Result<File> {
    let (mut source, mut copy) = (File::open(dir.outcome(command))?, tempfile::tempfile_in(dir.path(""))?);
    source.seek(SeekFrom::Start(OUTCOME_BYTES))?;
    io::copy(&mut source, &mut copy)?;
    copy.rewind().map(|()| copy)
}
