//! Variables: what a name and a value may be, and which phase receives them.

use serde::{Deserialize, Serialize};

use crate::lifecycle::Phase;
use crate::limits::Limits;
use crate::secret::{self, Secret};
use crate::{Invalid, hcl, names, text_enum};

text_enum! {
    #[derive(Default)]
    pub enum Category {
        #[default]
        Terraform,
        Env,
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Variable {
    pub key: String,
    #[serde(serialize_with = "secret::expose")]
    pub value: Secret,
    pub category: Category,
    pub hcl: bool,
    pub sensitive: bool,
    pub apply_only: bool,
}

/// These would redirect a run's backend, state, providers or files away from what the worker set up.
const RESERVED: &[&str] = &[
    "HOME",
    "TERRAFORM_CONFIG",
    "TFC_RUN_ID",
    "TFE_RUN_ID",
    "TF_CLI_ARGS",
    "TF_CLI_ARGS_init",
    "TF_CLI_ARGS_show",
    "TF_CLI_CONFIG_FILE",
    "TF_DATA_DIR",
    "TF_ENCRYPTION",
    "TF_FORCE_LOCAL_BACKEND",
    "TF_INPUT",
    "TF_IN_AUTOMATION",
    "TF_PLUGIN_CACHE_DIR",
    "TF_REATTACH_PROVIDERS",
    "TF_STATE_PERSIST_INTERVAL",
    "TF_WORKSPACE",
    "TMPDIR",
];
const RESERVED_PREFIXES: &[&str] = &["TF_CLOUD_", "TF_TOKEN_terrace_"];

/// Linux starts no program that has a longer `NAME=value`.
const MAX_ENV_BYTES: usize = 128 * 1024 - 1;

impl Variable {
    /// The variable as its author meant it, or the reason that it cannot be used.
    pub fn checked(mut self, limits: &Limits) -> Result<Self, Invalid> {
        self.key = names::line("key", &self.key, 128)?;
        self.check_key()?;
        limits.variable().check(self.value.expose().len() as u64).map_err(|over| self.bad_value(over))?;
        self.value = unpaste(self.value.expose()).into();
        match self.category {
            Category::Terraform if self.apply_only => Err(Invalid::new(
                "apply-only",
                "Only an environment variable can be apply-only: a plan needs all its Terraform variables.",
            )),
            Category::Terraform if self.hcl => match hcl::expression(self.value.expose()) {
                Ok(_) => Ok(self),
                Err(cause) => Err(self.bad_value(format!("The value is not one HCL expression ({cause})."))),
            },
            Category::Env if self.hcl => Err(Invalid::new("hcl", "An environment variable cannot be HCL.")),
            Category::Env if self.key.len() + 1 + self.value.expose().len() > MAX_ENV_BYTES => {
                Err(self.bad_value("An environment variable is over the system's limit of 128 KiB."))
            }
            Category::Terraform | Category::Env => Ok(self),
        }
    }

    pub fn reaches(&self, phase: Phase) -> bool {
        phase == Phase::Apply || !self.apply_only
    }

    /// The texts to mask in logs and diffs.
    pub fn secrets(&self) -> Vec<String> {
        match (self.sensitive, self.hcl) {
            (false, _) => Vec::new(),
            (true, false) => vec![self.value.expose().to_owned()],
            (true, true) => hcl::literals(self.value.expose()),
        }
    }

    fn check_key(&self) -> Result<(), Invalid> {
        let key = self.key.as_str();
        // The API's clients expect a digit to be accepted, but HCL cannot assign to such a name.
        let starts_well = key.starts_with(|c: char| c.is_alphabetic() || c == '_' || c.is_numeric() && !self.hcl);
        let (punctuation, named) = match self.category {
            Category::Terraform => ("_-", "`_` and `-`"),
            Category::Env => ("_-.:", "`_`, `-`, `.` and `:`"),
        };
        let problem = if key.is_empty() {
            "The key is required.".to_owned()
        } else if let Some((name, _)) = key.split_once('=') {
            // What follows the sign is a value, and may be a secret.
            format!("The key {:?} is followed by `=`. Put the value in its own field.", name.trim())
        } else if !starts_well || !key.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c)) {
            format!("The key {key:?} must start with a letter or `_`, and contain only letters, digits, {named}.")
        } else if self.category == Category::Env && is_reserved(key) {
            format!("{key} is reserved: Terrace sets up the engine with it.")
        } else {
            return Ok(());
        };
        Err(Invalid::new("key", problem))
    }

    fn bad_value(&self, problem: impl std::fmt::Display) -> Invalid {
        Invalid::new("value", format!("{}: {problem}", self.key))
    }
}

pub fn is_reserved(key: &str) -> bool {
    RESERVED.contains(&key) || RESERVED_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Browsers and Windows end lines with CRLF, and copying a single line often takes its ending along.
fn unpaste(value: &str) -> String {
    let value = value.trim_start_matches('\u{feff}');
    let line = value.trim_end_matches("\r\n");
    if line.contains('\n') { value.replace("\r\n", "\n") } else { line.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_line_endings_are_undone_and_other_text_is_kept() {
        assert_eq!(unpaste("token\r\n"), "token");
        assert_eq!(unpaste("\u{feff}one\r\ntwo\r\n"), "one\ntwo\n");
        for exact in ["key\n", " spaced ", "", "a\rb"] {
            assert_eq!(unpaste(exact), exact);
        }
    }
}
