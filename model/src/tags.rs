//! Tags. A plain tag is one whose value is empty, so the CLIs' two kinds of tag are two views of one list.

use crate::{Invalid, names};

/// On one workspace or project.
pub const MOST: usize = 25;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Tag {
    pub key: String,
    pub value: String,
}

impl Tag {
    pub fn new(key: &str, value: &str) -> Result<Self, Invalid> {
        let tag = Self { key: names::line("tags", key, 128)?, value: names::line("tags", value, 256)? };
        let is_plain = |text: &str| text.chars().all(|c| c.is_alphanumeric() || " _-.:/@+".contains(c));
        if tag.key.is_empty() {
            Err(Invalid::new("tags", "A tag needs a name."))
        } else if !is_plain(&tag.key) || !tag.value.split('=').all(is_plain) {
            Err(Invalid::new("tags", format!("The tag {tag} may contain only letters, digits, spaces and `_-.:/@+`.")))
        } else {
            Ok(tag)
        }
    }

    /// Reads `app, env=prod`.
    pub fn list(text: &str) -> Result<Vec<Self>, Invalid> {
        let typed = text.split([',', '\n']).filter(|tag| !names::trim(tag).is_empty());
        typed.map(|tag| tag.split_once('=').unwrap_or((tag, ""))).map(|(key, value)| Self::new(key, value)).collect()
    }
}

impl std::fmt::Display for Tag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.value.is_empty() { f.write_str(&self.key) } else { write!(f, "{}={}", self.key, self.value) }
    }
}
