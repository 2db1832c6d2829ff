//! Packs the new versions of the modules that a repository publishes.

use std::collections::BTreeMap;
use std::fs::File;

use terrace_model::id::ModuleId;
use terrace_model::names::plain;
use terrace_model::registry::tags::{Found, Release};

use super::fetch::{Listing, Mirror};
use super::pack;

/// Pushes to the same repository wait for the checkout.
const MOST_IN_A_CHECKOUT: usize = 20;

/// With each archive and its index. The newest versions come first.
pub fn of(mirror: &Mirror, listing: &Listing) -> (BTreeMap<ModuleId, Found>, Vec<(usize, File)>) {
    let (mut all, mut archives, mut room) = (BTreeMap::new(), Vec::new(), MOST_IN_A_CHECKOUT);
    for (&id, wanted) in &mirror.job.modules {
        let sorted = wanted.sort(listing.under("refs/tags/").map(|(tag, commit)| (tag, commit.to_string())));
        let (mut releases, is_cut_short) = (Vec::new(), sorted.new.len() > room);
        for (version, tag) in sorted.new.into_iter().rev().take(room) {
            let (commit, packed) = match mirror.tip(listing, &format!("refs/tags/{tag}")) {
                Ok(commit) => (Some(commit.id().to_string()), pack::module(mirror, &commit, &wanted.place.directory)),
                Err(problem) => (None, Err(problem)),
            };
            room -= usize::from(commit.is_some());
            let index = mirror.job.wants.len() + archives.len();
            let archive = packed.map(|file| archives.push((index, file))).map(|()| index);
            let archive = archive.map_err(|problem| plain(&format!("{problem:#}")));
            releases.push(Release { version: version.to_string(), tag: plain(tag), commit, archive });
        }
        // If nothing could be fetched, another checkout at once would fare no better.
        let has_more = is_cut_short && room < MOST_IN_A_CHECKOUT;
        all.insert(id, Found { place: wanted.place.clone(), releases, ignored: sorted.ignored, has_more });
    }
    (all, archives)
}
