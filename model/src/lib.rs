//! Terrace's rules and documents. Nothing here touches a clock, a file or the network.

pub mod address;
pub mod approval;
pub mod bulk;
pub mod chain;
pub mod checkout;
pub mod columns;
pub mod diff;
pub mod dispatch;
pub mod engine;
pub mod execution;
pub mod expiry;
pub mod forge;
pub mod gates;
pub mod git;
pub mod grants;
pub mod hcl;
pub mod health;
pub mod id;
pub mod identity;
pub mod lifecycle;
pub mod limits;
pub mod lint;
pub mod log;
pub mod mask;
pub mod missing;
pub mod module;
pub mod names;
pub mod notice;
pub mod outbound;
pub mod plan;
pub mod policy;
pub mod precedence;
pub mod providers;
pub mod provisioners;
pub mod pull_report;
pub mod registry;
pub mod rights;
pub mod schedule;
pub mod secret;
#[cfg(test)]
mod seeded_tests;
pub mod source;
pub mod state;
pub mod tags;
pub mod terragrunt;
pub mod triggers;
pub mod variable;
pub mod wire;

/// Input that breaks a rule. The message is for the person who typed it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    /// The field's name in the API.
    pub field: &'static str,
    pub message: String,
}

impl Invalid {
    pub fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }
}
