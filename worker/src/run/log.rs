//! Follows a job's log file, masks it and sends it on. The same file always gives the same bytes at the same offsets,
//! so a restarted worker starts again from the top and the server keeps only what is new.

use std::collections::VecDeque;
use std::io::SeekFrom;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use terrace_model::log::FirstError;
use terrace_model::mask::{LogFilter, Masker};
use terrace_model::plan::Counts;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncSeekExt};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::client::Lease;
use crate::job_dir::{JobDir, Journal};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const READ_BYTES: usize = 512 * 1024;
const LONGEST_BACKLOG: u64 = 1 << 30;
const LONGEST_TAIL: u64 = 4 * 1024 * 1024;

/// What the log said, masked.
#[derive(Default)]
pub struct Digest {
    pub first_error: Option<String>,
    pub counts: Counts,
    pub last_words: Option<String>,
}

pub struct Pump {
    ending: oneshot::Sender<Option<String>>,
    task: AbortOnDropHandle<anyhow::Result<Digest>>,
}

impl Pump {
    pub fn start(lease: Lease, dir: &JobDir, journal: &Journal) -> Self {
        let (ending, ended) = oneshot::channel();
        Self { ending, task: AbortOnDropHandle::new(tokio::spawn(follow(lease, dir.log(), journal.clone(), ended))) }
    }

    /// Returns when the server has the whole log, ended by the worker's own error if it has one.
    pub async fn finish(self, last_words: Option<String>) -> Digest {
        self.ending.send(last_words).ok();
        self.task.await.map_err(anyhow::Error::from).flatten().unwrap_or_else(|error| {
            tracing::error!("Cannot read a job's log: {error:#}");
            Digest { last_words: Some("The worker could not read the log.".to_owned()), ..Digest::default() }
        })
    }
}

async fn follow(
    lease: Lease,
    path: PathBuf,
    journal: Journal,
    mut ended: oneshot::Receiver<Option<String>>,
) -> anyhow::Result<Digest> {
    let masker = Masker::new(&journal.secrets)?;
    let (mut filter, mut window) = (LogFilter::new(masker.clone()), Window::new(journal.log_limit));
    let (mut first_error, mut counts) = (FirstError::default(), Counts::default());
    let mut sender = Sender { lease: Some(lease), offset: journal.log_offset };
    let (mut file, mut buffer, mut last_words) = (None, vec![0; READ_BYTES], None);
    let last_words = loop {
        if file.is_none() {
            file = File::open(&path).await.ok();
        }
        if let Some(file) = file.as_mut().filter(|_| window.is_full) {
            window.dropped += skip_backlog(file, &mut filter).await?;
        }
        let count = if let Some(file) = &mut file { file.read(&mut buffer).await? } else { 0 };
        if count > 0 {
            let lines = filter.push(&buffer[..count]);
            first_error.watch(&lines);
            counts.watch(&lines);
            sender.send(window.pass(&lines)).await;
        } else if let Some(last_words) = last_words {
            break last_words;
        }
        if count < READ_BYTES && last_words.is_none() {
            last_words = tokio::time::timeout(LOOK_EVERY, &mut ended).await.ok().map(Result::unwrap_or_default);
        }
    };
    let last_words = last_words.map(|words| masker.text(&words).replace('\0', ""));
    let closing = last_words.as_ref().map(|words| format!("\nError: {words}\n")).unwrap_or_default();
    sender.send([window.pass(&filter.finish()), window.tail(), closing.into_bytes()].concat()).await;
    Ok(Digest { first_error: first_error.text(), counts, last_words })
}

/// A run can make its log file far longer than anyone could read. Returns how many bytes were passed over.
async fn skip_backlog(file: &mut File, filter: &mut LogFilter) -> std::io::Result<u64> {
    let backlog = file.metadata().await?.len().saturating_sub(file.stream_position().await?);
    if backlog < LONGEST_BACKLOG {
        return Ok(0);
    }
    file.seek(SeekFrom::Current((backlog - LONGEST_TAIL) as i64)).await?;
    filter.skip_line();
    Ok(backlog - LONGEST_TAIL)
}

struct Sender {
    /// Gone once the server has refused the log.
    lease: Option<Lease>,
    offset: u64,
}

impl Sender {
    async fn send(&mut self, bytes: Vec<u8>) {
        let mut rest = bytes.as_slice();
        while let (Some(lease), false) = (&self.lease, rest.is_empty()) {
            // Whole lines, so that the server can read each piece as events.
            let line_end = rest.iter().skip(READ_BYTES).position(|&byte| byte == b'\n');
            let piece;
            (piece, rest) = rest.split_at(line_end.map_or(rest.len(), |at| READ_BYTES + at + 1));
            if let Err(error) = lease.write_log(self.offset, piece.to_vec().into()).await {
                tracing::warn!("The rest of a log is dropped: {error}");
                self.lease = None;
            }
            self.offset += piece.len() as u64;
        }
    }
}

/// Lets the start of a log through, and past the limit keeps only its end, where the errors are.
struct Window {
    limit: u64,
    head_room: u64,
    is_full: bool,
    tail: VecDeque<Vec<u8>>,
    tail_bytes: u64,
    dropped: u64,
}

impl Window {
    fn new(limit: u64) -> Self {
        Self {
            limit,
            head_room: limit - Self::tail_room(limit),
            is_full: false,
            tail: VecDeque::new(),
            tail_bytes: 0,
            dropped: 0,
        }
    }

    fn tail_room(limit: u64) -> u64 {
        (limit / 4).min(LONGEST_TAIL)
    }

    fn pass(&mut self, lines: &[u8]) -> Vec<u8> {
        let mut passed = Vec::new();
        for line in lines.split_inclusive(|&byte| byte == b'\n') {
            self.is_full |= line.len() as u64 > self.head_room;
            if self.is_full {
                self.tail_bytes += line.len() as u64;
                self.tail.push_back(line.to_vec());
            } else {
                self.head_room -= line.len() as u64;
                passed.extend_from_slice(line);
            }
        }
        while self.tail_bytes > Self::tail_room(self.limit) {
            let dropped = self.tail.pop_front().unwrap_or_default().len() as u64;
            (self.tail_bytes, self.dropped) = (self.tail_bytes - dropped, self.dropped + dropped);
        }
        passed
    }

    fn tail(self) -> Vec<u8> {
        let (dropped, limit) = (ByteSize(self.dropped).display().si(), ByteSize(self.limit).display().si());
        let mark =
            format!("[{dropped} of the log is left out here: it is over the limit of {limit} (--max-log-size).]\n");
        (self.dropped > 0).then(|| mark.into_bytes()).into_iter().chain(self.tail).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through_window(log: &str, limit: u64, lines_a_read: usize) -> String {
        let (mut window, lines) = (Window::new(limit), log.split_inclusive('\n').collect::<Vec<_>>());
        let head: Vec<u8> = lines.chunks(lines_a_read).flat_map(|read| window.pass(read.concat().as_bytes())).collect();
        String::from_utf8([head, window.tail()].concat()).unwrap()
    }

    #[test]
    fn a_log_past_its_limit_loses_its_middle_however_it_was_read() {
        let log: String = (10..100).map(|line| format!("{line}\n")).collect();
        assert_eq!(through_window(&log, 360, 7), log);
        let mark = "[246 B of the log is left out here: it is over the limit of 24 B (--max-log-size).]";
        for lines_a_read in [1, 4, 90] {
            assert_eq!(through_window(&log, 24, lines_a_read), format!("10\n11\n12\n13\n14\n15\n{mark}\n98\n99\n"));
        }
    }
}
