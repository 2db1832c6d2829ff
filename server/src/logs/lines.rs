//! A log in whole lines, for the viewer. Each read costs the same however long the log is.

use serde::Serialize;
use terrace_model::log::Styled;

use super::Log;
use crate::{App, Result};

const WINDOW: u64 = 48 * 1024;

#[derive(Serialize)]
pub struct Window {
    pub start: u64,
    pub end: u64,
    /// Of the whole log.
    pub length: u64,
    pub lines: Vec<Styled>,
}

impl Window {
    fn new(bytes: &[u8], start: u64, length: u64) -> Self {
        let end = start + bytes.len() as u64;
        Self { start, end, length: length.max(end), lines: Styled::all(bytes, start) }
    }
}

fn line_ends(bytes: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    bytes.iter().enumerate().filter(|&(_, &byte)| byte == b'\n').map(|(at, _)| at + 1)
}

impl Log {
    /// The next whole lines. A line that is longer than a read comes in pieces.
    pub async fn lines(self, app: &App, offset: u64) -> Result<Vec<u8>> {
        let mut bytes = self.read(app, offset).await?;
        let end = line_ends(&bytes).next_back().unwrap_or(bytes.len());
        bytes.truncate(end);
        Ok(bytes)
    }

    pub async fn window_from(self, app: &App, start: u64) -> Result<Window> {
        let length = self.length(app).await?;
        let bytes = if start < length { self.lines(app, start).await? } else { Vec::new() };
        let end = line_ends(&bytes).find(|&end| end as u64 >= WINDOW).unwrap_or(bytes.len());
        Ok(Window::new(&bytes[..end], start.min(length), length))
    }

    pub async fn window_before(self, app: &App, end: u64) -> Result<Window> {
        let length = self.length(app).await?;
        let (end, mut reach) = (end.min(length), WINDOW);
        loop {
            let from = end.saturating_sub(reach);
            let mut bytes = self.read(app, from).await?;
            bytes.truncate((end - from) as usize);
            let first = if from == 0 { Some(0) } else { line_ends(&bytes).next().filter(|&at| at < bytes.len()) };
            // The last line is longer than a window, so look further back for its start, once.
            if first.is_none() && reach == WINDOW {
                reach *= 9;
                continue;
            }
            return Ok(Window::new(&bytes[first.unwrap_or(0)..], from + first.unwrap_or(0) as u64, length));
        }
    }
}
