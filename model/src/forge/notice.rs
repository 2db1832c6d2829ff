//! What a webhook says, in the same terms for every service.

use serde::{Deserialize, Serialize};

use super::{Pull, Repository};
use crate::git;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    pub repository: Repository,
    /// The account's id at the service.
    pub sender_id: String,
    pub sender: String,
    /// None for an event that Terrace has no use for.
    pub changes: Vec<Change>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Change {
    /// With no commit, the reference was deleted.
    Push {
        is_tag: bool,
        name: String,
        sha: Option<String>,
    },
    Pull {
        action: String,
        pull: Pull,
    },
    Comment {
        number: i64,
        text: String,
        pull: Option<Pull>,
    },
}

impl Change {
    pub(super) fn push(reference: &str, sha: Option<String>) -> Option<Self> {
        let (branch, tag) = (reference.strip_prefix("refs/heads/"), reference.strip_prefix("refs/tags/"));
        Some(Self::Push { is_tag: tag.is_some(), name: branch.or(tag)?.to_owned(), sha })
    }

    pub fn sha(&self) -> Option<&str> {
        match self {
            Self::Push { sha, .. } => sha.as_deref(),
            Self::Pull { pull, .. } => Some(&pull.sha),
            Self::Comment { .. } => None,
        }
    }

    /// The branch, tag or pull request that it is about.
    pub fn subject(&self) -> String {
        match self {
            Self::Push { is_tag, name, .. } => format!("{} {name}", if *is_tag { "tag" } else { "branch" }),
            Self::Pull { pull: Pull { number, .. }, .. } | Self::Comment { number, .. } => {
                format!("pull request {number}")
            }
        }
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Push { sha: Some(sha), .. } => write!(f, "Push of {} to {}", git::short(sha), self.subject()),
            Self::Push { sha: None, .. } => write!(f, "Deletion of {}", self.subject()),
            Self::Pull { action, pull } => write!(f, "Pull request {}: {action}", pull.number),
            Self::Comment { .. } => write!(f, "Comment on {}", self.subject()),
        }
    }
}
