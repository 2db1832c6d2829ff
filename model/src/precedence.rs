//! Which of several variables with one name a run gets. The order is HCP Terraform's.

use std::cmp::Ordering;

/// How a variable set comes to apply to a workspace, from the widest way to the narrowest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    Global,
    Project,
    Workspace,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Standing {
    pub name: String,
    pub priority: bool,
    pub owned_by_project: bool,
    pub reach: Reach,
}

/// Where a value comes from. The least wins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Set(Standing),
    Run,
    Workspace,
}

impl Source {
    /// Among priority sets the widest wins, and among the others the narrowest.
    fn rank(&self) -> (u8, i8, &str) {
        let Self::Set(set) = self else { return (if *self == Self::Run { 1 } else { 2 }, 0, "") };
        let narrowness = i8::from(set.owned_by_project) * 3 + set.reach as i8;
        if set.priority { (0, narrowness, &set.name) } else { (3, -narrowness, &set.name) }
    }

    /// Why this wins over `other`, as the end of a sentence.
    pub fn beats_because(&self, other: &Self) -> &'static str {
        let (mine, theirs) = (self.rank(), other.rank());
        match self {
            Self::Run => "a run's own variable comes before all but priority sets",
            Self::Workspace => "the workspace's own variable comes before sets without priority",
            Self::Set(_) if mine.0 != theirs.0 => "that set has priority",
            Self::Set(_) if mine.1 == theirs.1 => "the two sets rank equally, and that one's name sorts first",
            Self::Set(set) if set.priority => "both sets have priority, and that one applies more widely",
            Self::Set(_) => "that set applies more narrowly",
        }
    }
}

impl Ord for Source {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Source {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_rank_as_in_hcp_terraform() {
        let set = |name: &str, priority, owned_by_project, reach| {
            Source::Set(Standing { name: name.to_owned(), priority, owned_by_project, reach })
        };
        let strongest_first = [
            set("z", true, false, Reach::Global),
            set("y", true, false, Reach::Project),
            set("x", true, false, Reach::Workspace),
            set("w", true, true, Reach::Project),
            set("v", true, true, Reach::Workspace),
            Source::Run,
            Source::Workspace,
            set("u", false, true, Reach::Workspace),
            set("t", false, true, Reach::Project),
            set("s", false, false, Reach::Workspace),
            set("r", false, false, Reach::Project),
            set("B", false, false, Reach::Global),
            set("a", false, false, Reach::Global),
        ];
        assert!(strongest_first.is_sorted_by(|a, b| a < b));
    }
}
