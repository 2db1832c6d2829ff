//! Where a pull request stands in each workspace, for its page, the API and its comment.

use std::collections::HashMap;

use sea_orm::{ColumnTrait, QueryFilter, QuerySelect, QueryTrait};
use terrace_model::lint::Lint;
use terrace_model::plan::{Action, Comparison, Summary};
use terrace_model::wire::Artifact;

use super::{Pull, merges, plans};
use crate::runs::{self, Run};
use crate::workspaces::{self, Workspace};
use crate::{App, Result};

pub struct Standing {
    pub workspace: Workspace,
    pub is_allowed: bool,
    pub run: Option<Run>,
    /// What the plan destroys or replaces.
    pub losses: Vec<(Action, String)>,
    pub lint: Lint,
    pub objections: Vec<terrace_model::gates::Objection>,
    pub merged: Option<Run>,
    pub comparison: Option<Comparison>,
}

/// By name, in those of the workspaces that it affects.
pub(super) async fn of(
    app: &App,
    pull: &Pull,
    among: sea_orm::Select<workspaces::entity::Entity>,
) -> Result<Vec<Standing>> {
    let (db, mut all) = (app.db.reader(), Vec::new());
    let affected = plans::of(pull.id).select_only().column(plans::entity::Column::WorkspaceId).into_query();
    let places = among.filter(workspaces::entity::Column::Id.in_subquery(affected)).all(db).await?;
    let plans: HashMap<_, _> =
        plans::of(pull.id).all(db).await?.into_iter().map(|plan| (plan.workspace_id, plan)).collect();
    let runs = runs::by_ids(app, plans.values().flat_map(|plan| [plan.run_id, plan.merged_run_id]).flatten()).await?;
    let mut runs: HashMap<_, _> = runs.into_iter().map(|run| (Some(run.id), run)).collect();
    for workspace in places {
        let Some(plan) = plans.get(&workspace.id) else { continue };
        let (run, merged) = (runs.remove(&plan.run_id), runs.remove(&plan.merged_run_id));
        let (losses, lint) = match run.as_ref().filter(|run| run.status.is_final()) {
            Some(run) => {
                (losses(app, run).await?, runs::document(app, run.id, Artifact::Lint).await?.unwrap_or_default())
            }
            None => Default::default(),
        };
        let comparison = match &merged {
            Some(merged) => merges::compare(app, plan.run_id, merged).await?,
            None => None,
        };
        let objections = match &run {
            Some(run) => crate::gates::of_run(app, run).await?.objections(),
            None => Vec::new(),
        };
        all.push(Standing {
            workspace,
            is_allowed: plan.is_allowed,
            run,
            losses,
            lint,
            objections,
            merged,
            comparison,
        });
    }
    all.sort_by(|a, b| a.workspace.name.cmp(&b.workspace.name));
    Ok(all)
}

async fn losses(app: &App, run: &Run) -> Result<Vec<(Action, String)>> {
    if run.planned.as_ref().is_none_or(|counts| counts.destroy == 0) {
        return Ok(Vec::new());
    }
    let resources =
        runs::document::<Summary>(app, run.id, Artifact::Summary).await?.into_iter().flat_map(|plan| plan.resources);
    Ok(resources
        .filter(|one| matches!(one.action, Action::Delete | Action::Replace))
        .map(|one| (one.action, one.address))
        .collect())
}
