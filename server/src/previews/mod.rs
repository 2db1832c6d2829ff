//! An environment for each pull request: a copy of a template workspace that applies the pull request's head.
//! The pull request's changes only note what is wanted, and [`deploy`] makes it so.

pub(crate) mod api;
mod copy;
pub(crate) mod deploy;
pub(crate) mod entity;

pub use entity::{Model as Preview, Standing};
use sea_orm::sea_query::Expr;
use sea_orm::{ColumnTrait, ConnectionTrait, EntityTrait, QueryFilter, QueryOrder, QuerySelect, Select};
use serde::{Deserialize, Serialize};
use terrace_model::id::{PreviewId, PullId, RepositoryId, RunId, WorkspaceId};
use terrace_model::{names, pull_report};

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::ListRuns;
use crate::platform::Json;
use crate::platform::db::{Tx, now};
use crate::runs::{self, Run};
use crate::states::output::{self, Output};
use crate::vcs::pulls::{self, Pull};
use crate::workspaces::{self, Workspace};
use crate::{App, Error, Result, repositories};

const HIGHEST_LIMIT: u16 = 100;
const MOST_OUTPUTS: usize = 20;

/// A template's settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub outputs: Vec<String>,
    pub limit: u16,
}

impl Default for Terms {
    fn default() -> Self {
        Self { outputs: Vec::new(), limit: 5 }
    }
}

/// `None` keeps a setting as it is.
#[derive(Default)]
pub struct Changes {
    pub is_on: Option<bool>,
    pub outputs: Option<Vec<String>>,
    pub limit: Option<u16>,
}

pub struct Listed {
    pub preview: Preview,
    pub pull: Option<Pull>,
    pub run: Option<Run>,
}

impl Changes {
    /// After the workspace's other changes. Without a connected repository there are no pull requests, so previews end.
    pub(crate) async fn apply(self, tx: &Tx, workspace: &mut Workspace) -> Result<()> {
        let (was_on, old) =
            (workspace.previews.is_some(), workspace.previews.take().map(|terms| terms.0).unwrap_or_default());
        let is_possible =
            match workspace.repository_id.filter(|_| self.is_on.unwrap_or(was_on) && workspace.plans_pulls) {
                Some(id) => repositories::find(tx.db(), id).await?.connection_id.is_some(),
                None => false,
            };
        if is_possible {
            workspace.previews =
                Some(Json(Terms::checked(self.outputs.unwrap_or(old.outputs), self.limit.unwrap_or(old.limit))?));
        } else if self.is_on == Some(true) {
            let message =
                "Previews need a repository that is reached through a VCS connection, and its pull requests planned.";
            return Err(Error::invalid("previews-enabled", message));
        } else if was_on {
            unwant(tx, Column::TemplateId.eq(workspace.id)).await?;
        }
        Ok(())
    }
}

impl Terms {
    fn checked(outputs: Vec<String>, limit: u16) -> Result<Self> {
        if !(1..=HIGHEST_LIMIT).contains(&limit) {
            return Err(Error::invalid(
                "preview-limit",
                format!("The preview-limit must be from 1 to {HIGHEST_LIMIT}."),
            ));
        } else if outputs.len() > MOST_OUTPUTS {
            return Err(Error::invalid("preview-outputs", format!("A comment shows at most {MOST_OUTPUTS} outputs.")));
        }
        let outputs =
            outputs.iter().map(|name| names::line("preview-outputs", name, 128)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { outputs: outputs.into_iter().filter(|name| !name.is_empty()).collect(), limit })
    }
}

impl Preview {
    pub fn in_words(&self) -> &'static str {
        match self.standing {
            Standing::Waiting => "Waits until another preview has gone",
            Standing::Live if self.problem.is_some() => "Not updated",
            Standing::Live => "Live",
            Standing::Closing => "Being destroyed",
            Standing::Destroyed => "Destroyed",
            Standing::Skipped => "Not made",
        }
    }
}

/// Takes each template's plan of the pull request. Its previews of any other template are no longer wanted.
pub(crate) async fn want(tx: &Tx, pull: PullId, plans: impl Iterator<Item = (WorkspaceId, RunId)>) -> Result<()> {
    unwant(tx, Column::PullId.eq(pull)).await?;
    for (template, plan) in plans {
        let preview = match tx.lock_all(of(pull).filter(Column::TemplateId.eq(template))).await?.pop() {
            Some(known) if known.workspace_id.is_some() || known.deployed_id == Some(plan) => known,
            Some(known) => Preview { standing: Standing::Waiting, ..known },
            None => {
                let (workspace_id, name, wanted_id, deployed_id, run_id, problem) = Default::default();
                let (id, pull_id, template_id, standing) =
                    (PreviewId::generate(), Some(pull), Some(template), Standing::Waiting);
                Preview {
                    id,
                    pull_id,
                    template_id,
                    workspace_id,
                    name,
                    wanted_id,
                    deployed_id,
                    run_id,
                    standing,
                    problem,
                    created_at: now(),
                }
            }
        };
        tx.put(&[Preview { wanted_id: Some(plan), ..preview }]).await?;
    }
    Ok(())
}

async fn unwant(tx: &Tx, which: Expr) -> Result<()> {
    Ok(Entity::update_many()
        .col_expr(Column::WantedId, Expr::cust("NULL"))
        .filter(which)
        .exec(tx.db())
        .await
        .map(drop)?)
}

/// A template's newest hundred.
pub async fn list(app: &App, permit: &Permit<ListRuns>) -> Result<Vec<Listed>> {
    let own = Entity::find().filter(Column::TemplateId.eq(permit.target())).order_by_desc(Column::CreatedAt);
    let all = own.limit(100).all(app.db.reader()).await?;
    let ids = pulls::entity::Column::Id.is_in(all.iter().filter_map(|preview| preview.pull_id));
    let pulls = pulls::entity::Entity::find().filter(ids).all(app.db.reader()).await?;
    let runs = runs::by_ids(app, all.iter().filter_map(|preview| preview.run_id)).await?;
    let describe = |preview: Preview| Listed {
        pull: pulls.iter().find(|pull| Some(pull.id) == preview.pull_id).cloned(),
        run: runs.iter().find(|run| Some(run.id) == preview.run_id).cloned(),
        preview,
    };
    Ok(all.into_iter().map(describe).collect())
}

/// What a pull request's comment says of them.
pub(crate) async fn told(
    app: &App,
    pull: PullId,
    outcome: impl Fn(Run) -> pull_report::Outcome,
) -> Result<Vec<pull_report::Preview>> {
    let (db, mut all) = (app.db.reader(), Vec::new());
    for preview in of(pull).filter(Column::Name.ne("")).order_by_asc(Column::Name).all(db).await? {
        let both = workspaces::entity::Column::Id.is_in(preview.template_id.into_iter().chain(preview.workspace_id));
        let both = workspaces::entity::Entity::find().filter(both).all(db).await?;
        let [template, own] =
            [preview.template_id, preview.workspace_id].map(|id| both.iter().find(|one| Some(one.id) == id));
        let live = own.filter(|_| preview.standing == Standing::Live);
        let chosen = template.and_then(|template| template.previews.as_deref()).map_or(&[][..], |terms| &terms.outputs);
        let outputs = output::of_states(app, live.and_then(|own| own.state_id)).await?;
        let run =
            runs::by_ids(app, preview.run_id.filter(|_| live.is_some() && preview.problem.is_none())).await?.pop();
        let words = if own.is_some_and(|own| own.expiry.problem.is_some()) {
            "Not destroyed. It needs someone"
        } else {
            preview.in_words()
        };
        all.push(pull_report::Preview {
            progress: run.map(&outcome).ok_or(words),
            outputs: chosen.iter().filter_map(|name| outputs.iter().find(|one| one.name == *name)).map(shown).collect(),
            workspace: preview.name,
        });
    }
    Ok(all)
}

fn shown(output: &Output) -> (String, Option<String>) {
    let value = output.value.as_ref().filter(|_| !output.holds_secret);
    (output.name.clone(), value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
}

fn of(pull: PullId) -> Select<Entity> {
    Entity::find().filter(Column::PullId.eq(pull))
}

/// The repository and the branch that a workspace's code is from. A preview's are its template's.
pub(crate) async fn source_of(db: &impl ConnectionTrait, of: &Workspace) -> Result<(Option<RepositoryId>, String)> {
    let mut template = None;
    if of.origin == workspaces::Origin::Preview
        && let Some(preview) = Entity::find().filter(Column::WorkspaceId.eq(of.id)).one(db).await?
        && let Some(id) = preview.template_id
    {
        template = workspaces::entity::Entity::find_by_id(id).one(db).await?;
    }
    let follower = template.as_ref().unwrap_or(of);
    Ok((follower.repository_id, follower.branch.clone()))
}
