//! Policies to begin with. Each is copied into the editor, where its lists are meant to be changed.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Serialize, JsonSchema)]
pub struct Starter {
    pub name: &'static str,
    pub description: &'static str,
    pub query: &'static str,
    pub text: &'static str,
}

macro_rules! starters {
    ($($name:literal: $description:literal,)*) => {
        &[$(Starter {
            name: $name,
            description: $description,
            query: "data.terraform.deny",
            text: include_str!(concat!("starters/", $name, ".rego")),
        }),*]
    };
}

pub const ALL: &[Starter] = starters! {
    "protected-types": "Resources that hold data are never destroyed or replaced.",
    "required-tags": "Every resource that can be tagged has the required tags.",
    "no-provisioners": "The configuration has no provisioners.",
    "allowed-providers": "Only listed providers are used.",
};
