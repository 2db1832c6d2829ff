//! Attributes as a nested list.

use askama::Template;
use terrace_model::diff::{Attribute, Delta, Line, Shown};

/// Unchanged lines that stay in view beside a changed one.
const CONTEXT: usize = 3;

#[derive(Template)]
#[template(path = "changes/tree.html")]
pub struct Tree<'a> {
    shown: Vec<&'a Attribute>,
    folded: Vec<&'a Attribute>,
}

impl askama::filters::HtmlSafe for Tree<'_> {}

impl<'a> Tree<'a> {
    pub fn of_change(all: &'a [Attribute]) -> Self {
        let (folded, shown) = all.iter().partition(|one| one.is_same());
        Self { shown, folded }
    }

    pub fn unfolded(all: impl IntoIterator<Item = &'a Attribute>) -> Self {
        Self { shown: all.into_iter().collect(), folded: Vec::new() }
    }

    fn of_folded(&self) -> Self {
        Self::unfolded(self.folded.iter().copied())
    }
}

/// Its class and its sign.
fn mark(attribute: &Attribute) -> (&'static str, &'static str) {
    const ADDED: (&str, &str) = ("create", "+");
    const REMOVED: (&str, &str) = ("delete", "−");
    let uniform =
        |marks: Vec<_>| if marks.windows(2).all(|pair| pair[0] == pair[1]) { marks.first().copied() } else { None };
    let of_line = |line: &Line| match line {
        Line::Added(_) => ADDED,
        Line::Removed(_) => REMOVED,
        Line::Same(_) => ("", ""),
    };
    match &attribute.delta {
        Delta::Same(_) => Some(("same", "")),
        Delta::Changed { before: Shown::Absent, .. } => Some(ADDED),
        Delta::Changed { after: Shown::Absent, .. } => Some(REMOVED),
        Delta::Changed { .. } => None,
        Delta::Lines(lines) => uniform(lines.iter().map(of_line).collect()),
        Delta::Nested(inner) | Delta::Json(inner) => uniform(inner.iter().map(mark).collect()),
    }
    .unwrap_or(("update", "~"))
}

/// Runs of lines, each with whether it is folded.
fn hunks(lines: &[Line]) -> Vec<(bool, &[Line])> {
    let is_same = |line: &Line| matches!(line, Line::Same(_));
    let (runs, mut hunks) = (Vec::from_iter(lines.chunk_by(|a, b| is_same(a) == is_same(b))), Vec::new());
    for (at, &run) in runs.iter().enumerate() {
        let (head, tail) = (if at > 0 { CONTEXT } else { 0 }, if at + 1 < runs.len() { CONTEXT } else { 0 });
        if is_same(&run[0]) && run.len() > head + tail + 1 {
            let end = run.len() - tail;
            hunks.extend([(false, &run[..head]), (true, &run[head..end]), (false, &run[end..])]);
        } else {
            hunks.push((false, run));
        }
    }
    hunks
}
