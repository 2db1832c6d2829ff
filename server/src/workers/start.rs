//! Starts a claimed job. Once this has committed for an apply, no other worker will ever be given it.

use anyhow::Context;
use sea_orm::EntityTrait;
use terrace_model::execution::Execution;
use terrace_model::lifecycle::{Event, Phase};
use terrace_model::names;
use terrace_model::variable::Variable;
use terrace_model::wire::{self, RunJob, Start};

use super::{Held, Leased, presence};
use crate::configurations::Configuration;
use crate::logs::Log;
use crate::platform::Json;
use crate::platform::db::{Require, now, with_parent};
use crate::runs::{Origin, Setup};
use crate::vcs::checkouts;
use crate::{App, Error, Result, configurations, organizations, projects, self_service, ssh_keys, variables};

pub(super) async fn start(app: &App, Held { lease, job }: Held, start: Start) -> Result<wire::Job> {
    if let Some(repository) = job.repository_id {
        return Ok(wire::Job::Checkout(Box::new(checkouts::start(app, lease, repository).await?)));
    }
    let mut leased = Leased::lock(app, &job).await?;
    let home = with_parent(
        projects::entity::Entity::find_by_id(leased.queue.workspace.project_id),
        projects::entity::Column::OrganizationId,
        (organizations::entity::Entity, organizations::entity::Column::Id),
    );
    let Some((project, Some(organization))) = home.one(leased.queue.tx.db()).await? else {
        return Err(Error::LeaseLost);
    };
    let configuration = configurations::entity::Entity::find_by_id(leased.run.configuration_id);
    let configuration = configuration.require(leased.queue.tx.db()).await?;
    if leased.job.started_at.is_none() {
        if leased.is_in_place(leased.queue.workspace.execution_in(&project, &organization)).await? {
            if organization.has_had_policies && leased.phase == Phase::Plan {
                leased.queue.bind_policies(&mut leased.run).await?;
            }
            leased.begin(start, &configuration).await?;
        } else {
            return leased.queue.commit().await.and(Err(Error::LeaseLost));
        }
    }
    if leased.run.status.is_final() {
        return leased.queue.commit().await.and(Err(Error::LeaseLost));
    }
    let mut described = leased.describe(organization.name, project.name, &configuration).await?;
    // A start frees nothing for another run.
    let (tx, workspace) = leased.queue.close_as_is().await?;
    tx.commit().await?;
    described.identity = crate::identity::mint(app, &workspace, &described).await?;
    Ok(wire::Job::Run(Box::new(described)))
}

impl Leased<'_> {
    /// The workspace may have left the job's pool since it was claimed. Then the job follows it, or its run ends.
    async fn is_in_place(&mut self, execution: Execution) -> Result<bool> {
        let reason = match self.job.pinned_worker_id {
            _ if execution.is_local() => "The workspace's execution-mode is now local, so Terrace runs nothing for it.",
            _ if execution.pool() == self.job.pool_id => return Ok(true),
            Some(_) => {
                "The plan was made without a sandbox, by a worker that the workspace no longer uses. Start a new run."
            }
            None => return self.queue.requeue(self.job.clone()).await.map(|()| false),
        };
        self.queue.end(&mut self.run, Event::Abandon, reason).await.map(|()| false)
    }

    async fn begin(&mut self, start: Start, configuration: &Configuration) -> Result<()> {
        let event = match self.phase {
            Phase::Plan => self.fix_inputs(configuration).await.map(|()| Event::StartPlan)?,
            Phase::Apply => self.queue.expire_if_stale(&mut self.run).await.map(|()| Event::StartApply)?,
        };
        if self.run.status.is_final() {
            return Ok(());
        }
        (self.job.started_at, self.job.token_digest) = (Some(now()), Some(start.token_digest));
        self.queue.tx.save(&self.job).await?;
        self.queue.step(&mut self.run, event).await
    }

    async fn fix_inputs(&mut self, configuration: &Configuration) -> Result<()> {
        let (app, tx, workspace) = (self.queue.app, &self.queue.tx, &self.queue.workspace);
        let of_run = self.run.sealed_overrides.as_ref().map(|sealed| app.keys.open_json(sealed)).transpose()?;
        let variables =
            match variables::effective::snapshot(app, tx.db(), workspace, of_run.unwrap_or_default()).await? {
                Ok(variables) => variables,
                Err(reason) => return self.queue.end(&mut self.run, Event::Abandon, reason).await,
            };
        let worker = self.job.worker_id.context("a leased job has no worker")?;
        let worker = presence::entity::Entity::find_by_id(worker).require(tx.db()).await?;
        self.run.plan_attempts += 1;
        self.run.sealed_variables = Some(app.keys.seal_json(&variables)?);
        self.run.setup = Some(Json(Setup {
            engine: workspace.engine,
            uses_terragrunt: workspace.uses_terragrunt,
            engine_version: self.run.options.engine_version.as_ref().unwrap_or(&workspace.engine_version).clone(),
            working_directory: names::working_directory(&workspace.working_directory)?,
            state: workspace.state_id,
            worker: Some(worker.id),
            pool: worker.pool_id,
            worker_name: worker.name,
            sandboxed: worker.sandboxed,
            modules: self_service::installed(tx.db(), configuration).await?.into_iter().collect(),
            deprecations: Vec::new(),
        }));
        Ok(())
    }

    async fn describe(&self, organization: String, project: String, configuration: &Configuration) -> Result<RunJob> {
        let Self { queue, run, phase, .. } = self;
        let (Json(setup), sealed) =
            run.setup.clone().zip(run.sealed_variables.as_ref()).context("a started run has no inputs")?;
        let mut variables: Vec<Variable> = queue.app.keys.open_json(sealed)?;
        variables.retain(|variable| variable.reaches(*phase));
        Ok(RunJob {
            project,
            commit: configuration.git.as_deref().cloned(),
            run: run.id,
            phase: *phase,
            plan_attempt: run.plan_attempts as u32,
            organization,
            workspace: queue.workspace.name.clone(),
            engine: setup.engine,
            engine_version: setup.engine_version,
            working_directory: setup.working_directory,
            options: run.options.0.clone(),
            plan_only: run.plan_only,
            text_log: run.text_log,
            redacted_plan: run.origin == Origin::Cloud,
            hostnames: queue.app.settings.hostnames.clone(),
            from_cli: configuration.backend.is_some(),
            terragrunt: match (setup.uses_terragrunt, phase) {
                (true, Phase::Plan) => Some(crate::terragrunt::readable_by(queue.tx.db(), &queue.workspace).await?),
                (is_unit, _) => is_unit.then(Default::default),
            },
            module_key: match phase {
                Phase::Plan => ssh_keys::of_workspace(queue.app, &queue.tx, &queue.workspace).await?,
                Phase::Apply => None,
            },
            variables,
            identity: Vec::new(),
            outbound: queue.app.settings.outbound.clone(),
            has_state: setup.state.is_some(),
            reviewed: run.hashes.as_deref().cloned(),
            log_offset: match phase {
                Phase::Plan if run.plan_attempts == 1 => 0,
                _ => Log::new(run.id, *phase).rows_length(queue.tx.db()).await?,
            },
            limits: queue.app.settings.limits,
        })
    }
}
