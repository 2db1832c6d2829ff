//! Following git repositories: polls and webhooks ask for checkouts, and checkouts start runs.

pub mod checkouts;
pub mod poll;
pub mod webhook;
