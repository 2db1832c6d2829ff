//! Following repositories. A webhook or a poll is only a reason to look: git and the service's API say what is so.

pub(crate) mod checkouts;
mod client;
pub mod connections;
pub mod decisions;
pub mod deliveries;
pub mod errands;
pub mod outlines;
pub mod picker;
pub(crate) mod picker_api;
pub(crate) mod poll;
pub mod pulls;
mod survey;
mod trouble;
pub(crate) mod webhook;
