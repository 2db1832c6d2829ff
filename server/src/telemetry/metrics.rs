//! What this server has seen happen. A query sums these over the servers.

use std::time::Duration;

use chrono::{DateTime, Utc};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::VariantArray;
use terrace_model::wire::JobKind;

use crate::platform::db::now;

const JOB_SECONDS: [f64; 12] = [0.1, 0.5, 1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 900.0, 3600.0, 14_400.0];
const REQUEST_SECONDS: [f64; 9] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    waits: Family<Labels<1>, Histogram>,
    phases: Family<Labels<2>, Histogram>,
    lost: Family<Labels<1>, Counter>,
    requests: Family<Labels<2>, Histogram>,
}

impl Default for Metrics {
    fn default() -> Self {
        let metrics = Self {
            waits: Family::new_with_constructor(|| Histogram::new(JOB_SECONDS)),
            phases: Family::new_with_constructor(|| Histogram::new(JOB_SECONDS)),
            lost: Family::default(),
            requests: Family::new_with_constructor(|| Histogram::new(REQUEST_SECONDS)),
        };
        // `increase` misses the first event of a series that did not exist before.
        JobKind::VARIANTS.iter().for_each(|kind| drop(metrics.lost.get_or_create(&[("kind", kind.into())])));
        metrics
    }
}

impl Metrics {
    pub fn job_claimed(&self, kind: JobKind, queued_at: DateTime<Utc>) {
        self.waits.get_or_create(&[("kind", kind.into())]).observe(seconds_since(queued_at));
    }

    pub fn job_finished(&self, kind: JobKind, outcome: &'static str, started_at: DateTime<Utc>) {
        self.phases.get_or_create(&[("kind", kind.into()), ("outcome", outcome)]).observe(seconds_since(started_at));
    }

    pub fn lease_lost(&self, kind: JobKind) {
        self.lost.get_or_create(&[("kind", kind.into())]).inc();
    }

    pub(super) fn answered(&self, area: &'static str, status: &'static str, time: Duration) {
        self.requests.get_or_create(&[("area", area), ("status", status)]).observe(time.as_secs_f64());
    }

    pub(super) fn registry(&self) -> Registry {
        let mut all = Registry::with_prefix("terrace");
        all.register("queue_wait_seconds", "From the queueing of a job to its claim", self.waits.clone());
        all.register("phase_duration_seconds", "From the start of a job to its report", self.phases.clone());
        all.register("leases_lost", "Jobs whose worker went silent", self.lost.clone());
        all.register("http_request_duration_seconds", "Until an answer's headers", self.requests.clone());
        all
    }
}

pub(super) fn seconds_since(time: DateTime<Utc>) -> f64 {
    (now() - time).as_seconds_f64().max(0.0)
}
