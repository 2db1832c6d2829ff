//! What a pull request is told: a status for each workspace, one for them all, and one comment.

use std::fmt::Write;

use crate::forge::{State, Status};
use crate::lint::Lint;
use crate::plan::{Action, Comparison, Counts};
use crate::{git, lifecycle, names};

/// GitHub's is the lowest, at 65,536 characters.
const LONGEST_COMMENT: usize = 60_000;
const LONGEST_LIST: usize = 25;

pub struct Report {
    pub organization: String,
    pub sha: String,
    pub target: String,
    /// How many commits of the target the pull request lacks.
    pub behind: i64,
    /// Its page in Terrace.
    pub url: String,
    /// Why its head could not be planned.
    pub problem: Option<String>,
    pub rows: Vec<Row>,
    pub previews: Vec<Preview>,
}

pub struct Preview {
    pub workspace: String,
    /// Its run, or else where it stands.
    pub progress: Result<Outcome, &'static str>,
    /// By name. `None` for a secret.
    pub outputs: Vec<(String, Option<String>)>,
}

#[derive(Default)]
pub struct Row {
    pub workspace: String,
    /// `None` until someone allows a fork's commit.
    pub plan: Option<Outcome>,
    /// What the plan destroys or replaces.
    pub losses: Vec<(Action, String)>,
    pub lint: Lint,
    pub objections: Vec<crate::gates::Objection>,
    /// The run that follows the merge.
    pub merged: Option<Outcome>,
    pub comparison: Option<Comparison>,
}

pub struct Outcome {
    pub url: String,
    pub status: lifecycle::Status,
    pub has_changes: bool,
    /// By a mandatory check.
    pub was_stopped: bool,
    pub counts: Counts,
}

impl Outcome {
    fn words(&self) -> (State, String) {
        use lifecycle::Status::*;
        let Counts { add, change, destroy, .. } = self.counts;
        let (state, words) = match self.status {
            Fetching | Pending | PrePlanRunning | PlanQueued | Planning => (State::Pending, "Planning"),
            PostPlanRunning => (State::Pending, "Checking the plan"),
            PostPlanAwaitingDecision => (State::Pending, "Needs a policy override"),
            Errored if self.was_stopped => (State::Failure, "Stopped by a policy or a run task"),
            PlannedAndFinished if !self.has_changes => (State::Success, "No changes"),
            PlannedAndFinished => {
                return (State::Success, format!("{add} to add, {change} to change, {destroy} to destroy"));
            }
            Planned | PlannedAndSaved => (State::Pending, "Needs review"),
            Confirmed | ApplyQueued => (State::Pending, "Confirmed"),
            Applying => (State::Pending, "Applying"),
            Applied => return (State::Success, format!("Applied: {add} added, {change} changed, {destroy} destroyed")),
            Errored => (State::Failure, "Failed"),
            Discarded => (State::Canceled, "Discarded"),
            Canceled => (State::Canceled, "Canceled"),
        };
        (state, words.to_owned())
    }
}

impl Row {
    fn words(&self) -> (State, String) {
        self.plan
            .as_ref()
            .map_or((State::Pending, "From a fork: waits until someone allows it".to_owned()), Outcome::words)
    }
}

impl Preview {
    fn write(&self, text: &mut String) -> std::fmt::Result {
        let title = match &self.progress {
            Ok(run) => format!("**Preview** {}: [{}]({})", code(&self.workspace), run.words().1, run.url),
            Err(words) => format!("**Preview** {}: {words}", code(&self.workspace)),
        };
        let is_link = |value: &str| {
            let is_plain = |c: char| c.is_ascii_graphic() && !"<>`@\\".contains(c);
            value.len() <= 300 && value.chars().all(is_plain) && names::web_address("url", value).is_ok()
        };
        let line = |(name, value): &(String, Option<String>)| match value {
            Some(value) if is_link(value) => format!("{}: <{value}>", code(name)),
            Some(value) => format!("{}: {}", code(name), code(value)),
            None => format!("{}: (sensitive)", code(name)),
        };
        if self.outputs.is_empty() {
            writeln!(text, "{title}\n")
        } else {
            list(text, &title, self.outputs.iter().map(line))
        }
    }
}

impl Report {
    /// The summary is last, so that it never passes before the others are known.
    pub fn statuses(&self) -> Vec<Status> {
        let name = format!("terrace/{}", self.organization);
        let of_row = |row: &Row| {
            let ((state, description), url) =
                (row.words(), row.plan.as_ref().map_or(&self.url, |plan| &plan.url).clone());
            Status { name: format!("{name}/{}", row.workspace), sha: self.sha.clone(), state, description, url }
        };
        let each: Vec<_> = self.rows.iter().map(of_row).collect();
        let (count, all) = (|state| each.iter().filter(|one| one.state == state).count(), each.len());
        let (state, description) = match (count(State::Failure) + count(State::Canceled), count(State::Pending)) {
            _ if self.problem.is_some() => (State::Failure, "The commit cannot be planned".to_owned()),
            _ if all == 0 => (State::Success, "No workspace is affected".to_owned()),
            (0, 0) => (State::Success, format!("Planned {all} of {all} workspaces")),
            (0, _) => (State::Pending, "Waiting for plans".to_owned()),
            _ => (State::Failure, "A plan failed or was canceled".to_owned()),
        };
        each.into_iter()
            .chain([Status { name, sha: self.sha.clone(), state, description, url: self.url.clone() }])
            .collect()
    }

    /// How its comment begins, whatever the commit.
    pub fn heading(&self) -> String {
        format!("### [Terrace]({})", self.url)
    }

    pub fn comment(&self) -> String {
        let heading = format!("{} plans for {}\n\n", self.heading(), git::short(&self.sha));
        let mut text = heading + &self.body().unwrap_or_default();
        if text.len() > LONGEST_COMMENT {
            text.truncate(text[..text.floor_char_boundary(LONGEST_COMMENT)].rfind('\n').unwrap_or_default());
            text += &format!("\n\nThis is too long for a comment. [See all of it]({}).", self.url);
        }
        text
    }

    fn body(&self) -> Result<String, std::fmt::Error> {
        let (mut text, mut rows) = (String::new(), Vec::from_iter(&self.rows));
        if self.problem.is_some() {
            writeln!(text, "This commit cannot be planned. [See why]({}).\n", self.url)?;
        } else if rows.is_empty() {
            writeln!(text, "No workspace is affected.")?;
        }
        rows.sort_by_key(|row| (row.losses.is_empty(), row.words().0 != State::Failure, &row.workspace));
        let losses = rows.iter().flat_map(|row| row.losses.iter().map(move |loss| (row, loss)));
        let losses = losses.map(|(row, (action, address))| {
            format!(
                "**{}** {} in {}",
                if *action == Action::Delete { "Destroy" } else { "Replace" },
                code(address),
                code(&row.workspace)
            )
        });
        list(&mut text, "**Destroys and replacements**", losses)?;
        self.table(&mut text, &rows)?;
        self.previews.iter().try_for_each(|preview| preview.write(&mut text))?;
        if self.behind > 0 && !rows.is_empty() {
            writeln!(text, "The branch is behind {}, so a plan may undo what was merged since.\n", code(&self.target))?;
        }
        for row in &rows {
            let (name, differences) = (code(&row.workspace), row.comparison.iter().flat_map(|one| &one.differences));
            let differences = differences.map(|one| format!("{}: {}", code(&one.address), one.in_words()));
            list(&mut text, &format!("**After the merge, {name} differs from the review**"), differences)?;
            let objections = row.objections.iter().map(|one| {
                let level = if one.is_mandatory { "**Mandatory**" } else { "Advisory" };
                format!("{level} {}: {}", code(&one.check), code(&one.message))
            });
            list(&mut text, &format!("**Policies and run tasks in {name}**"), objections)?;
            let errors = row.lint.errors.iter().map(|error| {
                let place = error.place.as_deref().map(|place| code(place) + " ").unwrap_or_default();
                place + &code(&error.text)
            });
            list(&mut text, &format!("**Errors in {name}**"), errors)?;
        }
        let unformatted: std::collections::BTreeSet<_> = rows.iter().flat_map(|row| &row.lint.unformatted).collect();
        list(&mut text, "**Not formatted** (run `fmt`)", unformatted.into_iter().map(|path| code(path)))?;
        Ok(text)
    }

    fn table(&self, text: &mut String, rows: &[&Row]) -> std::fmt::Result {
        if rows.is_empty() {
            return Ok(());
        }
        let is_merged = rows.iter().any(|row| row.merged.is_some());
        let (title, rule) = if is_merged { (" After the merge |", "---|") } else { ("", "") };
        writeln!(text, "| Workspace | Plan |{title}\n|---|---|{rule}")?;
        for row in rows {
            let url = row.plan.as_ref().map_or(&self.url, |plan| &plan.url);
            write!(text, "| {} | [{}]({url}) |", code(&row.workspace), row.words().1)?;
            let sameness = match &row.comparison {
                Some(comparison) if comparison.differences.is_empty() => ", as reviewed",
                Some(_) => ", **not as reviewed**",
                None => "",
            };
            match &row.merged {
                Some(run) => writeln!(text, " [{}]({}){sameness} |", run.words().1, run.url)?,
                None => writeln!(text, "{}", if is_merged { " |" } else { "" })?,
            }
        }
        writeln!(text)
    }
}

fn list(text: &mut String, title: &str, items: impl Iterator<Item = String>) -> std::fmt::Result {
    let items: Vec<_> = items.collect();
    if items.is_empty() {
        return Ok(());
    }
    writeln!(text, "{title}\n")?;
    items.iter().take(LONGEST_LIST).try_for_each(|item| writeln!(text, "- {item}"))?;
    if items.len() > LONGEST_LIST {
        writeln!(text, "- and {} more", items.len() - LONGEST_LIST)?;
    }
    writeln!(text)
}

/// Someone else's text. It stays inside one span on one line, so it is no markup, no mention and no quick action.
fn code(text: &str) -> String {
    format!("`{:.300}`", names::plain(text).replace('`', "'").replace('@', "@\u{200b}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(rows: Vec<Row>) -> Report {
        let (organization, sha, target, url) =
            ("acme".into(), "a".repeat(40), "main".into(), "https://t.example/p".into());
        Report { organization, sha, target, behind: 0, url, problem: None, rows, previews: Vec::new() }
    }

    #[test]
    fn a_name_can_mention_nobody_and_starts_no_line() {
        let address = "a.b[\"` @all\n/merge\r/close <img>\"]".to_owned();
        let comment =
            report(vec![Row { workspace: "prod".into(), losses: vec![(Action::Delete, address)], ..Row::default() }])
                .comment();
        assert!(
            comment.contains("- **Destroy** `a.b[\"' @\u{200b}all /merge /close <img>\"]` in `prod`\n"),
            "{comment}"
        );
    }

    #[test]
    fn a_long_comment_keeps_its_destroys_and_says_where_the_rest_is() {
        let row = |n| Row {
            workspace: format!("é{n:0>80}"),
            losses: Vec::from_iter((n == 4999).then(|| (Action::Replace, "a.last".into()))),
            ..Row::default()
        };
        let comment = report((0..5000).map(row).collect()).comment();
        assert!((50_000..65_536).contains(&comment.len()));
        assert!(comment.contains("**Replace** `a.last`") && comment.ends_with("[See all of it](https://t.example/p)."));
    }
}
