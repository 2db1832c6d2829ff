//! A stage's results as a terminal shows them.

use std::fmt::{self, Display, Formatter};

use terrace_model::gates::Verdict;
use terrace_model::policy::Outcome;

use super::{Checked, Gate};

/// Of one policy.
const MOST_LINES: usize = 20;

impl Display for Gate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for Checked { check, findings } in &self.checks {
            match check.task_id {
                Some(_) => writeln!(f, "Run task {} ({}): {}", check.name, check.level, check.status)?,
                None => writeln!(f, "Policy set {}: {}", check.name, check.status)?,
            }
            let lines = [&check.message].into_iter().chain(&check.url).filter(|line| !line.is_empty());
            for line in lines.chain(findings.outcomes.iter().map(|one| &one.description).take(MOST_LINES)) {
                writeln!(f, "  {line}")?;
            }
            for Outcome { rule, answer } in &findings.policies {
                writeln!(f, "  {} ({}): {}", rule.name, rule.level, answer.status())?;
                for line in answer.violations.iter().map(|one| &one.message).take(MOST_LINES).chain(&answer.error) {
                    writeln!(f, "    - {line}")?;
                }
                if answer.count > MOST_LINES {
                    writeln!(f, "    and {} more", answer.count - MOST_LINES)?;
                }
            }
        }
        match &self.stage.overridden {
            Some(done) => {
                writeln!(f, "\n{} overrode the policies: {}", done.by, terrace_model::names::plain(&done.reason))
            }
            None if self.stage.status == Verdict::AwaitingOverride => {
                writeln!(
                    f,
                    "\nNothing is applied unless someone overrides the policies on the run's page, with a reason."
                )
            }
            None => Ok(()),
        }
    }
}
