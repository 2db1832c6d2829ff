//! Provisioners: what a configuration declares, and what their scripts and output give away.

pub(crate) mod output;
pub(crate) mod script;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Provisioner {
    pub kind: String,
    /// `file:line`.
    pub place: String,
    pub on_destroy: bool,
    /// Its script has a command whose failure nothing would notice.
    pub runs_on_after_errors: bool,
}
