//! Which providers a configuration will install, as far as its text tells. The engine has the last word.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hcl_edit::parser::parse_body;
use semver::Version;

use crate::engine::{Engine, Requirement};
use crate::hcl;

pub const LOCK_FILE: &str = ".terraform.lock.hcl";

/// `HOST/NAMESPACE/TYPE`. Each part is safe in a path and in a URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub host: String,
    /// `NAMESPACE/TYPE`.
    pub name: String,
}

#[derive(Debug, Default)]
pub struct Needs {
    /// With the hashes that the lock file accepts.
    pub locked: BTreeMap<Address, (Version, BTreeSet<String>)>,
    constraints: BTreeMap<Address, Vec<Requirement>>,
    pub calls_modules: bool,
}

impl Address {
    fn parse(source: &str, engine: Engine) -> Option<Self> {
        let (source, default) = (source.trim().to_lowercase(), engine.registry());
        let [host, namespace, kind] = match Vec::from_iter(source.split('/'))[..] {
            ["terraform"] => return None,
            [kind] => [default, "hashicorp", kind],
            [namespace, kind] => [default, namespace, kind],
            [host, namespace, kind] => [host, namespace, kind],
            _ => return None,
        };
        let is_plain = |part: &&str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c))
        };
        [host, namespace, kind]
            .iter()
            .all(is_plain)
            .then(|| Self { host: host.to_owned(), name: format!("{namespace}/{kind}") })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.name)
    }
}

impl Needs {
    pub fn add_lock_file(&mut self, text: &str, engine: Engine) {
        for block in parse_body(text.trim_start_matches('\u{feff}')).iter().flat_map(|body| body.get_blocks("provider"))
        {
            let value = |key| hcl::constant(&block.body.get_attribute(key)?.value);
            let hashes = value("hashes").and_then(|all| serde_json::from_value(all).ok()).unwrap_or_default();
            let version = value("version").and_then(|version| version.as_str()?.parse().ok());
            let address = block.labels.first().and_then(|label| Address::parse(label, engine));
            self.locked.extend(address.zip(version.map(|version| (version, hashes))));
        }
    }

    /// Takes the files of one module, since a provider's local name holds in that module alone.
    pub fn add_module<'a>(&mut self, files: impl Iterator<Item = &'a str>, engine: Engine) {
        let mut declared = BTreeMap::<String, serde_json::Value>::new();
        let bodies = Vec::from_iter(files.filter_map(|text| parse_body(text.trim_start_matches('\u{feff}')).ok()));
        for block in bodies.iter().flat_map(|body| body.blocks()) {
            match (block.ident.as_str(), block.labels.first()) {
                ("module", _) => self.calls_modules = true,
                ("resource" | "data" | "ephemeral" | "provider", Some(kind))
                    if !block.body.has_attribute("provider") =>
                {
                    declared.entry(kind.split('_').next().unwrap_or_default().to_owned()).or_default();
                }
                ("terraform", _) => {
                    let required = block.body.get_blocks("required_providers").flat_map(|all| all.body.attributes());
                    declared.extend(required.map(|one| (one.key.as_str().to_owned(), hcl::constants(&one.value))));
                }
                _ => {}
            }
        }
        for (name, required) in &declared {
            let Some(address) = Address::parse(required["source"].as_str().unwrap_or(name), engine) else { continue };
            let constraint = required["version"].as_str().or(required.as_str()).and_then(|text| text.parse().ok());
            self.constraints.entry(address).or_default().extend(constraint);
        }
    }

    /// Those that the lock file lacks, with what their versions must meet.
    pub fn unlocked(&self) -> impl Iterator<Item = (&Address, &[Requirement])> {
        self.constraints
            .iter()
            .filter(|(address, _)| !self.locked.contains_key(address))
            .map(|(address, all)| (address, &all[..]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn providers_are_found_by_lock_by_declaration_and_by_use() {
        let (mut needs, engine) = (Needs::default(), Engine::Tofu);
        needs.add_lock_file(
            "provider \"registry.opentofu.org/hashicorp/null\" {\r\n version = \"3.2.4\"\r\n hashes = [\"h1:a\"]\r\n}",
            engine,
        );
        let declared = "terraform {\n required_providers {\n mine = { source = \"Acme/Mine\", version = \"~> 1.2\" }\n bad = { source = \"../x\" }\n }\n}";
        let used = ["null_resource", "terraform_data", "mine_thing", "aws_vpc"]
            .map(|kind| format!("resource \"{kind}\" \"a\" {{}}\n"))
            .concat();
        needs.add_module([declared, &used].into_iter(), engine);
        let unlocked = Vec::from_iter(needs.unlocked().map(|(address, all)| format!("{address} {}", all.len())));
        assert_eq!(unlocked, ["registry.opentofu.org/acme/mine 1", "registry.opentofu.org/hashicorp/aws 0"]);
        assert_eq!(Vec::from_iter(needs.locked.into_values()), [(Version::new(3, 2, 4), ["h1:a".to_owned()].into())]);
    }
}
