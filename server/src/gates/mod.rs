//! The stages of a run at which policies and run tasks have their say, and what they said.

pub(crate) mod api;
pub(crate) mod check;
mod flow;
pub(crate) mod policy_api;
pub(crate) mod stage;
mod text;

pub use check::Model as Check;
pub(crate) use flow::answer;
pub use flow::override_policies;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde::{Deserialize, Serialize};
pub use stage::Model as RunStage;
use terrace_model::gates::{Level, Objection, Stage, TaskOutcome, Verdict};
use terrace_model::policy;

use crate::access::Permit;
use crate::access::actions::ReadRun;
use crate::runs::Run;
use crate::{App, Result};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Findings {
    pub policies: Vec<policy::Outcome>,
    pub outcomes: Vec<TaskOutcome>,
}

pub struct Checked {
    pub check: Check,
    pub findings: Findings,
}

pub struct Gate {
    pub stage: RunStage,
    /// Policy sets first.
    pub checks: Vec<Checked>,
}

/// In the order in which the run meets them.
#[derive(Default)]
pub struct Gates(pub Vec<Gate>);

pub async fn read(app: &App, permit: &Permit<ReadRun>, run: &Run) -> Result<Gates> {
    if run.id == permit.target() { of_run(app, run).await } else { Err(crate::Error::NotFound) }
}

pub(crate) async fn of_run(app: &App, run: &Run) -> Result<Gates> {
    if run.stages.is_empty() {
        return Ok(Gates::default());
    }
    // The stages first, so that one that has ended never shows a check that has not.
    let stages = stage::Entity::find().filter(stage::Column::RunId.eq(run.id)).all(app.db.reader()).await?;
    let checks = check::Entity::find().filter(check::Column::RunId.eq(run.id)).order_by_asc(check::Column::Name);
    let mut checks = checks.all(app.db.reader()).await?;
    checks.sort_by_key(|check| check.task_id.is_some());
    let mut gates = Vec::new();
    for stage in stages {
        let own = checks.extract_if(.., |check| check.stage == stage.stage).map(|check| Checked::open(app, check));
        gates.push(Gate { checks: own.collect::<Result<_>>()?, stage });
    }
    gates.sort_by_key(|gate| gate.stage.stage);
    Ok(Gates(gates))
}

impl Checked {
    pub(crate) fn open(app: &App, check: Check) -> Result<Self> {
        let findings = check.sealed_findings.as_ref().map(|sealed| app.keys.open_json(sealed)).transpose()?;
        Ok(Self { findings: findings.unwrap_or_default(), check })
    }

    fn objections(&self) -> Vec<Objection> {
        let Self { check, findings } = self;
        let objection = |name: &str, level, message: &str, addresses: &[String]| Objection {
            check: name.to_owned(),
            is_mandatory: level == Level::Mandatory,
            message: message.to_owned(),
            addresses: addresses.to_vec(),
        };
        if findings.policies.is_empty() && matches!(check.status, Verdict::Failed | Verdict::Errored) {
            let message = if check.message.is_empty() { "It failed." } else { &check.message };
            return vec![objection(&check.name, check.level, message, &[])];
        }
        let of_policies = findings.policies.iter().flat_map(|policy::Outcome { rule, answer }| {
            let said = answer.violations.iter().map(|one| (&one.message, one.addresses.as_slice()));
            let said = said.chain(answer.error.iter().map(|error| (error, &[][..])));
            said.map(|(message, addresses)| objection(&rule.name, rule.level, message, addresses))
        });
        of_policies.collect()
    }
}

impl Gates {
    /// The mandatory ones first.
    pub fn objections(&self) -> Vec<Objection> {
        let mut all: Vec<_> = self.0.iter().flat_map(|gate| &gate.checks).flat_map(Checked::objections).collect();
        all.sort_by_key(|objection| !objection.is_mandatory);
        all
    }

    fn at(self, stage: Stage) -> Result<Gate> {
        self.0.into_iter().find(|gate| gate.stage.stage == stage).ok_or(crate::Error::NotFound)
    }
}
