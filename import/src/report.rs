//! What was copied, and what was not.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use terrace_model::names::plain;

use crate::client::Refusal;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Failed,
    Secrets,
    Repositories,
    People,
    Rights,
    Sentinel,
    Settings,
    States,
    Others,
}

impl Topic {
    fn heading(self) -> &'static str {
        match self {
            Self::Failed => "FAILED. Deal with the cause, and run this again",
            Self::Secrets => {
                "Sensitive values cannot be read. A workspace that lacks one starts no run until it is filled in"
            }
            Self::Repositories => "Add a VCS connection, and connect these again",
            Self::People => "Invite these people, and run this again to put them in their teams",
            Self::Rights => "Check what these teams may do",
            Self::Sentinel => "Terrace has no Sentinel. These no longer hold until they are written in Rego",
            Self::Settings => "These settings were left behind",
            Self::States => "Look at these states",
            Self::Others => "Set these up again",
        }
    }
}

#[derive(Default)]
pub struct Report {
    counts: RefCell<BTreeMap<&'static str, usize>>,
    notes: RefCell<BTreeMap<Topic, BTreeSet<String>>>,
}

impl Report {
    pub(crate) fn count(&self, kind: &'static str, more: usize) {
        if more > 0 {
            *self.counts.borrow_mut().entry(kind).or_default() += more;
        }
    }

    pub(crate) fn note(&self, topic: Topic, subject: &str, words: impl std::fmt::Display) {
        self.notes.borrow_mut().entry(topic).or_default().insert(plain(&format!("{subject}: {words}")));
    }

    /// One thing that is refused does not stop the others. A server that is away, or a token that is void, does.
    pub(crate) fn attempt<T>(&self, subject: &str, outcome: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        match outcome {
            Err(error) if error.is::<Refusal>() && !Refusal::has(&error, 401) => {
                self.note(Topic::Failed, subject, format!("{error:#}"));
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    pub fn failures(&self) -> usize {
        self.notes.borrow().get(&Topic::Failed).map_or(0, BTreeSet::len)
    }

    pub fn is_empty(&self) -> bool {
        self.counts.borrow().is_empty() && self.notes.borrow().is_empty()
    }

    pub fn text(&self, is_dry_run: bool) -> Result<String, std::fmt::Error> {
        let (mut text, counts) = (String::new(), self.counts.borrow());
        let verb = if is_dry_run { "Would copy" } else { "Copied" };
        writeln!(text, "{verb}{}", if counts.is_empty() { " nothing new." } else { ":" })?;
        counts.iter().try_for_each(|(kind, count)| writeln!(text, "  {kind}: {count}"))?;
        for (topic, lines) in self.notes.borrow().iter() {
            writeln!(text, "\n{}:", topic.heading())?;
            lines.iter().try_for_each(|line| writeln!(text, "  {line}"))?;
        }
        Ok(text)
    }
}
