//! How many approvals a plan needs, and whose count.

use serde::{Deserialize, Serialize};

use crate::Invalid;
use crate::git::Contributor;
use crate::id::{TeamId, UserId};

pub const MOST: u32 = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rule {
    pub required: u32,
    /// In all, for a plan that destroys or replaces something. It never lowers `required`.
    pub on_destroy: u32,
    /// With none, whoever may apply approves.
    pub teams: Vec<TeamId>,
    pub allow_self: bool,
}

/// `None` keeps a part as it is.
#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub required: Option<u32>,
    pub on_destroy: Option<u32>,
    pub teams: Option<Vec<TeamId>>,
    pub allow_self: Option<bool>,
}

impl Rule {
    pub fn changed(self, changes: Changes) -> Result<Self, Invalid> {
        let counts = [("required-approvals", changes.required), ("required-approvals-on-destroy", changes.on_destroy)];
        if let Some((field, _)) = counts.into_iter().find(|(_, count)| *count > Some(MOST)) {
            return Err(Invalid::new(field, format!("`{field}` is over the limit of {MOST}.")));
        }
        let mut teams = changes.teams.unwrap_or(self.teams);
        teams.sort();
        teams.dedup();
        Ok(Self {
            required: changes.required.unwrap_or(self.required),
            on_destroy: changes.on_destroy.unwrap_or(self.on_destroy),
            allow_self: changes.allow_self.unwrap_or(self.allow_self),
            teams,
        })
    }

    pub fn needs(&self, destroys: bool) -> u32 {
        if destroys { self.required.max(self.on_destroy) } else { self.required }
    }

    pub fn is_on(&self) -> bool {
        self.needs(true) > 0
    }

    /// The rule for a workspace that moves from under this one to under `new`: as strict as both.
    pub fn kept_under(&self, new: &Self) -> Self {
        if !self.is_on() || !new.is_on() {
            return if self.is_on() { self } else { new }.clone();
        }
        let is_narrower = !new.teams.is_empty() && new.teams.iter().all(|team| self.teams.contains(team));
        Self {
            required: self.required.max(new.required),
            on_destroy: self.on_destroy.max(new.on_destroy),
            teams: if self.teams.is_empty() || is_narrower { &new.teams } else { &self.teams }.clone(),
            allow_self: self.allow_self && new.allow_self,
        }
    }
}

/// What binds one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    /// Every rule that has held since the run was created. All must be met, so lowering one releases nothing.
    pub rules: Vec<Rule>,
    /// Whoever started it or uploaded its configuration, and whoever made the tokens with which that was done.
    pub authors: Vec<UserId>,
    /// The person who answers for its confirmation, or until then for its start.
    pub sponsor: Option<UserId>,
    /// Of its commits since the last apply.
    pub contributors: Vec<Contributor>,
    pub destroys: bool,
    /// As last counted.
    pub missing: u32,
    /// What the apply's log last said was missing, if the confirmed run had to wait.
    pub announced: Option<u32>,
}

/// A person who can see the run.
#[derive(Debug, Clone)]
pub struct Reviewer {
    pub id: UserId,
    pub may_apply: bool,
    pub teams: Vec<TeamId>,
    /// Those known to be theirs, in lower case.
    pub emails: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Objection {
    #[error("This plan needs no approvals.")]
    NotNeeded,
    #[error("This run is your own work, so your approval would not count.")]
    Author,
    #[error("A commit in this run is yours, so your approval would not count.")]
    Contributor,
    #[error("Only members of the teams that the rule names can review this plan.")]
    NotInTeam,
    #[error("Only someone who may apply here can review this plan.")]
    MayNotApply,
}

impl Review {
    pub fn bind(&mut self, rule: Rule) {
        if rule.is_on() && !self.rules.contains(&rule) {
            self.rules.push(rule);
        }
    }

    pub fn binding(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.needs(self.destroys) > 0)
    }

    pub fn required(&self) -> u32 {
        self.missing_with(&[])
    }

    pub fn missing_with(&self, approvers: &[Reviewer]) -> u32 {
        let missing = |rule: &Rule| {
            let counted = approvers.iter().filter(|approver| self.judge(rule, approver).is_ok()).count();
            rule.needs(self.destroys).saturating_sub(counted as u32)
        };
        self.rules.iter().map(missing).max().unwrap_or(0)
    }

    /// Whether the person's word counts under any rule.
    pub fn admits(&self, reviewer: &Reviewer) -> Result<(), Objection> {
        self.binding().map(|rule| self.judge(rule, reviewer)).reduce(Result::or).unwrap_or(Err(Objection::NotNeeded))
    }

    fn judge(&self, rule: &Rule, reviewer: &Reviewer) -> Result<(), Objection> {
        let has_committed = self.contributors.iter().any(|one| reviewer.emails.contains(&one.email));
        let objections = [
            (!rule.allow_self && self.authors.contains(&reviewer.id), Objection::Author),
            (!rule.allow_self && has_committed, Objection::Contributor),
            (rule.teams.is_empty() && !reviewer.may_apply, Objection::MayNotApply),
            (
                !rule.teams.is_empty() && !rule.teams.iter().any(|one| reviewer.teams.contains(one)),
                Objection::NotInTeam,
            ),
        ];
        objections.into_iter().find(|&(holds, _)| holds).map_or(Ok(()), |(_, objection)| Err(objection))
    }
}

/// `1 approval`, `2 approvals`.
pub fn in_words(count: u32) -> String {
    format!("{count} approval{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reviewer(teams: &[TeamId]) -> Reviewer {
        Reviewer { id: UserId::generate(), may_apply: true, teams: teams.into(), emails: Vec::new() }
    }

    #[test]
    fn every_rule_that_has_held_must_be_met() {
        let (security, mut review) = (TeamId::generate(), Review::default());
        review.bind(Rule { required: 1, teams: vec![security], ..Rule::default() });
        review.bind(Rule { required: 2, on_destroy: 3, ..Rule::default() });
        review.bind(Rule::default());
        assert_eq!(review.missing_with(&[reviewer(&[]), reviewer(&[])]), 1);
        let both = [reviewer(&[]), reviewer(&[security])];
        assert_eq!(review.missing_with(&both), 0);
        assert_eq!(Review { destroys: true, ..review }.missing_with(&both), 1);
    }

    #[test]
    fn a_move_keeps_the_stricter_of_each_part() {
        let teams = vec![TeamId::generate()];
        let old = Rule { required: 1, teams: teams.clone(), ..Rule::default() };
        let new = Rule { on_destroy: 2, allow_self: true, ..Rule::default() };
        assert_eq!(old.kept_under(&new), Rule { required: 1, on_destroy: 2, teams, allow_self: false });
        assert_eq!((old.kept_under(&Rule::default()), Rule::default().kept_under(&new)), (old, new));
    }
}
