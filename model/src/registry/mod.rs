//! The private module registry: what modules and their versions are called, and which tags are versions.

pub mod contents;
pub mod form;
pub mod tags;
mod types;

use semver::Version;
use serde::{Deserialize, Serialize};

use crate::{Invalid, names};

/// What HCP Terraform's configurations say for "this server".
pub const GENERIC_HOST: &str = "localterraform.com";

/// A version of a registry's module that a run had.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Installed {
    /// `NAMESPACE/NAME/PROVIDER`, after a host unless that is this server.
    pub source: String,
    pub version: String,
}

impl Installed {
    /// The namespace, name and provider of one from this server.
    pub fn own(&self) -> Option<[&str; 3]> {
        Vec::from_iter(self.source.split('/')).try_into().ok()
    }
}

/// The engines accept no other name or namespace in a module's source.
pub fn name(field: &'static str, text: &str) -> Result<String, Invalid> {
    let name = names::slug(field, &names::line(field, text, 64)?)?;
    if name.starts_with(['-', '_']) || name.ends_with(['-', '_']) {
        return Err(Invalid::new(field, format!("The {field} {name:?} must begin and end with a letter or a digit.")));
    }
    Ok(name)
}

pub fn provider(text: &str) -> Result<String, Invalid> {
    let provider = name("provider", text)?.to_lowercase();
    if provider.contains(['-', '_']) {
        return Err(Invalid::new(
            "provider",
            format!("The provider {provider:?} may contain only letters and digits."),
        ));
    }
    Ok(provider)
}

pub fn version(field: &'static str, text: &str) -> Result<Version, Invalid> {
    let text = names::line(field, text, 100)?;
    let refusal = |_| Invalid::new(field, format!("The {field} {text:?} is not a version such as 1.2.0."));
    text.strip_prefix(['v', 'V']).unwrap_or(&text).parse().map_err(refusal)
}

/// Without its build metadata, which the engines ignore when they choose a version.
pub fn bare(number: &str) -> &str {
    number.split_once('+').map_or(number, |(bare, _)| bare)
}

/// The provider and the name, from a repository that is called `terraform-<PROVIDER>-<NAME>`.
pub fn named_by(repository: &str) -> Option<(&str, &str)> {
    let last = names::trim(repository).trim_end_matches('/').rsplit(['/', ':']).next()?;
    last.trim_end_matches(".git").strip_prefix("terraform-")?.split_once('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_names_its_module() {
        for repository in ["team/terraform-aws-vpc-peer", " git@example.com:terraform-aws-vpc-peer.git/\n"] {
            assert_eq!(named_by(repository), Some(("aws", "vpc-peer")));
        }
        assert_eq!([named_by("team/modules"), named_by("terraform-team/terraform-aws")], [None, None]);
    }
}
