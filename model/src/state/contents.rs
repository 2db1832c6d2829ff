//! A state with its attributes, for showing it. Each object's are kept as text until they are asked for.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{FORMAT, Output, marks};
use crate::address;
use crate::diff::{Attribute, Differ, Marked};
use crate::mask::{self, Masker};

const HARMLESS: &[&str] = &["check_results", "lineage", "serial", "terraform_version"];

/// `B` is what is kept of each object's attributes.
pub struct Contents<B = String> {
    pub objects: Vec<Object<B>>,
    pub outputs: BTreeMap<String, Output>,
    pub secrets: Vec<String>,
    /// What it has that Terrace does not know.
    pub unread: Option<String>,
}

pub struct Object<B = String> {
    pub address: String,
    pub provider: String,
    pub tainted: bool,
    /// The key of an object that was replaced, and is still to be destroyed.
    pub deposed: Option<String>,
    pub dependencies: Vec<String>,
    /// The real one, if that is masked. Two objects may show the same address.
    pub(super) secret_address: Option<String>,
    /// From the JSON of its attributes and their marks.
    pub(super) body: B,
}

/// Enough to tell whether attributes have changed.
#[derive(PartialEq, Eq, Hash)]
pub struct Fingerprint([u8; 32]);

impl From<String> for Fingerprint {
    fn from(body: String) -> Self {
        Self(Sha256::digest(body).into())
    }
}

#[derive(Deserialize)]
#[serde(bound = "B: From<String>")]
struct File<B> {
    version: u32,
    #[serde(default)]
    outputs: BTreeMap<String, Output>,
    #[serde(default = "Vec::new")]
    resources: Vec<Resource<B>>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(bound = "B: From<String>")]
struct Resource<B> {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    #[serde(default)]
    provider: String,
    #[serde(default = "Vec::new")]
    instances: Vec<Packed<B>>,
}

/// Made as each instance is read, so that its tree is dropped at once. Its address is only its key.
#[derive(Deserialize)]
#[serde(from = "Instance", bound = "B: From<String>")]
struct Packed<B>(Object<B>, Vec<String>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Instance {
    index_key: Option<Value>,
    status: Option<String>,
    deposed: Option<String>,
    dependencies: Option<Vec<String>>,
    attributes: Value,
    sensitive_attributes: Option<Vec<Vec<Value>>>,
}

impl<B: From<String>> From<Instance> for Packed<B> {
    fn from(mut instance: Instance) -> Self {
        let (mut sensitive, mut secrets) = (Value::Null, Vec::new());
        marks::drop_types(&mut instance.attributes);
        for path in instance.sensitive_attributes.iter().flatten() {
            marks::mark(&mut sensitive, &instance.attributes, path);
        }
        Marked::new(&instance.attributes, &sensitive).collect_secrets(&mut secrets);
        let object = Object {
            address: instance.index_key.as_ref().map(address::key).unwrap_or_default(),
            secret_address: None,
            provider: String::new(),
            tainted: instance.status.as_deref() == Some("tainted"),
            deposed: instance.deposed,
            dependencies: instance.dependencies.unwrap_or_default(),
            body: Value::from(vec![instance.attributes, sensitive]).to_string().into(),
        };
        Self(object, secrets)
    }
}

impl<B> Default for Contents<B> {
    fn default() -> Self {
        Self { objects: Vec::new(), outputs: BTreeMap::new(), secrets: Vec::new(), unread: None }
    }
}

impl<B: From<String>> Contents<B> {
    pub fn read(json: impl Read) -> serde_json::Result<Self> {
        let File::<B> { version, outputs, resources, others } = serde_json::from_reader(BufReader::new(json))?;
        let mut all = Self { outputs, ..Self::default() };
        for output in all.outputs.values().filter(|output| output.sensitive) {
            mask::collect_leaves(&output.value, &mut all.secrets);
        }
        for Resource { module, mode, kind, name, provider, instances } in resources {
            let module = module.map(|module| module + ".").unwrap_or_default();
            for Packed(object, secrets) in instances {
                let mode = if mode == "data" { "data." } else { "" };
                let address = format!("{module}{mode}{kind}.{name}{}", object.address);
                all.objects.push(Object { address, provider: provider.clone(), ..object });
                all.secrets.extend(secrets);
            }
        }
        let unknown = others.into_keys().find(|name| !HARMLESS.contains(&name.as_str()));
        all.unread = unknown.map(|name| format!("It has a field, {name:.60}, that Terrace does not know."));
        // Nobody knows how that format marks its secrets.
        if version > FORMAT {
            let unread = Some(format!("It has format {version}, which is newer than Terrace."));
            return Ok(Self { unread, secrets: all.secrets, ..Self::default() });
        }
        Ok(all)
    }

    /// One that cannot be read has nothing in it, and says so.
    pub fn read_or_note(json: impl Read) -> std::io::Result<Self> {
        match Self::read(json) {
            Err(cause) if cause.is_io() => Err(cause.into()),
            Err(_) => Ok(Self { unread: Some("It is in a form that Terrace cannot read.".into()), ..Self::default() }),
            Ok(contents) => Ok(contents),
        }
    }

    pub fn mask_addresses(&mut self, masker: &Masker) {
        for object in self.objects.iter_mut().filter(|object| object.address.contains('"')) {
            let shown = masker.address(&object.address);
            object.secret_address = Some(std::mem::replace(&mut object.address, shown));
        }
    }
}

impl Object {
    pub fn attributes(&self, masker: &Masker) -> Vec<Attribute> {
        let (value, marks) = self.unpack();
        Differ::new(masker).attributes(Marked::new(&value, &marks), Marked::new(&value, &marks))
    }

    /// Whether a lowercase word is in its address or in a value that is shown.
    pub fn mentions(&self, word: &str, masker: &Masker) -> bool {
        let is_in = |text: &str| text.to_lowercase().contains(word);
        let is_shown = |one: &Attribute| matches!(&one.delta, crate::diff::Delta::Same(crate::diff::Shown::Text(text)) if is_in(text));
        is_in(&self.address) || is_in(&self.body) && self.attributes(masker).iter().any(is_shown)
    }

    pub(super) fn unpack(&self) -> (Value, Value) {
        let (value, mut sensitive) = serde_json::from_str(&self.body).unwrap_or_default();
        marks::restore_lost(&address::kind(&self.address), &mut sensitive);
        marks::guess(&mut sensitive, &value);
        (value, sensitive)
    }
}

/// The top of any state as text. It is not known which values are secret, so only names are kept.
pub fn outline(json: impl Read) -> serde_json::Result<String> {
    fn hidden(key: &str, value: Value, depth: u32) -> Value {
        match value {
            Value::Number(_) if depth == 1 && ["version", "serial"].contains(&key) => value,
            Value::String(_) if depth == 3 && ["module", "mode", "type", "name"].contains(&key) => value,
            Value::Array(items) if depth == 1 => items.into_iter().take(500).map(|item| hidden("", item, 2)).collect(),
            Value::Object(fields) if depth == 0 || depth == 2 && key.is_empty() => {
                fields.into_iter().map(|(key, field)| (key.clone(), hidden(&key, field, depth + 1))).collect()
            }
            _ => json!("…"),
        }
    }
    Ok(format!("{:#}", hidden("", serde_json::from_reader(BufReader::new(json))?, 0)))
}
