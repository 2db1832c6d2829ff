//! Where a workspace's plans and applies happen.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::id::{MalformedId, PoolId};
use crate::{Invalid, text_enum};

text_enum! {
    /// Where a workspace's plans and applies happen. With `local`, Terrace keeps only its state and its lock.
    pub enum ExecutionMode { Remote, Local, Agent }
}

/// As text it is `remote`, `local` or the pool's id, so that a mode and its pool are inherited as one value.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Execution {
    #[default]
    Remote,
    Local,
    Agent(PoolId),
}

/// A mode and a pool that do not go together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mismatch {
    PoolMissing,
    PoolUnwanted,
}

impl Execution {
    pub fn mode(self) -> ExecutionMode {
        match self {
            Self::Remote => ExecutionMode::Remote,
            Self::Local => ExecutionMode::Local,
            Self::Agent(_) => ExecutionMode::Agent,
        }
    }

    pub fn pool(self) -> Option<PoolId> {
        if let Self::Agent(pool) = self { Some(pool) } else { None }
    }

    pub fn is_local(self) -> bool {
        self == Self::Local
    }

    /// What a request means where this holds now. `None` if it names neither a mode nor a pool.
    pub fn changed(self, mode: Option<ExecutionMode>, pool: Option<PoolId>) -> Result<Option<Self>, Mismatch> {
        let new = match (mode.unwrap_or(self.mode()), pool) {
            (ExecutionMode::Agent, _) => Self::Agent(pool.or(self.pool()).ok_or(Mismatch::PoolMissing)?),
            (_, Some(_)) => return Err(Mismatch::PoolUnwanted),
            (ExecutionMode::Remote, None) => Self::Remote,
            (ExecutionMode::Local, None) => Self::Local,
        };
        Ok((mode.is_some() || pool.is_some()).then_some(new))
    }
}

impl Mismatch {
    /// In the words that the API's clients expect.
    pub fn about(self, field: &'static str, noun: &str) -> Invalid {
        match self {
            Self::PoolMissing => {
                Invalid::new(field, format!("{noun} must be specified when using 'agent' execution mode."))
            }
            Self::PoolUnwanted => Invalid::new(
                "",
                format!("{noun} must not be specified unless using 'agent' execution mode (`{field}`)."),
            ),
        }
    }
}

impl Display for Execution {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(pool) => pool.fmt(f),
            Self::Remote | Self::Local => self.mode().fmt(f),
        }
    }
}

impl FromStr for Execution {
    type Err = MalformedId;

    fn from_str(text: &str) -> Result<Self, MalformedId> {
        match text {
            "remote" => Ok(Self::Remote),
            "local" => Ok(Self::Local),
            pool => pool.parse().map(Self::Agent),
        }
    }
}

impl Serialize for Execution {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Execution {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

crate::text_column!(Execution);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pool_goes_only_with_the_agent_mode_and_is_kept_unless_another_is_named() {
        let (old, new) = (PoolId::generate(), PoolId::generate());
        let (remote, agent) = (Execution::Remote, Execution::Agent(old));
        assert_eq!(agent.changed(None, None), Ok(None));
        assert_eq!(agent.changed(Some(ExecutionMode::Agent), None), Ok(Some(agent)));
        assert_eq!(agent.changed(None, Some(new)), Ok(Some(Execution::Agent(new))));
        assert_eq!(agent.changed(Some(ExecutionMode::Remote), None), Ok(Some(remote)));
        assert_eq!(remote.changed(Some(ExecutionMode::Agent), None), Err(Mismatch::PoolMissing));
        assert_eq!(remote.changed(None, Some(new)), Err(Mismatch::PoolUnwanted));
    }
}
