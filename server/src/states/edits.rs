//! Taint, untaint, move, forget, import and rollback. Each is a run, so it takes its turn and meets the approvals.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use serde_json::json;
use terrace_model::id::{RunId, StateId};
use terrace_model::lifecycle::{self, Event};
use terrace_model::names;
use terrace_model::state::Edit;
use terrace_model::wire::RunOptions;

use super::proposal::Proposal;
use super::{Column, Entity, Status, browse};
use crate::access::Permit;
use crate::access::actions::{EditState, StartRun};
use crate::configurations::{self, Configuration};
use crate::platform::Json;
use crate::platform::db::Require;
use crate::runs::queue::Queue;
use crate::runs::{self, NewRun, Origin, Run, Setup};
use crate::{App, Error, Result, audit, workspaces};

terrace_model::text_enum! {
    #[schemars(rename = "StateOperation")]
    pub enum Operation { Taint, Untaint, Move, Forget, Import, Rollback }
}

impl Operation {
    /// From the fields of a form or a request, of which it takes those that it needs.
    pub fn with(self, address: String, destination: String, import_id: String, version: &str) -> Result<Edit> {
        Ok(match self {
            Self::Taint => Edit::Taint { address },
            Self::Untaint => Edit::Untaint { address },
            Self::Move => Edit::Move { address, destination },
            Self::Forget => Edit::Forget { address },
            Self::Import => Edit::Import { address, import_id },
            Self::Rollback => Edit::Rollback { state_version: crate::jsonapi::id_in("state-version", version)? },
        })
    }
}

pub async fn start(app: &App, permit: Permit<EditState>, edit: Edit, origin: Origin, reason: &str) -> Result<Run> {
    let (edit, reason) = (edit.checked()?, names::paragraph("message", reason, 2000)?);
    let mut queue = Queue::open(app, permit.target()).await?;
    let mut new = NewRun { auto_apply: Some(false), configuration: queue.workspace.configuration_id, ..origin.into() };
    let (title, configuration) = match edit {
        Edit::Rollback { state_version } => rollback(&queue, state_version).await?,
        _ if queue.workspace.state_id.is_none() && !matches!(edit, Edit::Import { .. }) => {
            return Err(Error::conflict("The workspace has no state yet."));
        }
        _ => {
            // The engine runs the configuration's providers, with the workspace's credentials.
            permit.also::<StartRun>()?;
            queue.refuse_if_unready().await?;
            (edit.title(), runs::start::configuration(&queue, &new).await?)
        }
    };
    audit::record(&queue.tx, &permit, json!({"edit": title})).await?;
    new.message = format!("{title}\n{reason}").trim_end().to_owned();
    new.options = RunOptions { edit: Some(edit), ..RunOptions::default() };
    let id = queue.add(permit.actor(), &configuration, new).await?.id;
    queue.commit().await?;
    runs::entity::Entity::find_by_id(id).require(app.db.reader()).await
}

/// A rollback runs no configuration, so its run gets an empty one.
async fn rollback(queue: &Queue<'_>, to: StateId) -> Result<(String, Configuration)> {
    const FIELD: &str = "state-version";
    let own = Entity::find_by_id(to).filter(Column::WorkspaceId.eq(queue.workspace.id));
    let version = own.one(queue.tx.db()).await?.ok_or_else(|| Error::unknown(FIELD, to))?;
    if queue.workspace.state_id == Some(to) {
        return Err(Error::invalid(FIELD, "That is already the current state."));
    } else if !matches!(version.status, Status::Finalized | Status::SetAside) {
        return Err(Error::invalid(FIELD, "That version has no content: it is unfinished, or past its retention."));
    }
    let empty = Configuration::new(queue.workspace.id, configurations::entity::Status::Archived);
    queue.tx.insert(&empty).await?;
    let name = version.number.map_or("a version that was set aside".to_owned(), |number| format!("version {number}"));
    Ok((format!("Roll the state back to {name}"), empty))
}

/// Safe to repeat.
pub(crate) async fn plan_rollback(app: &App, id: RunId) -> Result<()> {
    let is_due = |run: &Run| run.status == lifecycle::Status::PlanQueued;
    let Some(run) = runs::by_ids(app, [id]).await?.pop().filter(is_due) else { return Ok(()) };
    let Some(Edit::Rollback { state_version }) = run.options.edit else { return Ok(()) };
    let base = workspaces::entity::Entity::find_by_id(run.workspace_id).require(app.db.reader()).await?.state_id;
    let proposal = match browse::file(app, Some(state_version)).await? {
        // Left to be tried again, it would keep the workspace for as long as the fault lasts.
        Some(file) => {
            Proposal::prepare(app, &run, base, &file).await.inspect_err(Error::log_if_internal).map_err(|error| {
                format!("That version or the current one could not be read, so nothing was changed. {error}")
            })
        }
        None => Err("The version passed its retention while the run waited.".to_owned()),
    };
    let planning = async {
        let mut queue = Queue::open(app, run.workspace_id).await?;
        let mut run = queue.run(id).await?;
        let (engine_version, working_directory, worker, worker_name) = Default::default();
        let (engine, state, sandboxed) = (queue.workspace.engine, base, true);
        run.setup = Some(Json(Setup {
            uses_terragrunt: false,
            modules: Default::default(),
            deprecations: Vec::new(),
            engine,
            engine_version,
            working_directory,
            state,
            worker,
            pool: None,
            worker_name,
            sandboxed,
        }));
        queue.step(&mut run, Event::StartPlan).await?;
        match &proposal {
            Ok(proposal) => {
                queue.propose(&mut run, proposal).await?;
                queue.offer_proposal(&mut run).await?;
            }
            Err(reason) => queue.end(&mut run, Event::Fail, reason).await?,
        }
        queue.commit().await.map(drop)
    };
    // A refusal means that the run has ended meanwhile, which the next try finds.
    match &proposal {
        Ok(proposal) => proposal.unless_refused(app, planning.await).await,
        Err(_) => planning.await,
    }
}
