//! The engines, and which of their versions a workspace accepts.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use semver::{Version, VersionReq};

use crate::{Invalid, names, text_enum};

text_enum! {
    /// Displays as the name of its program.
    #[derive(Default)]
    pub enum Engine {
        #[default]
        Tofu,
        Terraform,
    }
}

impl Engine {
    /// Where it looks for a provider whose source names no host.
    pub fn registry(self) -> &'static str {
        match self {
            Self::Tofu => "registry.opentofu.org",
            Self::Terraform => "registry.terraform.io",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Tofu => "OpenTofu",
            Self::Terraform => "Terraform",
        }
    }
}

/// `latest`, an exact version, or constraints in the syntax of `required_version`.
#[derive(Debug, Clone)]
pub struct Requirement {
    text: String,
    clauses: Vec<Clause>,
}

#[derive(Debug, Clone)]
enum Clause {
    Is(Version),
    IsNot(Version),
    Within(VersionReq),
}

impl Requirement {
    pub fn exact(&self) -> Option<&Version> {
        match self.clauses.as_slice() {
            [Clause::Is(version)] => Some(version),
            _ => None,
        }
    }

    /// A prerelease is accepted only by name.
    pub fn accepts(&self, version: &Version) -> bool {
        (version.pre.is_empty() || self.exact().is_some())
            && self.clauses.iter().all(|clause| match clause {
                Clause::Is(exact) => version == exact,
                Clause::IsNot(excluded) => version != excluded,
                Clause::Within(range) => range.matches(version),
            })
    }
}

fn clause(text: &str) -> Option<Clause> {
    let (operator, version) = text.split_at(text.find(|c: char| c.is_ascii_alphanumeric())?);
    let version = version.trim().trim_start_matches('v');
    let within = |operator: &str| format!("{operator}{version}").parse().ok().map(Clause::Within);
    match operator.trim() {
        "" | "=" => version.parse().ok().map(Clause::Is).or_else(|| within("=")),
        "!=" => version.parse().ok().map(Clause::IsNot),
        // `~>` lets only the last part that is written grow.
        "~>" => within(if version.matches('.').count() == 2 { "~" } else { "^" }),
        operator @ (">" | ">=" | "<" | "<=") => within(operator),
        _ => None,
    }
}

impl FromStr for Requirement {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        const FIELD: &str = "terraform-version";
        let text = names::line(FIELD, text, 100)?;
        if text.is_empty() || text.eq_ignore_ascii_case("latest") {
            return Ok(Self { text: "latest".to_owned(), clauses: Vec::new() });
        }
        match text.split(',').map(clause).collect() {
            Some(clauses) => Ok(Self { text, clauses }),
            None => Err(Invalid::new(
                FIELD,
                format!("{text:?} is not an engine version. Use `latest`, `1.11.5` or a constraint such as `~> 1.11`."),
            )),
        }
    }
}

impl Display for Requirement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requirements_mean_what_they_do_in_required_version() {
        for (requirement, accepted, refused) in [
            ("latest", "1.11.5", "1.12.0-beta1"),
            (" v1.11.5 ", "1.11.5", "1.11.6"),
            ("1.11", "1.11.5", "1.12.0"),
            ("1.12.0-beta1", "1.12.0-beta1", "1.12.0"),
            ("~> 1.9", "1.11.5", "2.0.0"),
            ("~> 1.9.0", "1.9.8", "1.10.0"),
            (">= 1.6.0, < 1.12, != 1.11.4", "1.11.5", "1.11.4"),
        ] {
            let requirement: Requirement = requirement.parse().unwrap();
            assert!(requirement.accepts(&accepted.parse().unwrap()), "{requirement} {accepted}");
            assert!(!requirement.accepts(&refused.parse().unwrap()), "{requirement} {refused}");
        }
        for nonsense in ["newest", "../../1.0.0", "1.2.3.4", ">=", "1.0,"] {
            assert!(nonsense.parse::<Requirement>().is_err(), "{nonsense}");
        }
    }
}
