//! The files and variables from which each cloud's provider and SDK take a login.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{Login, System, Vault};
use crate::id::RunId;

#[derive(Default)]
pub struct Setup {
    /// By name, in one directory.
    pub files: BTreeMap<String, Vec<u8>>,
    environment: BTreeMap<String, String>,
    /// The values of `tfc_SYSTEM_dynamic_credentials`, by system.
    described: BTreeMap<&'static str, Value>,
}

impl Vault {
    pub fn certificates(&self) -> Result<Option<Vec<u8>>, &'static str> {
        let decode = |text: &String| BASE64_STANDARD.decode(text.replace(char::is_whitespace, ""));
        self.authority.as_ref().map(decode).transpose().map_err(|_| "TFC_VAULT_ENCODED_CACERT is not base64.")
    }
}

impl Setup {
    /// `token` is the run's JWT, or for Vault the token that it was exchanged for. The run sees the files in `directory`.
    pub fn add(&mut self, login: &Login, token: &str, run: RunId, directory: &str) {
        let mut file = |name: &str, content: &[u8]| {
            // A plan keeps these paths, so they must not depend on what else the phase has.
            let name = format!("{name}-{}", hex::encode(&login.tag)).trim_end_matches('-').to_owned();
            self.files.insert(name.clone(), content.to_vec());
            format!("{directory}/{name}")
        };
        let (system, described, environment) = match &login.system {
            System::Aws { role } => {
                let token = file("aws-token", token.as_bytes());
                let profile = format!(
                    "[default]\nrole_arn = {role}\nweb_identity_token_file = {token}\nrole_session_name = {run}\n"
                );
                let environment =
                    json!({"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_SESSION_NAME": run});
                ("aws", json!({"shared_config_file": file("aws-config", profile.as_bytes())}), environment)
            }
            System::Gcp { provider, account } => {
                let account = external_account(provider, account.as_ref(), &file("gcp-token", token.as_bytes()));
                let credentials = file("gcp-credentials", account.to_string().as_bytes());
                ("gcp", json!({"credentials": credentials}), json!({"GOOGLE_APPLICATION_CREDENTIALS": credentials}))
            }
            System::Azure { client } => {
                let (id, path) = (file("azure-client", client.as_bytes()), file("azure-token", token.as_bytes()));
                let environment = json!({"ARM_USE_OIDC": "true", "ARM_CLIENT_ID": client, "ARM_OIDC_TOKEN": token});
                ("azure", json!({"client_id_file_path": id, "oidc_token_file_path": path}), environment)
            }
            System::Vault(vault @ Vault { address, namespace, .. }) => {
                let authority = vault.certificates().ok().flatten().map(|pem| file("vault-authority", &pem));
                let path = file("vault-token", token.as_bytes());
                (
                    "vault",
                    json!({"token_filename": path, "address": address, "namespace": namespace, "ca_cert_file": authority}),
                    json!({"VAULT_TOKEN": token, "VAULT_ADDR": address, "VAULT_NAMESPACE": namespace, "VAULT_CACERT": authority}),
                )
            }
            System::Other => {
                let name =
                    format!("TFC_WORKLOAD_IDENTITY_TOKEN{}{}", if login.tag.is_empty() { "" } else { "_" }, login.tag);
                return drop(self.environment.insert(name, token.to_owned()));
            }
        };
        let variable = self.described.entry(system).or_insert_with(|| json!({"default": null, "aliases": {}}));
        if !login.tag.is_empty() {
            variable["aliases"][&login.tag] = described;
            return;
        }
        variable["default"] = described;
        let given = environment.as_object().into_iter().flatten();
        self.environment.extend(given.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))));
    }

    pub fn environment(&self) -> impl Iterator<Item = (String, String)> {
        self.environment.clone().into_iter()
    }

    /// For a plan alone. An apply takes its variables from the plan.
    pub fn input_variables(&self) -> impl Iterator<Item = (String, String)> {
        self.described
            .iter()
            .map(|(system, value)| (format!("TF_VAR_tfc_{system}_dynamic_credentials"), value.to_string()))
    }
}

fn external_account(provider: &str, account: Option<&String>, token_path: &str) -> Value {
    let mut credentials = json!({
        "type": "external_account",
        "audience": provider,
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": "https://sts.googleapis.com/v1/token",
        "credential_source": {"file": token_path, "format": {"type": "text"}},
    });
    if let Some(email) = account {
        credentials["service_account_impersonation_url"] =
            format!("https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/{email}:generateAccessToken")
                .into();
    }
    credentials
}
