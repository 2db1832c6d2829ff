//! Which commits start a run in a workspace.

use std::collections::{BTreeMap, BTreeSet};

use alphanumeric_sort::compare_str;
use globset::{GlobBuilder, GlobSet};
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Invalid, names};

const MOST_RULES: usize = 100;

/// By default, a change in the working directory or in anything that its configuration reaches.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triggers {
    pub always: bool,
    /// Besides the default.
    pub prefixes: Vec<String>,
    /// In place of the default.
    pub patterns: Vec<String>,
}

/// `None` keeps a part as it is.
#[derive(Debug, Default)]
pub struct Changes {
    pub always: Option<bool>,
    pub prefixes: Option<Vec<String>>,
    pub patterns: Option<Vec<String>>,
}

impl Triggers {
    pub fn changed(self, changes: Changes) -> Result<Self, Invalid> {
        let read = |field, given: Option<Vec<String>>| given.map(|all| rules(field, &all)).transpose();
        let (prefixes, patterns) =
            (read("trigger-prefixes", changes.prefixes)?, read("trigger-patterns", changes.patterns)?);
        let has_some = |given: &Option<Vec<String>>| given.as_ref().is_some_and(|all| !all.is_empty());
        let (prefixes, patterns) = match (has_some(&prefixes), has_some(&patterns)) {
            (true, true) => {
                return Err(Invalid::new(
                    "trigger-patterns",
                    "Give trigger-prefixes or trigger-patterns, and not both.",
                ));
            }
            (true, false) => (prefixes.unwrap_or_default(), Vec::new()),
            (false, true) => (Vec::new(), patterns.unwrap_or_default()),
            (false, false) => (prefixes.unwrap_or(self.prefixes), patterns.unwrap_or(self.patterns)),
        };
        globs(&patterns)?;
        Ok(Self { always: changes.always.unwrap_or(self.always), prefixes, patterns })
    }

    /// Those of the changed paths that count. `reached` is what the configuration reads.
    pub fn matching<'a>(&self, reached: &BTreeSet<String>, changed: &'a [String]) -> Result<Vec<&'a String>, Invalid> {
        let (globs, prefixes): (_, Vec<_>) =
            (globs(&self.patterns)?, self.prefixes.iter().map(|one| rooted(one)).collect());
        let counts = |path: &&String| match globs.is_empty() {
            // A submodule or a link that changes is above what is reached.
            true => {
                reached.iter().any(|place| is_within(path, place) || is_within(place, path))
                    || prefixes.iter().any(|prefix| path.starts_with(prefix))
            }
            false => globs.is_match(path),
        };
        Ok(changed.iter().filter(counts).collect())
    }
}

fn rules(field: &'static str, texts: &[String]) -> Result<Vec<String>, Invalid> {
    if texts.len() > MOST_RULES {
        return Err(Invalid::new(field, format!("`{field}` is over the limit of {MOST_RULES} entries.")));
    }
    texts.iter().filter(|text| !names::trim(text).is_empty()).map(|text| names::line(field, text, 1024)).collect()
}

fn rooted(rule: &str) -> String {
    rule.replace('\\', "/").trim_start_matches("./").trim_start_matches('/').to_owned()
}

fn globs(patterns: &[String]) -> Result<GlobSet, Invalid> {
    let invalid = |cause: globset::Error| {
        Invalid::new("trigger-patterns", format!("The trigger-patterns are not valid: {cause}."))
    };
    // A pattern that matches a directory matches all that is in it, if it ends in a slash or has no wildcard.
    let spellings = patterns.iter().map(|pattern| rooted(pattern)).flat_map(|pattern| {
        let is_place = pattern.ends_with('/') || !pattern.ends_with('*');
        let inside = is_place.then(|| format!("{}/**", pattern.trim_end_matches('/')));
        inside.into_iter().chain([pattern])
    });
    let all: Result<Vec<_>, _> =
        spellings.map(|pattern| GlobBuilder::new(&pattern).literal_separator(true).build()).collect();
    GlobSet::new(all.map_err(invalid)?).map_err(invalid)
}

fn is_within(path: &str, place: &str) -> bool {
    place.is_empty() || path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn tag_pattern(text: &str) -> Result<Regex, Invalid> {
    let built = RegexBuilder::new(&names::line("tags-regex", text, 255)?).size_limit(1 << 20).build();
    built.map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Invalid::new("tags-regex", format!("The tags-regex is not valid: {cause}."))
    })
}

/// Git does not say when a tag was pushed, so a new one is one that was not there at the last look.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TagMemory {
    /// The one that arrived last. Deleting it never brings back an earlier one.
    pub current: Option<String>,
    seen: BTreeSet<String>,
}

impl TagMemory {
    /// Of several that are new, the highest version wins.
    pub fn after(&self, commits: &BTreeMap<String, String>) -> Self {
        let mark = |(name, commit)| hex::encode(&Sha256::digest(format!("{name} {commit}"))[..8]);
        let new = commits.iter().filter(|&tag| !self.seen.contains(&mark(tag))).map(|(name, _)| name);
        let newest = new.max_by(|a, b| by_version(a, b)).or(self.current.as_ref());
        Self {
            current: newest.filter(|name| commits.contains_key(*name)).cloned(),
            seen: commits.iter().map(mark).collect(),
        }
    }
}

/// `v2` comes after `v2-rc1`.
fn by_version(a: &str, b: &str) -> std::cmp::Ordering {
    fn parts(tag: &str) -> (&str, &str) {
        let follows_a_digit = |&(at, _): &(usize, &str)| tag[..at].ends_with(|c: char| c.is_ascii_digit());
        tag.split_at(tag.match_indices('-').find(follows_a_digit).map_or(tag.len(), |(at, _)| at))
    }
    let ((a, after_a), (b, after_b)) = (parts(a), parts(b));
    compare_str(a, b).then(after_a.is_empty().cmp(&after_b.is_empty())).then(compare_str(after_a, after_b))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts<T: FromIterator<String>>(words: &str) -> T {
        words.split_whitespace().map(str::to_owned).collect()
    }

    #[test]
    fn paths_count_by_what_is_reached_by_prefix_or_by_pattern() {
        let changed: Vec<_> = texts("envs/dev/a.tf envs/dev2/a.tf vendor shared/a.yml shared/deep/b.yml README.md");
        for (prefixes, patterns, expected) in [
            ("", "", "envs/dev/a.tf vendor"),
            (r"/shared\deep", "", "envs/dev/a.tf vendor shared/deep/b.yml"),
            ("", "/shared/*", "shared/a.yml"),
            ("", "./shared/", "shared/a.yml shared/deep/b.yml"),
            ("", "envs/dev *.md", "envs/dev/a.tf README.md"),
            ("", "**/*.tf", "envs/dev/a.tf envs/dev2/a.tf"),
        ] {
            let triggers = Triggers { always: false, prefixes: texts(prefixes), patterns: texts(patterns) };
            let found = triggers.matching(&texts("envs/dev vendor/hello"), &changed).unwrap();
            assert_eq!(found, expected.split(' ').collect::<Vec<_>>(), "{triggers:?}");
        }
    }

    #[test]
    fn the_current_tag_is_the_last_to_arrive() {
        let mut memory = TagMemory::default();
        for (tags, current) in [
            ("v9=a v10=b", Some("v10")),
            ("v9=a v10=b v9.1=c", Some("v9.1")),
            ("v10=b v9.1=c", Some("v9.1")),
            ("v10=b", None),
            ("v10=d", Some("v10")),
            ("v11-rc2=e v11=f v11-rc10=g", Some("v11")),
        ] {
            let tags = tags.split(' ').filter_map(|tag| tag.split_once('=')).map(|(name, at)| (name.into(), at.into()));
            memory = memory.after(&tags.collect());
            assert_eq!(memory.current.as_deref(), current);
        }
    }
}
