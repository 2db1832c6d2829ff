//! A log's line with its colours, for the viewer.

use anstream::adapter::WinconBytes;
use anstyle_lossy::palette::VGA;
use serde::Serialize;

use super::{Entry, Tone};

/// The rest of a line is in the download.
const LONGEST: usize = 16 * 1024;
const COLOURS: [&str; 8] = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

#[derive(Debug, PartialEq, Serialize)]
pub struct Styled {
    /// Its offset in the log, which is also its address.
    pub at: u64,
    pub tone: Tone,
    pub time: Option<String>,
    /// Each piece of text, and the names of its styles.
    pub spans: Vec<(String, String)>,
}

impl Styled {
    /// `at` is where the first of the lines starts.
    pub fn all(lines: &[u8], mut at: u64) -> Vec<Self> {
        let read = |line: &[u8]| {
            at += line.len() as u64;
            Self::read(line, at - line.len() as u64)
        };
        lines.split_inclusive(|&byte| byte == b'\n').map(read).collect()
    }

    fn read(line: &[u8], at: u64) -> Self {
        let (Entry { tone, mut text }, time) = Entry::with_escapes(line);
        if text.len() > LONGEST {
            text.replace_range(text.floor_char_boundary(LONGEST).., " [The rest of this line is in the download.]");
        }
        let mut parser = WinconBytes::new();
        let spans = parser.extract_next(text.trim_end().as_bytes()).map(|(style, text)| {
            let colour = style.get_fg_color().map(|any| COLOURS[anstyle_lossy::color_to_ansi(any, VGA) as usize % 8]);
            let bold = (style.bold() == style).then_some("bold");
            (text, Vec::from_iter(colour.into_iter().chain(bold)).join(" "))
        });
        Self { at, tone, time, spans: spans.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_become_names_and_other_escapes_go() {
        let lines = Styled::all(b"first\n\x1b[2K\x1b[1;91mred\x1b[0m <b>\x1b[38;5;46m green\r\n", 10);
        let spans = [("red", "red bold"), (" <b>", ""), (" green", "green")].map(|(a, b)| (a.to_owned(), b.to_owned()));
        assert_eq!((lines[1].at, &lines[1].spans[..]), (16, &spans[..]));
    }
}
