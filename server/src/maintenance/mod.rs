//! What an operator does to the whole installation: backup, restore, key rotation and retention.

mod backup;
mod format;
mod restore;
pub(crate) mod retention;
mod rotate;
mod tables;

pub use backup::backup;
pub use format::Totals;
pub use restore::restore;
pub use rotate::rotate_key;
