//! What enters a workspace's queue: configurations, and runs of them.

use terrace_model::approval::Review;
use terrace_model::git::Commit;
use terrace_model::id::RunId;
use terrace_model::lifecycle::{Progress, Status};
use terrace_model::state::Edit;

use super::queue::Queue;
use super::{NewRun, Origin, Run};
use crate::access::Actor;
use crate::configurations::{self, Configuration};
use crate::platform::Json;
use crate::platform::blobs::Blob;
use crate::platform::db::now;
use crate::{Error, Result, approval_rules, variables, workspaces};

impl Queue<'_> {
    /// Gives a configuration its archive.
    pub async fn fill(&mut self, configuration: &mut Configuration, archive: &Blob) -> Result<()> {
        (configuration.status, configuration.checkout_job_id) = (configurations::entity::Status::Uploaded, None);
        self.tx.save(configuration).await?;
        self.attach(configuration, archive).await
    }

    pub async fn attach(&mut self, configuration: &Configuration, archive: &Blob) -> Result<()> {
        configurations::entity::archive(configuration.id).attach(&self.tx, archive, self.workspace.id).await?;
        if !configuration.speculative && !configuration.provisional {
            self.workspace.configuration_id = Some(configuration.id);
        }
        Ok(())
    }

    /// A new configuration of a commit. That of a pull request can never be applied.
    pub async fn configure(&mut self, commit: &Commit, archive: &Blob) -> Result<Configuration> {
        let blank = Configuration::new(self.workspace.id, configurations::entity::Status::Uploaded);
        let configuration =
            Configuration { git: Some(Json(commit.clone())), speculative: commit.proposal.is_some(), ..blank };
        self.tx.insert(&configuration).await?;
        self.attach(&configuration, archive).await.map(|()| configuration)
    }

    pub async fn add(&mut self, actor: &Actor, configuration: &Configuration, new: NewRun) -> Result<Run> {
        let is_fetching = configuration.status == configurations::entity::Status::Fetching;
        let progress = if is_fetching { Progress::FETCHING } else { Progress::PENDING };
        let plan_only = new.plan_only || configuration.speculative;
        let is_on_trial = configuration.provisional && self.workspace.configuration_id != Some(configuration.id);
        let save_plan = !plan_only && (new.save_plan || is_on_trial);
        let takes_a_turn = !plan_only && !save_plan;
        if !matches!(new.options.edit, Some(Edit::Rollback { .. })) {
            workspaces::refuse_if_local(self.tx.db(), &self.workspace).await?;
        }
        if save_plan && self.workspace.held {
            return Err(Error::conflict(
                "The workspace is held, so its state may lack resources. Release it before you save a plan.",
            ));
        }
        let mut review =
            Review { authors: Vec::from_iter(actor.sponsor()), sponsor: actor.sponsor(), ..Review::default() };
        if !plan_only {
            review.bind(approval_rules::of_workspace(self.tx.db(), &self.workspace).await?);
        }
        let is_counted = new.origin != Origin::Assessment;
        self.workspace.run_count += i64::from(is_counted);
        let mut run = Run {
            id: RunId::generate(),
            workspace_id: self.workspace.id,
            organization_id: self.workspace.organization_id,
            number: if is_counted { self.workspace.run_count } else { -now().timestamp_micros() },
            configuration_id: configuration.id,
            status: progress.run,
            plan_status: progress.plan,
            apply_status: progress.apply,
            reason: None,
            message: new.message,
            origin: new.origin,
            starter_id: actor.user_id(),
            starter_name: actor.person().map(|person| person.name.clone()),
            options: Json(new.options),
            plan_only,
            save_plan,
            auto_apply: takes_a_turn && new.auto_apply.unwrap_or(self.workspace.auto_apply),
            text_log: new.origin == Origin::Remote || !self.workspace.structured_output,
            confirmer_id: None,
            polled_at: (takes_a_turn && new.origin.is_cli()).then(now),
            sealed_overrides: (!new.variables.is_empty())
                .then(|| self.app.keys.seal_json(&new.variables))
                .transpose()?,
            sealed_variables: None,
            setup: None,
            plan_attempts: 0,
            has_changes: false,
            planned: None,
            applied: None,
            hashes: None,
            review: Json(review),
            stages: Json(Default::default()),
            unsaved: false,
            warnings: 0,
            cancel_requested_at: None,
            created_at: now(),
            updated_at: now(),
        };
        self.tx.insert(&run).await?;
        self.bind_checks(&mut run).await?;
        self.record(&run, actor, "run.create", None).await?;
        if takes_a_turn {
            self.workspace.latest_run_id = Some(run.id);
        }
        self.admit_if_out_of_turn(&mut run).await?;
        Ok(run)
    }

    /// A plan that will not be applied at once takes no turn and no lock.
    pub async fn admit_if_out_of_turn(&mut self, run: &mut Run) -> Result<()> {
        if run.plans_out_of_turn() && run.status == Status::Pending {
            self.admit(run).await?;
        }
        Ok(())
    }

    pub async fn refuse_if_unready(&self) -> Result<()> {
        workspaces::refuse_if_local(self.tx.db(), &self.workspace).await?;
        let objection = variables::effective::objection_in(self.tx.db(), &self.workspace).await?;
        objection.map_or(Ok(()), |reason| Err(Error::Conflict(reason)))
    }
}
