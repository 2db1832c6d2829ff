//! A change to the state alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::id::StateId;
use crate::{Invalid, address, names};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "operation", rename_all = "kebab-case", rename_all_fields = "kebab-case")]
#[schemars(rename = "StateEdit")]
pub enum Edit {
    Taint {
        address: String,
    },
    Untaint {
        address: String,
    },
    Move {
        address: String,
        destination: String,
    },
    Forget {
        address: String,
    },
    Import {
        address: String,
        import_id: String,
    },
    Rollback {
        #[schemars(with = "String")]
        state_version: StateId,
    },
}

impl Edit {
    pub fn checked(mut self) -> Result<Self, Invalid> {
        match &mut self {
            Self::Rollback { .. } => return Ok(self),
            Self::Move { destination, .. } => *destination = address::parse("destination", destination)?,
            Self::Import { import_id, .. } => {
                *import_id = names::line("import-id", import_id, 2048)?;
                if import_id.is_empty() {
                    return Err(Invalid::new(
                        "import-id",
                        "The import-id is required: the provider's id of the resource.",
                    ));
                }
            }
            _ => {}
        }
        if let Self::Taint { address }
        | Self::Untaint { address }
        | Self::Move { address, .. }
        | Self::Forget { address }
        | Self::Import { address, .. } = &mut self
        {
            *address = address::parse("address", address)?;
        }
        Ok(self)
    }

    /// The engine's subcommand and its operands. A rollback needs no engine.
    pub fn command(&self) -> Option<(&'static [&'static str], Vec<&str>)> {
        Some(match self {
            Self::Taint { address } => (&["taint"], vec![address]),
            Self::Untaint { address } => (&["untaint"], vec![address]),
            Self::Move { address, destination } => (&["state", "mv"], vec![address, destination]),
            Self::Forget { address } => (&["state", "rm"], vec![address]),
            Self::Import { address, import_id } => (&["import"], vec![address, import_id]),
            Self::Rollback { .. } => return None,
        })
    }

    pub fn title(&self) -> String {
        match self {
            Self::Taint { address } => format!("Taint {address}"),
            Self::Untaint { address } => format!("Untaint {address}"),
            Self::Move { address, destination } => format!("Move {address} to {destination}"),
            Self::Forget { address } => format!("Forget {address}"),
            Self::Import { address, .. } => format!("Import {address}"),
            Self::Rollback { .. } => "Roll the state back".to_owned(),
        }
    }
}
