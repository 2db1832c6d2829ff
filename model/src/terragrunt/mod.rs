//! Terragrunt's units: what each depends on and reads, and what its rendered configuration means for a run.

mod reading;
pub mod rendered;

use std::collections::BTreeSet;

pub use reading::describe;
use serde::{Deserialize, Serialize};

pub const FILE: &str = "terragrunt.hcl";
pub const CACHE: &str = ".terragrunt-cache";

/// All paths are from the top of the repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "TerragruntUnit")]
pub struct Unit {
    pub path: String,
    /// The units whose outputs it reads.
    pub reads: BTreeSet<String>,
    /// Those, and the units that it only follows.
    pub follows: BTreeSet<String>,
    /// The files that it includes or reads.
    pub files: BTreeSet<String>,
    /// Its module, if that is in the repository.
    pub module: Option<String>,
    /// Why it may reach more than that.
    pub doubt: Option<String>,
}

/// Each after all that it follows. The error names those in or behind a circle.
pub fn in_order(mut units: Vec<Unit>) -> Result<Vec<Unit>, String> {
    let mut ordered = Vec::new();
    while !units.is_empty() {
        let waiting = BTreeSet::from_iter(units.iter().map(|unit| unit.path.clone()));
        ordered.extend(units.extract_if(.., |unit| unit.follows.is_disjoint(&waiting)));
        if units.len() == waiting.len() {
            return Err(format!(
                "These units depend on each other in a circle: {}.",
                Vec::from_iter(waiting).join(", ")
            ));
        }
    }
    Ok(ordered)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [(&str, &str); 7] = [
        ("root.hcl", "locals { env = read_terragrunt_config(find_in_parent_folders(\"env.hcl\")) }"),
        ("live/env.hcl", "locals { tags = yamldecode(file(\"${get_repo_root()}/tags.yml\")) }"),
        ("tags.yml", ""),
        (
            "common/app.hcl",
            "locals { base = \"${get_parent_terragrunt_dir()}/../modules\" }\nterraform { source = \"${local.base}//app\" }\n\
             dependency \"net\" { config_path = \"${get_terragrunt_dir()}/../net\" }",
        ),
        (
            "live/app/terragrunt.hcl",
            "\u{feff}include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\r\n\
             include \"app\" { path = \"${dirname(find_in_parent_folders(\"root.hcl\"))}/common/app.hcl\" }\r\n\
             dependencies { paths = [\"../db\"] }",
        ),
        ("live/net/terragrunt.hcl", "terraform { source = \"git::https://example.com/net.git?ref=${local.unknown}\" }"),
        ("live/db/terragrunt.hcl", "dependency \"a\" { config_path = get_env(\"A\") }"),
    ];

    fn unit(path: &str) -> Unit {
        describe(path, &|wanted| FILES.iter().find(|(name, _)| *name == wanted).map(|(_, text)| (*text).to_owned()))
    }

    #[test]
    fn paths_are_followed_through_includes_and_locals() {
        let (app, net, db) = (unit("live/app"), unit("live/net"), unit("live/db"));
        assert_eq!(Vec::from_iter(&app.files), ["common/app.hcl", "live/env.hcl", "root.hcl", "tags.yml"]);
        assert_eq!(Vec::from_iter(app.reads.iter().chain(&app.follows)), ["live/net", "live/db", "live/net"]);
        assert_eq!([app.module.as_deref(), net.module.as_deref()], [Some("modules/app"), None]);
        assert_eq!([&app, &net, &db].map(|unit| unit.doubt.is_some()), [false, false, true]);
        let ordered = in_order(vec![app.clone(), db, net.clone()]).unwrap();
        assert_eq!(Vec::from_iter(ordered.iter().map(|unit| &unit.path)), ["live/db", "live/net", "live/app"]);
        assert!(
            in_order(vec![app, Unit { follows: ["live/app".to_owned()].into(), ..net }])
                .unwrap_err()
                .contains("circle")
        );
    }
}
