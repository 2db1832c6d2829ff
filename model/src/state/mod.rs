//! The parts of a state file (format 4) that Terrace reads.

mod changes;
mod contents;
mod edit;
pub(crate) mod marks;

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

pub use changes::Step;
pub use contents::{Contents, Fingerprint, Object, outline};
pub use edit::Edit;
use serde::Deserialize;
use serde_json::Value;

use crate::address;

const FORMAT: u32 = 4;

/// A state without its resources' attributes, so reading one costs little memory.
#[derive(Debug, Deserialize)]
pub struct State {
    pub version: u32,
    pub serial: i64,
    pub lineage: String,
    #[serde(default)]
    pub terraform_version: String,
    #[serde(default)]
    pub outputs: BTreeMap<String, Output>,
    #[serde(default)]
    pub resources: Vec<Resource>,
}

#[derive(Debug, Deserialize)]
pub struct Output {
    #[serde(default)]
    pub value: Value,
    #[serde(rename = "type", default)]
    pub detailed_type: Value,
    #[serde(default)]
    pub sensitive: bool,
}

#[derive(Debug, Deserialize)]
pub struct Resource {
    pub module: Option<String>,
    pub mode: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    #[serde(default)]
    pub provider: String,
    #[serde(default)]
    pub instances: Vec<Instance>,
}

#[derive(Debug, Deserialize)]
pub struct Instance {
    pub index_key: Option<Value>,
    pub status: Option<String>,
    pub attributes: Option<Identity>,
}

#[derive(Debug, Deserialize)]
pub struct Identity {
    #[serde(default)]
    pub id: Value,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ManagedInstance {
    pub address: String,
    pub tainted: bool,
    pub id: Option<String>,
}

impl Resource {
    /// The address of each instance within its module.
    pub fn addresses(&self) -> impl Iterator<Item = (String, &Instance)> {
        let mode = if self.mode == "data" { "data." } else { "" };
        self.instances.iter().map(move |instance| {
            let index = instance.index_key.as_ref().map(address::key).unwrap_or_default();
            (format!("{mode}{}.{}{index}", self.kind, self.name), instance)
        })
    }

    /// `hashicorp/aws`, from `provider["registry.terraform.io/hashicorp/aws"].west`.
    pub fn provider_name(&self) -> &str {
        let source = self.provider.rsplit('"').nth(1).unwrap_or_default();
        source.split_once('/').map_or(source, |(_, name)| name)
    }
}

impl State {
    pub fn read(json: impl Read) -> serde_json::Result<Self> {
        let state: Self = serde_json::from_reader(BufReader::new(json))?;
        if state.version < FORMAT {
            return Err(serde::de::Error::custom(format!("it has format {}, and Terrace reads 4", state.version)));
        }
        Ok(state)
    }

    /// Only what orders it, of a format that came after Terrace. An engine must be able to save even that.
    pub fn read_newer(json: impl Read) -> Option<Self> {
        #[derive(Deserialize)]
        struct Head {
            version: u32,
            serial: i64,
            lineage: String,
        }

        let Head { version, serial, lineage } = serde_json::from_reader(BufReader::new(json)).ok()?;
        let (terraform_version, outputs, resources) = Default::default();
        (version > FORMAT).then_some(Self { version, serial, lineage, terraform_version, outputs, resources })
    }

    pub fn managed(&self) -> impl Iterator<Item = ManagedInstance> {
        self.resources.iter().filter(|resource| resource.mode == "managed").flat_map(|resource| {
            let module = resource.module.as_ref().map(|module| format!("{module}.")).unwrap_or_default();
            resource.addresses().map(move |(address, instance)| ManagedInstance {
                address: format!("{module}{address}"),
                tainted: instance.status.as_deref() == Some("tainted"),
                id: instance.attributes.as_ref().and_then(|attributes| attributes.id.as_str()).map(str::to_owned),
            })
        })
    }
}

/// A state with the same outputs, digit for digit, and no resources.
pub fn outputs_only(json: impl Read) -> serde_json::Result<Vec<u8>> {
    #[derive(Deserialize, serde::Serialize)]
    struct Outputs {
        version: u32,
        #[serde(skip_serializing_if = "Option::is_none")]
        terraform_version: Option<String>,
        serial: i64,
        lineage: String,
        outputs: Option<Box<serde_json::value::RawValue>>,
    }

    serde_json::to_vec(&serde_json::from_reader::<_, Outputs>(BufReader::new(json))?)
}

/// Every value that the state marks as sensitive.
pub fn secrets(json: impl Read) -> serde_json::Result<Vec<String>> {
    Ok(Contents::<Fingerprint>::read(json)?.secrets)
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATE: &str = r#"{"version": 4, "serial": 3, "lineage": "l",
      "outputs": {"open": {"value": "public"}, "closed": {"value": {"a": ["from-output"]}, "sensitive": true}},
      "resources": [
        {"mode": "data", "type": "t", "name": "read", "instances": [{}]},
        {"module": "module.db", "mode": "managed", "type": "terraform_data", "name": "n", "instances": [
          {"index_key": "a", "status": "tainted",
           "attributes": {"input": {"value": {"hosts": ["public", "from-input"]}, "type": ["object", {}]}},
           "sensitive_attributes": [[{"type": "get_attr", "value": "input"}, {"type": "get_attr", "value": "hosts"},
             {"type": "index", "value": {"value": 1, "type": "number"}}]]}]}]}"#;

    #[test]
    fn managed_instances_have_their_full_addresses() {
        let managed: Vec<_> = State::read(STATE.as_bytes()).unwrap().managed().collect();
        assert_eq!(
            managed,
            [ManagedInstance { address: r#"module.db.terraform_data.n["a"]"#.into(), tainted: true, id: None }]
        );
    }

    #[test]
    fn secrets_follow_marks_into_dynamic_values() {
        assert_eq!(secrets(STATE.as_bytes()).unwrap(), ["from-output", "from-input"]);
    }
}
