//! Finds a text in a log's lines as they are shown, in any case.

use regex::bytes::{Regex, RegexBuilder};

use super::Entry;
use crate::{Invalid, names};

pub struct Search {
    text: String,
    /// Passes over most lines without parsing them.
    sieve: Regex,
}

impl Search {
    pub fn new(text: &str) -> Result<Self, Invalid> {
        let text = names::line("search", text, 200)?;
        // JSON spells these characters as they are, and a colour may come between any two.
        let word = text.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|word| word.len()).unwrap_or_default();
        let sieve = RegexBuilder::new(&format!(r"{word}|\x1b|\\u001b|diagnostic"))
            .case_insensitive(true)
            .unicode(false)
            .build();
        Ok(Self { text: text.to_lowercase(), sieve: sieve.map_err(|cause| Invalid::new("search", cause.to_string()))? })
    }

    pub fn is_in(&self, line: &[u8]) -> bool {
        !self.text.is_empty() && self.sieve.is_match(line) && Entry::read(line).text.to_lowercase().contains(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_shown_is_searched_and_not_how_it_is_stored() {
        let line = br#"{"@level":"info","@message":"Sa\u001b[1mid \"\u003cZ\u00dcrich\u003e\""}"#;
        let finds = |text| Search::new(text).unwrap().is_in(line);
        assert_eq!(["said \"<zürich>", "level", ".*", " "].map(finds), [true, false, false, false]);
    }
}
