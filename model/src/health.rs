//! What assessments have found in a workspace, and which of it is news.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::notice::Trigger;
use crate::plan::Summary;

/// Each address, with when it was first seen so.
pub type Sightings = BTreeMap<String, DateTime<Utc>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub drifted: Sightings,
    pub failed_checks: Sightings,
    /// Why the latest assessment failed. The rest is then from the last one that did not.
    pub error: Option<String>,
}

impl Findings {
    pub fn after(&self, assessed: Result<&Summary, String>, now: DateTime<Utc>) -> Self {
        let dated = |known: &Sightings, address: &String| (address.clone(), known.get(address).copied().unwrap_or(now));
        match assessed {
            Ok(summary) => Self {
                drifted: summary.drift.iter().map(|one| dated(&self.drifted, &one.address)).collect(),
                failed_checks: summary
                    .failed_checks
                    .iter()
                    .map(|one| dated(&self.failed_checks, &one.address))
                    .collect(),
                error: None,
            },
            Err(cause) => Self { error: Some(cause), ..self.clone() },
        }
    }

    /// What has gone wrong since `earlier`.
    pub fn news_since(&self, earlier: &Self) -> Vec<Trigger> {
        let has_grown = |now: &Sightings, then: &Sightings| now.keys().any(|address| !then.contains_key(address));
        let news = [
            (Trigger::Drifted, has_grown(&self.drifted, &earlier.drifted)),
            (Trigger::CheckFailure, has_grown(&self.failed_checks, &earlier.failed_checks)),
            (Trigger::AssessmentFailed, self.error.is_some() && earlier.error.is_none()),
        ];
        news.into_iter().filter_map(|(trigger, is_so)| is_so.then_some(trigger)).collect()
    }

    pub fn is_well(&self) -> bool {
        *self == Self::default()
    }

    pub fn since(&self) -> Option<DateTime<Utc>> {
        self.drifted.values().chain(self.failed_checks.values()).min().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::FailedCheck;

    #[test]
    fn a_finding_is_news_once_and_keeps_its_date_through_a_failed_assessment() {
        let failing = |addresses: &[&str]| Summary {
            failed_checks: addresses
                .iter()
                .map(|&one| FailedCheck { address: one.into(), problems: Vec::new() })
                .collect(),
            ..Summary::default()
        };
        let (one, two, day) = (failing(&["check.a"]), failing(&["check.a", "check.b"]), chrono::TimeDelta::days(1));
        let (mut findings, mut news) = (Findings::default(), Vec::new());
        for (assessed, n) in
            [Ok(&one), Ok(&one), Err("no".into()), Err("no".into()), Ok(&two), Ok(&one)].into_iter().zip(0..)
        {
            let next = findings.after(assessed, DateTime::default() + day * n);
            news.extend(next.news_since(&findings).into_iter().map(|trigger| (n, trigger)));
            findings = next;
        }
        assert_eq!(news, [(0, Trigger::CheckFailure), (2, Trigger::AssessmentFailed), (4, Trigger::CheckFailure)]);
        assert_eq!(findings.since(), Some(DateTime::default()));
    }
}
