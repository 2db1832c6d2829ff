//! Which of a repository's tags are new versions of a module.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bare;
use crate::names::plain;

const MOST_IGNORED: usize = 100;

/// Where a module is in its repository.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub directory: String,
    pub prefix: String,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Wanted {
    pub place: Place,
    /// The versions that were ever published, each with its commit unless it was uploaded.
    pub published: BTreeMap<String, Option<String>>,
    /// The commit at which each of these was refused. It gets another try when its tag moves.
    pub refused: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub place: Place,
    pub releases: Vec<Release>,
    /// Why, by tag.
    pub ignored: BTreeMap<String, String>,
    /// Some new versions were left for the next checkout.
    pub has_more: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Release {
    pub version: String,
    pub tag: String,
    /// `None` if it could not be fetched.
    pub commit: Option<String>,
    /// The index under which it was uploaded, or why it could not be packed.
    pub archive: Result<usize, String>,
}

pub struct Sorted<'a> {
    /// Tags by version.
    pub new: BTreeMap<semver::Version, &'a str>,
    pub ignored: BTreeMap<String, String>,
}

impl Wanted {
    /// Takes each tag with its commit. One without the prefix is another module's business.
    pub fn sort<'a>(&self, tags: impl Iterator<Item = (&'a str, String)>) -> Sorted<'a> {
        let (mut sorted, mut firsts) = (Sorted { new: BTreeMap::new(), ignored: BTreeMap::new() }, BTreeMap::new());
        let published = BTreeMap::from_iter(self.published.iter().map(|(number, commit)| (bare(number), commit)));
        for (tag, commit) in tags {
            let Some(rest) = tag.strip_prefix(&self.place.prefix) else { continue };
            let why = match super::version("tag", rest).map(|version| (version.to_string(), version)) {
                Err(_) => format!("It is not a version such as {}1.2.0.", self.place.prefix),
                Ok((number, version)) => match (published.get(bare(&number)).copied(), firsts.get(bare(&number))) {
                    (Some(Some(same)), _) | (None, Some(same)) if *same == commit => continue,
                    (Some(_), _) => format!("{number} was published with other files, and a version never changes."),
                    (None, Some(_)) => format!("Another tag is {number} too."),
                    (None, None) => {
                        sorted.new.extend((self.refused.get(&number) != Some(&commit)).then_some((version, tag)));
                        firsts.insert(bare(&number).to_owned(), commit);
                        continue;
                    }
                },
            };
            if sorted.ignored.len() < MOST_IGNORED {
                sorted.ignored.insert(plain(tag), why);
            }
        }
        sorted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_new_once_and_other_tags_say_why_they_are_not() {
        let wanted = Wanted {
            place: Place { prefix: "net/".into(), ..Place::default() },
            published: [("1.0.0".into(), Some("a".into())), ("1.1.0".into(), Some("a".into()))].into(),
            refused: [("2.0.0".into(), "a".into()), ("2.1.0".into(), "a".into())].into(),
        };
        let tags = "db/9.0.0=a net/1.0.0=a net/1.0.0+x=b net/1.1.0=b net/2.0.0=a net/2.1.0=b net/3.0.0=a net/v3.0.0=b net/v4=a";
        let sorted = wanted.sort(tags.split(' ').flat_map(|tag| tag.split_once('=')).map(|(tag, at)| (tag, at.into())));
        assert_eq!(Vec::from_iter(sorted.new.into_values()), ["net/2.1.0", "net/3.0.0"]);
        assert_eq!(Vec::from_iter(sorted.ignored.into_keys()), ["net/1.0.0+x", "net/1.1.0", "net/v3.0.0", "net/v4"]);
    }
}
