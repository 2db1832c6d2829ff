//! The document from which a CLI draws a remote plan: its changes without their secrets, and their schemas.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufReader, Read};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::mask::{MASK, Masker};

/// In generated configuration a mask would pass for the value. This fails to validate until someone replaces it.
const TO_FILL_IN: &str = "${var.put_the_secret_here}";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    format_version: String,
    resource_changes: Vec<Value>,
    resource_drift: Vec<Value>,
    output_changes: Map<String, Value>,
    relevant_attributes: Vec<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Schemas {
    format_version: String,
    provider_schemas: BTreeMap<String, Provider>,
}

/// A large provider has tens of megabytes of these, and only a few are parsed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Provider {
    resource_schemas: BTreeMap<String, Box<RawValue>>,
    data_source_schemas: BTreeMap<String, Box<RawValue>>,
}

/// Takes the output of `show -json PLAN` and of `providers schema -json`.
pub fn redacted(plan: impl Read, schemas: impl Read, masker: &Masker) -> serde_json::Result<Value> {
    let mut plan: Plan = serde_json::from_reader(BufReader::new(plan))?;
    let all: Schemas = serde_json::from_reader(BufReader::new(schemas))?;
    let (mut schemas, mut names) = (json!({}), BTreeSet::new());
    for resource in plan.resource_changes.iter().chain(&plan.resource_drift) {
        let [provider, kind] = ["provider_name", "type"].map(|field| resource[field].as_str().unwrap_or_default());
        let found = all.provider_schemas.get(provider);
        let (section, schema) = match resource["mode"].as_str() {
            Some("data") => ("data_source_schemas", found.and_then(|found| found.data_source_schemas.get(kind))),
            _ => ("resource_schemas", found.and_then(|found| found.resource_schemas.get(kind))),
        };
        if let Some(schema) = schema.filter(|_| schemas[provider][section][kind].is_null()) {
            let schema = serde_json::from_str(schema.get())?;
            collect_keys(&schema, &mut names);
            schemas[provider][section][kind] = schema;
        }
    }
    let redactor = || Redactor { masker, names: &names, stand_ins: HashMap::new() };
    for resource in plan.resource_changes.iter_mut().chain(&mut plan.resource_drift) {
        let mut change = resource.get_mut("change").map(Value::take).unwrap_or_default();
        redactor().change(&mut change);
        masker.document(resource);
        resource.as_object_mut().map(|fields| fields.insert("change".to_owned(), change));
    }
    plan.output_changes.values_mut().for_each(|change| redactor().change(change));
    for relevant in &mut plan.relevant_attributes {
        let mut path = relevant.remove("attribute").unwrap_or_default();
        redactor().path(&mut path);
        relevant.insert("attribute".to_owned(), path);
        if let Some(Value::String(address)) = relevant.get_mut("resource") {
            *address = masker.address(address);
        }
    }
    Ok(json!({
        "plan_format_version": plan.format_version,
        "resource_changes": plan.resource_changes,
        "resource_drift": plan.resource_drift,
        "output_changes": plan.output_changes,
        "relevant_attributes": plan.relevant_attributes,
        "provider_format_version": all.format_version,
        "provider_schemas": schemas,
    }))
}

fn collect_keys(value: &Value, keys: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect_keys(item, keys)),
        Value::Object(fields) => {
            keys.extend(fields.keys().cloned());
            fields.values().for_each(|field| collect_keys(field, keys));
        }
        _ => {}
    }
}

/// The CLI works out the diff again from both sides, so shapes must stay, and so must which values differ.
struct Redactor<'a> {
    masker: &'a Masker,
    /// The attribute names in the schemas. Any other key may be a part of a secret.
    names: &'a BTreeSet<String>,
    /// For each text that is shown, the number of each value that it stands for.
    stand_ins: HashMap<String, HashMap<String, usize>>,
}

impl Redactor<'_> {
    fn change(&mut self, change: &mut Value) {
        let Some(fields) = change.as_object_mut() else { return };
        let mut take = |name| fields.remove(name).unwrap_or_default();
        let [mut before, mut before_marks] = [take("before"), take("before_sensitive")];
        let [mut after, mut after_marks, mut unknown] = [take("after"), take("after_sensitive"), take("after_unknown")];
        let mut replace_paths = take("replace_paths");
        self.hide(&mut before, &mut before_marks);
        self.hide(&mut after, &mut after_marks);
        self.rename_as_in_values(&mut unknown, &after_marks);
        self.path(&mut replace_paths);
        self.masker.document(change);
        if let Some(Value::String(text)) = change.get_mut("generated_config") {
            *text = text.replace(MASK, TO_FILL_IN);
        }
        change["replace_paths"] = replace_paths;
        (change["before"], change["before_sensitive"]) = (before, before_marks);
        (change["after"], change["after_sensitive"], change["after_unknown"]) = (after, after_marks, unknown);
    }

    /// A path, or a list of them, must still lead through the keys as they are shown.
    fn path(&mut self, path: &mut Value) {
        match path {
            Value::Array(steps) => steps.iter_mut().for_each(|step| self.path(step)),
            Value::String(key) => *key = self.masked_key(key),
            _ => {}
        }
    }

    fn hide(&mut self, value: &mut Value, marks: &mut Value) {
        // A number cannot hold a mask, so one that has a secret in it is marked instead.
        if value.as_number().is_some_and(|number| self.masker.text(&number.to_string()).contains(MASK)) {
            *marks = true.into();
        }
        match value {
            _ if *marks == true => self.conceal(value),
            Value::String(text) => *text = self.masked(text),
            Value::Array(items) => {
                let mut own = marks.as_array_mut().map(std::mem::take).unwrap_or_default();
                own.resize(items.len(), false.into());
                items.iter_mut().zip(&mut own).for_each(|(item, marks)| self.hide(item, marks));
                *marks = own.into();
            }
            Value::Object(fields) => {
                let mut own = marks.as_object_mut().map(std::mem::take).unwrap_or_default();
                for (key, field) in fields.iter_mut() {
                    self.hide(field, own.entry(key).or_insert(false.into()));
                }
                for map in [&mut *fields, &mut own] {
                    *map = std::mem::take(map).into_iter().map(|(key, field)| (self.masked_key(&key), field)).collect();
                }
                *marks = own.into();
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn conceal(&mut self, value: &mut Value) {
        match value {
            Value::Null => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.conceal(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.conceal(field));
                *fields =
                    std::mem::take(fields).into_iter().map(|(key, field)| (self.concealed_key(key), field)).collect();
            }
            leaf => *leaf = self.stand_in(MASK, leaf.to_string()).into(),
        }
    }

    /// `after_unknown` has no values, but it repeats the keys of `after`.
    fn rename_as_in_values(&mut self, unknown: &mut Value, marks: &Value) {
        let is_marked = *marks == true;
        match unknown {
            Value::Array(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    self.rename_as_in_values(item, if is_marked { marks } else { &marks[at] });
                }
            }
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    let key = if is_marked { self.concealed_key(key) } else { self.masked_key(&key) };
                    self.rename_as_in_values(&mut field, if is_marked { marks } else { &marks[&key] });
                    fields.insert(key, field);
                }
            }
            _ => {}
        }
    }

    fn concealed_key(&mut self, key: String) -> String {
        if self.names.contains(&key) { key } else { self.stand_in(MASK, key) }
    }

    fn masked_key(&mut self, key: &str) -> String {
        if self.names.contains(key) { key.to_owned() } else { self.masked(key) }
    }

    fn masked(&mut self, text: &str) -> String {
        match self.masker.text(text) {
            shown if shown == text => text.to_owned(),
            shown => self.stand_in(&shown, text.to_owned()),
        }
    }

    fn stand_in(&mut self, shown: &str, original: String) -> String {
        let known = self.stand_ins.entry(shown.to_owned()).or_default();
        let next = known.len() + 1;
        match *known.entry(original).or_insert(next) {
            1 => shown.to_owned(),
            number => shown.replacen(MASK, &format!("(sensitive {number})"), 1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mask::tests::masker;

    #[test]
    fn secrets_go_but_shapes_and_differences_stay() {
        let change = json!({
            "before": {"pin": "12", "same": true, "url": "x:canary-old", "keys": {"port": 1, "hidden-key": 2}, "n": 1234567},
            "after": {"pin": "34", "same": true, "url": "x:canary-new", "keys": {"port": 1}, "n": 7},
            "before_sensitive": {"pin": true, "same": true, "keys": true},
            "after_sensitive": {"pin": true, "same": true, "keys": true},
            "after_unknown": {"keys": {"hidden-key": true}},
        });
        let plan = json!({"resource_changes": [{"provider_name": "p", "type": "used", "change": change}]});
        let schemas = json!({"provider_schemas": {"p": {"resource_schemas": {"used": {"port": {}}, "unused": {}}}}});
        let masker = masker(&["canary-old", "canary-new", "1234567"]);
        let document = redacted(plan.to_string().as_bytes(), schemas.to_string().as_bytes(), &masker).unwrap();
        for gone in ["canary", "\"12\"", "\"34\"", "hidden-key", "1234567", "unused"] {
            assert!(!document.to_string().contains(gone), "{gone} in {document}");
        }
        let change = &document["resource_changes"][0]["change"];
        let (before, after) = (&change["before"], &change["after"]);
        assert_eq!([&before["url"], &after["url"]], ["x:(sensitive)", "x:(sensitive 2)"]);
        assert!(before["pin"] != after["pin"] && before["same"] == after["same"]);
        assert!(before["keys"]["port"].is_string() && before["keys"]["port"] == after["keys"]["port"]);
        assert_eq!([&change["before_sensitive"]["n"], &after["n"]], [&json!(true), &json!(7)]);
    }

    #[test]
    fn generated_configuration_cannot_be_applied_with_a_mask_in_it() {
        let plan = json!({"resource_changes": [{"change": {"generated_config": "id = \"a:canary\""}}]});
        let document = redacted(plan.to_string().as_bytes(), &b"{}"[..], &masker(&["canary"])).unwrap();
        assert_eq!(
            document["resource_changes"][0]["change"]["generated_config"],
            "id = \"a:${var.put_the_secret_here}\""
        );
    }
}
