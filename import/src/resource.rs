//! A JSON:API resource, as loosely as two products' versions of it allow.

use serde::Deserialize;
use serde_json::{Map, Value, json};

#[derive(Clone, Default, Deserialize)]
pub struct Resource {
    pub id: String,
    #[serde(default)]
    pub attributes: Value,
    #[serde(default)]
    pub relationships: Value,
}

impl Resource {
    pub fn text(&self, attribute: &str) -> &str {
        self.attributes[attribute].as_str().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("name")
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name)
    }

    /// How the report names it.
    pub fn title(&self, kind: &str) -> String {
        format!("{kind} {}", self.name())
    }

    pub fn related(&self, relationship: &str) -> Option<&str> {
        self.relationships[relationship]["data"]["id"].as_str()
    }

    pub fn all_related(&self, relationship: &str) -> impl Iterator<Item = &str> {
        self.relationships[relationship]["data"].as_array().into_iter().flatten().filter_map(|one| one["id"].as_str())
    }

    /// Those of the attributes that have a value.
    pub fn pick(&self, names: &[&str]) -> Value {
        let given = names.iter().filter(|name| !self.attributes[name].is_null());
        Map::from_iter(given.map(|&name| (name.to_owned(), self.attributes[name].clone()))).into()
    }
}

pub fn link(id: &str) -> Value {
    json!({"data": {"id": id}})
}

pub fn members(ids: impl IntoIterator<Item = String>) -> Value {
    ids.into_iter().map(|id| json!({"id": id})).collect()
}
