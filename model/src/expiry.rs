//! When a short-lived workspace is destroyed, and when its people are reminded.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::id::RunId;
use crate::{Invalid, names};

/// A whole number of hours or days, such as `12h` or `14d`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Span {
    count: u16,
    is_days: bool,
}

impl Span {
    /// `None` for an empty text.
    pub fn parse(field: &'static str, text: &str) -> Result<Option<Self>, Invalid> {
        // The API's clients expect these words.
        let name = field.replace('-', " ").replacen("auto", "Auto", 1).replacen("by", "The extension", 1);
        let rule = "we expect up to 4 numeric digits and 1 unit ('d' or 'h')";
        let refusal = |()| Invalid::new(field, format!("{name} has an incorrect format, {rule}, such as 14d."));
        Some(names::trim(text)).filter(|text| !text.is_empty()).map(|text| text.parse().map_err(refusal)).transpose()
    }

    fn length(self) -> TimeDelta {
        TimeDelta::hours(i64::from(self.count) * if self.is_days { 24 } else { 1 })
    }
}

impl FromStr for Span {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let count = text.strip_suffix(['d', 'D', 'h', 'H']).and_then(|digits| digits.trim_end().parse().ok());
        Ok(Self {
            count: count.filter(|count| (1..=9999).contains(count)).ok_or(())?,
            is_days: text.ends_with(['d', 'D']),
        })
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.count, if self.is_days { 'd' } else { 'h' })
    }
}

crate::text_column!(Span);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expiry {
    pub at: Option<DateTime<Utc>>,
    /// Each change of the state puts `at` this far ahead.
    pub idle_limit: Option<Span>,
    /// The workspace goes too, once its destroy has succeeded.
    pub deletes: bool,
    pub is_reminded: bool,
    /// The destroy that it started.
    pub run: Option<RunId>,
    /// Why the time has passed and the resources are still there.
    pub problem: Option<String>,
}

/// `None` keeps a setting as it is.
#[derive(Default)]
pub struct Changes {
    pub at: Option<Option<DateTime<Utc>>>,
    pub idle_limit: Option<Option<Span>>,
    pub deletes: Option<bool>,
}

impl Expiry {
    pub fn has_passed(&self, now: DateTime<Utc>) -> bool {
        self.at.is_some_and(|at| at <= now)
    }

    /// When to remind: a day before, or for a short life with a quarter of it left.
    pub fn reminder(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.at.map(|at| at - ((at - now) / 4).clamp(TimeDelta::zero(), TimeDelta::days(1)))
    }

    pub fn moved_to(&self, at: Option<DateTime<Utc>>) -> Self {
        Self { at, idle_limit: self.idle_limit, deletes: self.deletes, ..Self::default() }
    }

    pub fn changed(&self, changes: &Changes, now: DateTime<Utc>) -> Self {
        let idle_limit = changes.idle_limit.unwrap_or(self.idle_limit);
        let at = match (changes.at, idle_limit) {
            (Some(Some(at)), _) => Some(at),
            (_, limit) if limit != self.idle_limit => limit.map(|limit| now + limit.length()),
            // Clients send a null time beside a duration.
            (Some(None), None) => None,
            (Some(None), Some(_)) | (None, _) => self.at,
        };
        let kept = if at == self.at { self.clone() } else { self.moved_to(at) };
        Self { idle_limit, deletes: changes.deletes.unwrap_or(self.deletes), ..kept }
    }

    /// `None` if activity changes nothing. It never takes an extension back.
    pub fn after_activity(&self, now: DateTime<Utc>) -> Option<Self> {
        Some(now + self.idle_limit?.length()).filter(|&at| Some(at) > self.at).map(|at| self.moved_to(Some(at)))
    }

    pub fn extended(&self, by: Span, now: DateTime<Utc>) -> Option<Self> {
        Some(self.moved_to(Some(self.at?.max(now).checked_add_signed(by.length())?)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn activity_and_extensions_only_put_the_time_off() {
        let (hour, span) = (|n| DateTime::UNIX_EPOCH + TimeDelta::hours(n), |text| Span::parse("by", text).unwrap());
        let idle =
            Expiry::default().changed(&Changes { idle_limit: Some(span(" 8 H\n")), ..Changes::default() }, hour(0));
        assert_eq!([idle.at, idle.reminder(hour(0))], [Some(hour(8)), Some(hour(6))]);
        assert_eq!(idle.after_activity(hour(3)).unwrap().at, Some(hour(11)));
        let extended = idle.extended(span("7d").unwrap(), hour(3)).unwrap();
        assert_eq!([extended.at, extended.reminder(hour(3))], [Some(hour(176)), Some(hour(152))]);
        assert_eq!(extended.after_activity(hour(4)), None);
        let resent = Changes { at: Some(None), idle_limit: Some(span("8h")), deletes: None };
        assert_eq!(extended.changed(&resent, hour(5)), extended);
        assert_eq!(
            extended.changed(&Changes { idle_limit: Some(None), ..Changes::default() }, hour(5)),
            Expiry::default()
        );
        assert!(["0d", "20m", "10000h", "d", "1.5h"].iter().all(|text| Span::parse("by", text).is_err()));
    }
}
