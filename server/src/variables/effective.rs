//! The variables that a workspace's runs get: its own and its sets', one for each name.

use std::collections::BTreeMap;

use sea_orm::{ColumnTrait, Condition, ConnectionTrait, EntityTrait, QueryFilter};
use terrace_model::precedence::Source;
use terrace_model::variable::{Category, Variable};

use super::entity::{Column, Entity, Model};
use super::{Shown, open, sets, show};
use crate::access::Permit;
use crate::access::actions::ListVariables;
use crate::workspaces::Workspace;
use crate::{App, Result};

pub struct Candidate {
    pub source: Source,
    pub variable: Shown,
}

/// All that have one name.
pub struct Contest {
    pub winner: Candidate,
    pub losers: Vec<Candidate>,
}

pub async fn list(app: &App, permit: &Permit<ListVariables>) -> Result<Vec<Contest>> {
    let rows = candidates(app.db.reader(), permit.workspace()).await?;
    let shown = rows.into_iter().map(|(source, row)| Ok((source, show(app, row)?))).collect::<Result<_>>()?;
    let contest = |ranked: Vec<(Source, Shown)>| {
        let mut ranked = ranked.into_iter().map(|(source, variable)| Candidate { source, variable });
        Some(Contest { winner: ranked.next()?, losers: ranked.collect() })
    };
    Ok(by_name(shown, |variable| (variable.category, &variable.key)).filter_map(contest).collect())
}

/// Those that the configuration needs and nothing gives.
pub async fn lacking(app: &App, permit: &Permit<ListVariables>) -> Result<Vec<String>> {
    let Some(needed) = permit.workspace().needed_variables.as_ref().filter(|all| !all.is_empty()) else {
        return Ok(Vec::new());
    };
    without_value(app.db.reader(), permit.workspace(), needed.iter()).await
}

pub(crate) async fn without_value(
    db: &impl ConnectionTrait,
    workspace: &Workspace,
    names: impl Iterator<Item = &String>,
) -> Result<Vec<String>> {
    let given = candidates(db, workspace).await?;
    let gives = |row: &Model, name: &str| match row.category {
        Category::Terraform => row.key == name,
        Category::Env => row.key.strip_prefix("TF_VAR_") == Some(name),
    };
    Ok(names.filter(|name| !given.iter().any(|(_, row)| gives(row, name))).cloned().collect())
}

/// Those that were imported without their values, and still wait for them.
pub async fn unfilled(app: &App, permit: &Permit<ListVariables>) -> Result<Vec<String>> {
    Ok(unfilled_among(&candidates(app.db.reader(), permit.workspace()).await?))
}

fn unfilled_among(all: &[(Source, Model)]) -> Vec<String> {
    let winners = by_name(all.to_vec(), |row| (row.category, &row.key)).filter_map(|ranked| ranked.into_iter().next());
    winners.filter(|(_, row)| row.value_missing).map(|(_, row)| row.key).collect()
}

fn objection(all: &[(Source, Model)]) -> Option<String> {
    let names = Some(unfilled_among(all)).filter(|names| !names.is_empty())?.join(", ");
    Some(format!("Sensitive values could not be imported. Fill them in under Variables first: {names}."))
}

/// Why the workspace may start no run, if a variable still waits for its value.
pub(crate) async fn objection_in(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Option<String>> {
    Ok(objection(&candidates(db, workspace).await?))
}

/// Every variable with its value, for a plan that is starting. The inner error says why it must not.
pub(crate) async fn snapshot(
    app: &App,
    db: &impl ConnectionTrait,
    workspace: &Workspace,
    of_run: Vec<Variable>,
) -> Result<Result<Vec<Variable>, String>> {
    let all = candidates(db, workspace).await?;
    objection(&all).map_or_else(|| winners(app, all, of_run).map(Ok), |reason| Ok(Err(reason)))
}

fn winners(app: &App, stored: Vec<(Source, Model)>, of_run: Vec<Variable>) -> Result<Vec<Variable>> {
    let stored = stored.into_iter().map(|(source, row)| Ok((source, open(app, &row)?)));
    let all = stored.chain(of_run.into_iter().map(|variable| Ok((Source::Run, variable)))).collect::<Result<_>>()?;
    let winner = |ranked: Vec<(Source, Variable)>| {
        let replaces_a_secret = ranked.iter().any(|(_, variable)| variable.sensitive);
        let (source, variable) = ranked.into_iter().next()?;
        // A run's own variable has no way to say that it is sensitive.
        Some(Variable { sensitive: variable.sensitive || source == Source::Run && replaces_a_secret, ..variable })
    };
    Ok(by_name(all, |variable| (variable.category, &variable.key)).filter_map(winner).collect())
}

/// The sensitive values that a run would get now, for masking their copies in a state.
pub(crate) async fn secrets(app: &App, db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Vec<String>> {
    let all = candidates(db, workspace).await?;
    Ok(all
        .iter()
        .filter(|(_, row)| !row.value_missing)
        .map(|(_, row)| Ok(open(app, row)?.secrets()))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

/// As its plan saw them. A run that has ended no longer knows, and gets those that its workspace has now.
pub(crate) async fn of_run(app: &App, run: &crate::runs::Run, workspace: &Workspace) -> Result<Vec<Variable>> {
    match &run.sealed_variables {
        Some(sealed) => Ok(app.keys.open_json(sealed)?),
        None => winners(app, candidates(app.db.reader(), workspace).await?, Vec::new()),
    }
}

/// Groups those of one name, each group with its winner first.
fn by_name<T>(
    mut all: Vec<(Source, T)>,
    name: fn(&T) -> (Category, &String),
) -> impl Iterator<Item = Vec<(Source, T)>> {
    // Of two that a run gives, the later wins.
    all.reverse();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for candidate in all {
        let (category, key) = name(&candidate.1);
        groups.entry((category, key.clone())).or_default().push(candidate);
    }
    groups.into_values()
}

async fn candidates(db: &impl ConnectionTrait, workspace: &Workspace) -> Result<Vec<(Source, Model)>> {
    let sets = sets::uses::applying(db, workspace).await?;
    let holders = Condition::any()
        .add(Column::WorkspaceId.eq(workspace.id))
        .add(Column::SetId.is_in(sets.iter().map(|(set, _)| set.id)));
    let source = |row: &Model| match sets.iter().find(|(set, _)| Some(set.id) == row.set_id) {
        Some((_, standing)) => Source::Set(standing.clone()),
        None => Source::Workspace,
    };
    Ok(Entity::find().filter(holders).all(db).await?.into_iter().map(|row| (source(&row), row)).collect())
}
