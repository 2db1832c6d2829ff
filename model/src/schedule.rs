//! When a scheduled run or an assessment is next due.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use chrono_tz::Tz;
use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use sha2::{Digest, Sha256};

use crate::id::WorkspaceId;
use crate::{Invalid, names};

pub struct Timetable {
    cron: Cron,
    zone: Tz,
}

impl Timetable {
    pub fn parse(cron: &str, zone: &str) -> Result<Self, Invalid> {
        let line = names::trim(&names::paragraph("cron", cron, 200)?).split_whitespace().collect::<Vec<_>>().join(" ");
        let parser = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).build();
        let cron = parser.parse(&line).map_err(|cause| {
            let form = "five fields: minute, hour, day of the month, month and day of the week";
            Invalid::new("cron", format!("The cron line {line:?} is not valid ({cause}). It needs {form}."))
        })?;
        let typed = names::line("time-zone", zone, 100)?;
        let name = if typed.is_empty() { "UTC".to_owned() } else { typed.replace(' ', "_") };
        let zone = chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(&name));
        let unknown =
            || Invalid::new("time-zone", format!("The time-zone {typed:?} is not a name such as Europe/Berlin."));
        Ok(Self { cron, zone: zone.ok_or_else(unknown)? })
    }

    pub fn cron(&self) -> String {
        self.cron.as_str().to_owned()
    }

    pub fn zone(&self) -> String {
        self.zone.name().to_owned()
    }

    pub fn in_words(&self) -> String {
        self.cron.describe()
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> Result<DateTime<Utc>, Invalid> {
        let next = self.cron.find_next_occurrence(&time.with_timezone(&self.zone), false);
        next.map(|time| time.to_utc()).map_err(|_| Invalid::new("cron", "The cron line names a day that never comes."))
    }
}

/// Each workspace has its own moment in the interval, so that they do not all come at once.
pub fn next_assessment(workspace: WorkspaceId, interval: Duration, after: DateTime<Utc>) -> DateTime<Utc> {
    let hash = Sha256::digest(workspace.to_string());
    let (interval, own) =
        (interval.as_millis().max(1) as i64, hash[..7].iter().fold(0, |n, &byte| n << 8 | i64::from(byte)));
    after + TimeDelta::milliseconds(interval - (after.timestamp_millis() - own).rem_euclid(interval))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(cron: &str, zone: &str, after: &str) -> String {
        Timetable::parse(cron, zone).unwrap().next_after(after.parse().unwrap()).unwrap().to_rfc3339()
    }

    #[test]
    fn a_time_of_day_follows_its_zone_and_comes_once_when_the_clocks_change() {
        assert_eq!(
            next(" 0\t6 * * mon-fri\r\n", "europe/berlin", "2027-01-01T06:00:00.5Z"),
            "2027-01-04T05:00:00+00:00"
        );
        assert_eq!(next("0 6 * * *", "America/New York", "2027-07-01T00:00:00Z"), "2027-07-01T10:00:00+00:00");
        assert_eq!(next("30 2 * * *", "Europe/Berlin", "2027-03-27T12:00:00Z"), "2027-03-28T01:00:00+00:00");
        assert_eq!(next("30 2 * * *", "Europe/Berlin", "2027-10-31T00:30:00Z"), "2027-11-01T01:30:00+00:00");
        assert_eq!(next("@daily", "", "2027-01-01T06:00:00Z"), "2027-01-02T00:00:00+00:00");
    }

    #[test]
    fn a_bad_line_or_zone_is_refused_by_its_field() {
        let field = |cron, zone| {
            Timetable::parse(cron, zone).and_then(|all| all.next_after(DateTime::default())).unwrap_err().field
        };
        for cron in ["", "* * * *", "0 0 6 * * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *", "é é é é é"] {
            assert_eq!(field(cron, "UTC"), "cron", "{cron}");
        }
        assert_eq!(field("0 6 * * *", "Mars/Olympus"), "time-zone");
    }

    #[test]
    fn assessments_are_spread_evenly_and_keep_their_moment() {
        let (day, start, mut hours) = (Duration::from_secs(86_400), DateTime::default(), [0; 24]);
        for workspace in (0..2400).map(|n| WorkspaceId::derived(n, "")) {
            let first = next_assessment(workspace, day, start);
            assert_eq!(next_assessment(workspace, day, first + day / 100), first + day);
            hours[(first - start).num_hours() as usize] += 1;
        }
        assert!(hours.iter().all(|count| (70..130).contains(count)), "{hours:?}");
    }
}
