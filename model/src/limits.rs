//! The sizes and times past which input is refused. The command line sets them and holds the defaults.

use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::lifecycle::Phase;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    pub archive: u64,
    pub unpacked: u64,
    pub files: u64,
    pub state: u64,
    pub plan: u64,
    pub log: u64,
    pub variable: u64,
    pub request: u64,
    pub webhook: u64,
    pub policies: u64,
    pub module: u64,
    pub policy_memory: u64,
    pub policy_time: Duration,
    pub task_time: Duration,
    pub plan_time: Duration,
    pub apply_time: Duration,
}

/// One size limit, which can name itself when it refuses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{subject} is over the limit of {} (--{flag}).", ByteSize(*.bytes).display().si())]
pub struct Limit {
    pub bytes: u64,
    subject: &'static str,
    flag: &'static str,
}

impl Limit {
    pub fn check(self, size: u64) -> Result<(), Self> {
        if size > self.bytes { Err(self) } else { Ok(()) }
    }
}

macro_rules! size_limits {
    ($($field:ident: $subject:literal, $flag:literal;)*) => {
        impl Limits {
            $(pub fn $field(&self) -> Limit {
                Limit { bytes: self.$field, subject: $subject, flag: $flag }
            })*
        }
    };
}

size_limits! {
    archive: "The configuration archive", "max-archive-size";
    unpacked: "The unpacked configuration", "max-unpacked-size";
    state: "The state", "max-state-size";
    plan: "The plan", "max-plan-size";
    log: "The log", "max-log-size";
    variable: "The variable's value", "max-variable-size";
    request: "The request", "max-request-size";
    webhook: "The webhook", "max-webhook-size";
    policies: "The text of the policies", "max-policy-size";
    module: "The module", "max-module-size";
}

impl Limits {
    pub fn time_for(&self, phase: Phase) -> Duration {
        match phase {
            Phase::Plan => self.plan_time,
            Phase::Apply => self.apply_time,
        }
    }

    /// A request that may carry a state and its JSON rendering inline, both in base64.
    pub fn inline_state(&self) -> Limit {
        let bytes = self.state.saturating_mul(3).saturating_add(self.request);
        Limit { bytes, subject: "The request with its state", ..self.state() }
    }
}
