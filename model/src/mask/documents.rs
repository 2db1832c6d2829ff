//! Masks what an engine writes as JSON. A secret can be any word, `terraform` or `create` included, and the
//! programs that read these documents panic when one of the engine's own words is changed.

use serde_json::Value;

use super::{Masker, blank};

/// Fields that hold the engine's words, or names that stand in the configuration.
const VOCABULARY: &[&str] = &[
    "@level",
    "@module",
    "@timestamp",
    "action",
    "action_reason",
    "actions",
    "implied_provider",
    "mode",
    "name",
    "operation",
    "provider_name",
    "provisioner",
    "reason",
    "resource_name",
    "resource_type",
    "severity",
    "type",
];
const ADDRESSES: &[&str] = &["addr", "address", "module", "module_address", "previous_address", "resource"];
/// Fields whose keys are a configuration's data too.
const DATA: &[&str] = &["after_identity", "before_identity", "identity", "index", "resource_key", "value"];

impl Masker {
    pub fn document(&self, value: &mut Value) {
        self.field("", value);
    }

    /// Only an instance's key can come from a value.
    pub fn address(&self, address: &str) -> String {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let quoted = |byte| {
            is_quoted ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            is_quoted
        };
        let (quoted, mut spans): (Vec<_>, _) = (address.bytes().map(quoted).collect(), self.spans(address.as_bytes()));
        spans.retain(|span| quoted[span.clone()].contains(&true));
        String::from_utf8_lossy(&blank(address.as_bytes(), &spans)).into_owned()
    }

    fn field(&self, name: &str, value: &mut Value) {
        match value {
            _ if DATA.contains(&name) => self.json(value),
            Value::String(_) if VOCABULARY.contains(&name) => {}
            Value::String(text) if ADDRESSES.contains(&name) => *text = self.address(text),
            Value::String(_) => self.json(value),
            Value::Array(items) => items.iter_mut().for_each(|item| self.field(name, item)),
            // The type of an object names its keys.
            Value::Object(fields) if name == "type" => {
                fields.values_mut().for_each(|inner| self.field(name, inner));
                self.keys(fields);
            }
            Value::Object(fields) => fields.iter_mut().for_each(|(name, inner)| self.field(name, inner)),
            Value::Number(_) | Value::Bool(_) | Value::Null => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::mask::tests::masker;

    #[test]
    fn the_engines_words_stay_when_a_secret_is_one_of_them() {
        let event = |secret: &str| {
            json!({
                "type": "apply_complete",
                "hook": {"action": "create", "id_value": secret, "resource": {
                    "addr": format!("module.a[\"\\\"{secret}\"].terraform_data.b"), "resource_key": secret,
                }},
                "outputs": {"all": {"type": ["object", {secret: "string"}], "value": {secret: {"type": secret}}}},
            })
        };
        for secret in ["terraform", "create", "resource", "complete", "string", "object", "action"] {
            let mut masked = event(secret);
            masker(&[secret]).document(&mut masked);
            assert_eq!(masked, event("(sensitive)"));
        }
    }
}
