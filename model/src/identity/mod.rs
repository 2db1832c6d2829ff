//! Workload identity: which clouds a run's `TFC_*` variables ask it to sign in to.

mod files;

use std::collections::{BTreeMap, BTreeSet};

pub use files::Setup;
use serde::{Deserialize, Serialize};

use crate::lifecycle::Phase;
use crate::names;
use crate::secret::{self, Secret};
use crate::variable::{Category, Variable};

const PLAIN_AUDIENCE: &str = "TFC_WORKLOAD_IDENTITY_AUDIENCE";
const MOST_LOGINS: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Token {
    pub audience: String,
    #[serde(serialize_with = "secret::expose")]
    pub jwt: Secret,
}

#[derive(Debug, PartialEq)]
pub struct Login {
    /// Empty for the provider's default configuration.
    pub tag: String,
    pub audience: String,
    pub system: System,
}

#[derive(Debug, PartialEq)]
pub enum System {
    Aws {
        role: String,
    },
    /// Without an account to impersonate, the token's own principal is used.
    Gcp {
        provider: String,
        account: Option<String>,
    },
    Azure {
        client: String,
    },
    Vault(Vault),
    /// The run gets the token itself.
    Other,
}

#[derive(Debug, PartialEq)]
pub struct Vault {
    pub address: String,
    pub role: String,
    pub namespace: Option<String>,
    pub auth_path: String,
    /// PEM, in base64.
    pub authority: Option<String>,
}

/// One configuration's variables.
struct Settings<'a> {
    all: &'a BTreeMap<&'a str, &'a str>,
    system: &'static str,
    tag: &'a str,
    phase: Phase,
}

impl Settings<'_> {
    fn name(&self, setting: &str) -> String {
        format!("TFC_{}_{setting}{}{}", self.system, if self.tag.is_empty() { "" } else { "_" }, self.tag)
    }

    /// The first of these that the configuration has, or else that the defaults have.
    fn first(&self, settings: &[&str]) -> Option<String> {
        let defaults = settings.iter().map(|setting| format!("TFC_DEFAULT_{}_{setting}", self.system));
        let mut names = settings.iter().map(|setting| self.name(setting)).chain(defaults);
        names.find_map(|name| self.all.get(name.as_str())).map(|&value| value.to_owned())
    }

    fn for_phase(&self, setting: &str) -> Option<String> {
        self.first(&[&format!("{}_{setting}", self.phase).to_uppercase(), &format!("RUN_{setting}")])
    }

    fn needed(&self, value: Option<String>, setting: &str) -> Result<String, String> {
        let (switch, name) = (self.name("PROVIDER_AUTH"), self.name(setting));
        let value = value.ok_or_else(|| format!("{switch} is on, so the {} needs {name}.", self.phase))?;
        if value.contains(char::is_control) { Err(format!("{name} must be one line.")) } else { Ok(value) }
    }

    fn role(&self, setting: &str) -> Result<String, String> {
        self.needed(self.for_phase(setting), &format!("RUN_{setting}"))
    }

    fn login(&self) -> Result<Login, String> {
        let (system, audience) = match self.system {
            "AWS" => (System::Aws { role: self.role("ROLE_ARN")? }, "aws.workload.identity".to_owned()),
            "AZURE" => (System::Azure { client: self.role("CLIENT_ID")? }, "api://AzureADTokenExchange".to_owned()),
            "GCP" => {
                let provider = self.gcp_provider()?;
                let is_direct = self.first(&["PRINCIPAL_TYPE"]).as_deref() == Some("workload_pool");
                let account = (!is_direct).then(|| self.role("SERVICE_ACCOUNT_EMAIL")).transpose()?;
                (System::Gcp { provider: provider.clone(), account }, provider)
            }
            _ => (System::Vault(self.vault()?), "vault.workload.identity".to_owned()),
        };
        Ok(Login {
            tag: self.tag.to_owned(),
            audience: self.first(&["WORKLOAD_IDENTITY_AUDIENCE"]).unwrap_or(audience),
            system,
        })
    }

    fn gcp_provider(&self) -> Result<String, String> {
        let from_parts = || {
            let [number, pool, provider] =
                ["PROJECT_NUMBER", "WORKLOAD_POOL_ID", "WORKLOAD_PROVIDER_ID"].map(|part| self.first(&[part]));
            Some(format!(
                "projects/{}/locations/global/workloadIdentityPools/{}/providers/{}",
                number?, pool?, provider?
            ))
        };
        let name =
            self.needed(self.first(&["WORKLOAD_PROVIDER_NAME"]).or_else(from_parts), "WORKLOAD_PROVIDER_NAME")?;
        Ok(format!("//iam.googleapis.com/{}", name.trim_start_matches("//iam.googleapis.com/")))
    }

    fn vault(&self) -> Result<Vault, String> {
        let address = names::web_address("address", &self.needed(self.first(&["ADDR"]), "ADDR")?);
        Ok(Vault {
            address: address.map_err(|problem| format!("{}: {problem}", self.name("ADDR")))?,
            role: self.role("ROLE")?,
            namespace: self.first(&["NAMESPACE"]),
            auth_path: self.first(&["AUTH_PATH"]).as_deref().unwrap_or("jwt").trim_matches('/').to_owned(),
            authority: self.first(&["ENCODED_CACERT"]),
        })
    }
}

/// The variables are those that reach the phase. An error names the one that is missing or wrong.
pub fn logins(variables: &[Variable], phase: Phase) -> Result<Vec<Login>, String> {
    let all = variables.iter().filter(|one| one.category == Category::Env);
    let all = all.map(|one| (one.key.as_str(), names::trim(one.value.expose())));
    let all: BTreeMap<_, _> = all.filter(|(_, value)| !value.is_empty()).collect();
    let mut logins = Vec::new();
    for system in ["AWS", "AZURE", "GCP", "VAULT"] {
        for (tag, switch) in tagged(&all, &format!("TFC_{system}_PROVIDER_AUTH")) {
            let settings = Settings { all: &all, system, tag, phase };
            match switch.to_lowercase().as_str() {
                "true" | "1" => logins.push(settings.login()?),
                "false" | "0" => {}
                _ => return Err(format!("{} must be true or false.", settings.name("PROVIDER_AUTH"))),
            }
        }
    }
    let plain = |(tag, audience): (&str, &str)| Login {
        tag: tag.to_owned(),
        audience: audience.to_owned(),
        system: System::Other,
    };
    logins.extend(tagged(&all, PLAIN_AUDIENCE).into_iter().map(plain));
    if logins.len() > MOST_LOGINS {
        return Err(format!("The variables ask for more than {MOST_LOGINS} identities."));
    }
    match logins
        .iter()
        .filter(|login| login.tag.is_empty())
        .flat_map(|login| login.system.rivals())
        .find(|&name| all.contains_key(name))
    {
        Some(name) => Err(format!("{name} would be used in place of the run's own identity. Remove that variable.")),
        None => Ok(logins),
    }
}

pub fn audiences(variables: &[Variable], phase: Phase) -> BTreeSet<String> {
    logins(variables, phase).unwrap_or_default().into_iter().map(|login| login.audience).collect()
}

/// The value of `name` and of each `name_TAG`, by tag.
fn tagged<'a>(all: &BTreeMap<&'a str, &'a str>, name: &str) -> Vec<(&'a str, &'a str)> {
    let tag_of = |key: &'a str| if key == name { Some("") } else { key.strip_prefix(name)?.strip_prefix('_') };
    all.iter().filter_map(|(&key, &value)| Some((tag_of(key)?, value))).collect()
}

impl System {
    /// Stored credentials, which its provider would prefer without a word.
    fn rivals(&self) -> &'static [&'static str] {
        match self {
            Self::Aws { .. } => &["AWS_ACCESS_KEY_ID"],
            Self::Gcp { .. } => &["GOOGLE_CREDENTIALS", "GOOGLE_APPLICATION_CREDENTIALS"],
            Self::Azure { .. } => &["ARM_CLIENT_SECRET"],
            Self::Vault(_) => &["VAULT_TOKEN"],
            Self::Other => &[],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(lines: &str, phase: Phase) -> Result<Vec<Login>, String> {
        let variable = |(key, value): (&str, &str)| Variable {
            key: key.into(),
            value: value.into(),
            category: Category::Env,
            ..Variable::default()
        };
        logins(&Vec::from_iter(lines.split_whitespace().filter_map(|line| line.split_once('=')).map(variable)), phase)
    }

    #[test]
    fn a_phase_s_role_beats_the_run_s_and_a_tag_s_own_beats_the_default() {
        let lines = "TFC_AWS_PROVIDER_AUTH=True TFC_AWS_RUN_ROLE_ARN=run TFC_AWS_APPLY_ROLE_ARN=apply TFC_DEFAULT_AWS_PLAN_ROLE_ARN=default \
            TFC_AWS_PROVIDER_AUTH_EU=true TFC_AWS_APPLY_ROLE_ARN_EU=eu TFC_AWS_PROVIDER_AUTH_US=false";
        let roles =
            |phase| Vec::from_iter(read(lines, phase).unwrap().into_iter().map(|login| (login.tag, login.system)));
        let aws = |tag: &str, role: &str| (tag.to_owned(), System::Aws { role: role.into() });
        assert_eq!(roles(Phase::Plan), [aws("", "run"), aws("EU", "default")]);
        assert_eq!(roles(Phase::Apply), [aws("", "apply"), aws("EU", "eu")]);
    }

    #[test]
    fn what_is_missing_or_in_the_way_is_named() {
        for (lines, words) in [
            ("TFC_AWS_PROVIDER_AUTH_EU=true TFC_AWS_RUN_ROLE_ARN=a", "needs TFC_AWS_RUN_ROLE_ARN_EU."),
            ("TFC_AWS_PROVIDER_AUTH=yes", "TFC_AWS_PROVIDER_AUTH must be true or false"),
            (
                "TFC_AWS_PROVIDER_AUTH=true TFC_AWS_RUN_ROLE_ARN=a AWS_ACCESS_KEY_ID=b",
                "AWS_ACCESS_KEY_ID would be used",
            ),
            ("TFC_GCP_PROVIDER_AUTH=true TFC_GCP_PROJECT_NUMBER=1", "needs TFC_GCP_WORKLOAD_PROVIDER_NAME."),
            ("TFC_VAULT_PROVIDER_AUTH=true TFC_VAULT_ADDR=vault:8200", "TFC_VAULT_ADDR: The address must"),
        ] {
            let refusal = read(lines, Phase::Plan).unwrap_err();
            assert!(refusal.contains(words), "{refusal}");
        }
    }
}
