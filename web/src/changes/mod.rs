//! One page of a review's changes, for a plan or for two states.

pub mod tree;

use std::collections::{BTreeMap, BTreeSet};

use terrace_model::address;
use terrace_model::diff::Attribute;
use terrace_model::plan::{Action, Change, Filter, Kind, Row, Summary};
use terrace_server::platform::paging::Page;

use crate::view::{Pager, Paging};

const ROWS: u64 = 50;
/// So many rows come with their diffs. The others fetch theirs when they are opened.
const ROWS_WITH_DIFFS: usize = 10;
const LARGEST_INLINE_DIFF: u64 = 8 * 1024;

pub struct Changes<'a> {
    pub summary: &'a Summary,
    pub filter: &'a Filter,
    pub tally: BTreeMap<Kind, usize>,
    pub modules: BTreeSet<String>,
    pub page: Page<Row<'a>>,
    /// What else the page's address needs.
    pub fixed: Vec<(&'static str, String)>,
    diffs: BTreeMap<u64, Vec<Attribute>>,
}

impl<'a> Changes<'a> {
    pub fn new(summary: &'a Summary, filter: &'a Filter, paging: &Paging) -> Self {
        let (tally, modules, page) = (summary.tally(), summary.modules(), paging.of(ROWS).of(summary.rows(filter)));
        Self { summary, filter, tally, modules, page, fixed: Vec::new(), diffs: BTreeMap::new() }
    }

    pub fn wanting_diffs(&self) -> Vec<&'a Change> {
        let firsts = self.page.items.iter().take(ROWS_WITH_DIFFS).map(|row| row.members[0]);
        firsts
            .filter(|change| self.is_focused() || change.diff.end - change.diff.start <= LARGEST_INLINE_DIFF)
            .collect()
    }

    /// In the order of [`Self::wanting_diffs`].
    pub fn with_diffs(self, diffs: Vec<Vec<Attribute>>) -> Self {
        Self { diffs: self.wanting_diffs().iter().map(|change| change.diff.start).zip(diffs).collect(), ..self }
    }

    pub fn diff(&self, change: &Change) -> Option<tree::Tree<'_>> {
        self.diffs.get(&change.diff.start).map(|attributes| tree::Tree::of_change(attributes))
    }

    /// The address names one resource.
    pub fn is_focused(&self) -> bool {
        !self.filter.resource.is_empty()
    }

    pub fn is_filtered(&self) -> bool {
        *self.filter != Filter::default()
    }

    pub fn is_open(&self, row: &Row) -> bool {
        let is_risky = matches!(row.kind, Kind::Delete | Kind::Replace);
        let is_short = self.page.total <= 5 && (row.kind != Kind::Drift || self.summary.resources.is_empty());
        self.diffs.contains_key(&row.members[0].diff.start) && (self.is_focused() || is_short || is_risky)
    }

    pub fn starts_a_section(&self, at: usize) -> bool {
        let kind = self.page.items[at].kind;
        kind >= Kind::Output && (at == 0 || self.page.items[at - 1].kind != kind)
    }

    fn query(&self, filter: &Filter) -> String {
        let parts = [serde_urlencoded::to_string(&self.fixed), serde_urlencoded::to_string(filter)];
        parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("&")
    }

    pub fn pager(&self) -> Pager {
        let pairs: Vec<(String, String)> = serde_urlencoded::from_str(&self.query(self.filter)).unwrap_or_default();
        Pager::new(&self.page, &Vec::from_iter(pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()))))
    }

    pub fn link_to_all(&self) -> String {
        format!("?{}", self.query(&Filter::default()))
    }

    /// Choosing the chosen kind again lets go of it.
    pub fn link_to_kind(&self, kind: &Kind) -> String {
        let action = Some(*kind).filter(|_| self.filter.action != Some(*kind));
        format!("?{}", self.query(&Filter { action, resource: String::new(), group: None, ..self.filter.clone() }))
    }

    pub fn link_to(&self, change: &Change) -> String {
        format!("?{}", self.query(&Filter { resource: change.address.clone(), ..Filter::default() }))
    }

    pub fn link_to_members(&self, row: &Row) -> String {
        let group = Filter { action: Some(row.kind), group: Some(row.members[0].group), ..self.filter.clone() };
        format!("?{}", self.query(&group))
    }

    pub fn title(&self, row: &Row) -> String {
        let address = &row.members[0].address;
        if row.members.len() > 1 { address::block(address) } else { address.clone() }
    }

    /// The class that colours a row, its sign and its verb. What has happened must not read like what will.
    pub fn look(&self, row: &Row) -> (Action, &'static str, &'static str) {
        let action = row.members[0].action;
        let (tone, verb) = match (row.kind, action, self.summary.is_of_state) {
            (_, Action::Import, true) => (Action::Create, "Added"),
            (_, Action::Forget, true) => (Action::Delete, "Removed"),
            (_, Action::Move, true) => (action, "Moved"),
            (_, _, true) => (action, "Changed"),
            (Kind::Drift, Action::Delete, _) => (action, "Was deleted"),
            (Kind::Drift, ..) => (action, "Has changed"),
            (Kind::Output, Action::Delete, _) => (action, "Remove"),
            _ => (action, crate::view::action(&action).1),
        };
        (tone, crate::view::action(&tone).0, verb)
    }

    /// Its class and its words.
    pub fn chip(&self, kind: &Kind, count: &usize) -> (&'static str, String) {
        match (kind, self.summary.is_of_state) {
            (Kind::Output, _) => ("muted", format!("{count} output{}", if *count == 1 { "" } else { "s" })),
            (Kind::Drift, _) => ("forget", format!("{count} drifted")),
            (Kind::Import, true) => ("create", format!("{count} added")),
            (Kind::Forget, true) => ("delete", format!("{count} removed")),
            (Kind::Move, true) => ("move", format!("{count} moved")),
            (_, true) => ("update", format!("{count} changed")),
            (Kind::Delete, _) => ("delete", format!("{count} to destroy")),
            _ => (kind.into(), format!("{count} to {kind}")),
        }
    }
}
