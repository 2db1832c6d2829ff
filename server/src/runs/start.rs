//! Starting a run.

use sea_orm::{ColumnTrait, EntityTrait, QueryFilter};
use terrace_model::engine::Requirement;
use terrace_model::id::ConfigurationId;
use terrace_model::names;
use terrace_model::variable::Variable;
use terrace_model::wire::RunOptions;

use super::queue::Queue;
use super::{Origin, Run};
use crate::access::actions::{ConfirmRun, StartRun};
use crate::access::{Actor, Permit};
use crate::configurations::Configuration;
use crate::configurations::entity::{Column, Entity, Status};
use crate::platform::db::Require;
use crate::{App, Error, Result, jobs};

pub struct NewRun {
    pub origin: Origin,
    /// Without one, the tip of the workspace's branch, or else its latest upload or promotion.
    pub configuration: Option<ConfigurationId>,
    pub message: String,
    pub options: RunOptions,
    pub plan_only: bool,
    pub save_plan: bool,
    /// Without it, the workspace's setting.
    pub auto_apply: Option<bool>,
    pub variables: Vec<Variable>,
}

impl From<Origin> for NewRun {
    fn from(origin: Origin) -> Self {
        let (configuration, message, options, plan_only, save_plan, auto_apply, variables) = Default::default();
        Self { origin, configuration, message, options, plan_only, save_plan, auto_apply, variables }
    }
}

pub async fn start(app: &App, permit: Permit<StartRun>, new: NewRun) -> Result<Run> {
    let mut new = checked(app, new)?;
    if !permit.may::<ConfirmRun>() && new.auto_apply.replace(false) == Some(true) {
        return Err(Error::Forbidden);
    }
    let mut queue = Queue::open(app, permit.target()).await?;
    let id = add(&mut queue, permit.actor(), new).await?.id;
    let (tx, _) = queue.close().await?;
    let run = super::Entity::find_by_id(id).require(tx.db()).await?;
    tx.commit().await?;
    Ok(run)
}

/// For a run that nobody is there to be refused. The inner error says why it did not start.
pub(crate) async fn unattended(queue: &mut Queue<'_>, mut new: NewRun) -> Result<Result<Run, String>> {
    new.auto_apply = Some(new.auto_apply == Some(true) && !queue.workspace.restored);
    match add(queue, &Actor::System, new).await {
        Err(refusal @ (Error::Invalid(_) | Error::Conflict(_))) => Ok(Err(refusal.to_string())),
        other => other.map(Ok),
    }
}

async fn add(queue: &mut Queue<'_>, actor: &Actor, new: NewRun) -> Result<Run> {
    queue.refuse_if_unready().await?;
    if new.options.destroy && !queue.workspace.allow_destroy {
        return Err(Error::invalid(
            "is-destroy",
            "This workspace does not allow destroy plans. That is in its settings.",
        ));
    }
    let configuration = configuration(queue, &new).await?;
    if let Some(run) = repeated(queue, &new, &configuration).await? {
        return Ok(run);
    }
    if !new.plan_only && !configuration.speculative {
        refuse_plan_only_options(&new.options)?;
    }
    queue.add(actor, &configuration, new).await
}

/// A CLI uploads for each run, so a second run of its upload is a request whose answer was lost.
async fn repeated(queue: &Queue<'_>, new: &NewRun, configuration: &Configuration) -> Result<Option<Run>> {
    if !new.origin.is_cli() {
        return Ok(None);
    }
    let earlier = super::Entity::find().filter(super::Column::ConfigurationId.eq(configuration.id));
    Ok(earlier.filter(super::Column::Origin.eq(new.origin)).one(queue.tx.db()).await?)
}

fn refuse_plan_only_options(options: &RunOptions) -> Result<()> {
    let used =
        [("terraform-version", options.engine_version.is_some()), ("allow-config-generation", options.generate_config)];
    match used.into_iter().find(|&(_, is_used)| is_used) {
        Some((field, _)) => Err(Error::invalid(field, format!("`{field}` is only for a plan that is never applied."))),
        None => Ok(()),
    }
}

fn checked(app: &App, mut new: NewRun) -> Result<NewRun> {
    new.message = names::paragraph("message", &new.message, 2000)?;
    let options = &mut new.options;
    options.targets = names::addresses("target-addrs", &options.targets)?;
    options.replacements = names::addresses("replace-addrs", &options.replacements)?;
    if let Some(version) = &mut options.engine_version {
        *version = version.parse::<Requirement>()?.to_string();
    }
    if options.refresh_only && (options.destroy || options.skip_refresh) {
        return Err(Error::invalid("refresh-only", "A refresh-only run cannot also destroy or skip the refresh."));
    }
    if !options.replacements.is_empty() && (options.destroy || options.refresh_only) {
        return Err(Error::invalid("replace-addrs", "A destroy or a refresh-only run cannot replace resources."));
    }
    let variables = new.variables.into_iter().map(|variable| variable.checked(&app.settings.limits));
    Ok(NewRun { variables: variables.collect::<Result<_, _>>()?, ..new })
}

pub(crate) async fn configuration(queue: &Queue<'_>, new: &NewRun) -> Result<Configuration> {
    const FIELD: &str = "configuration-version";
    let workspace = &queue.workspace;
    if let (None, Some(repository)) =
        (new.configuration, workspace.repository_id.filter(|_| workspace.promotion_source_id.is_none()))
    {
        let tip = Configuration {
            speculative: new.plan_only,
            provisional: new.save_plan,
            checkout_job_id: Some(jobs::request_checkout(&queue.tx, repository).await?),
            ..Configuration::new(workspace.id, Status::Fetching)
        };
        queue.tx.insert(&tip).await?;
        return Ok(tip);
    }
    let advice = if workspace.promotion_source_id.is_some() {
        "Promote a commit to it."
    } else {
        "Connect a repository or upload one."
    };
    let none = || Error::invalid(FIELD, format!("The workspace has no configuration. {advice}"));
    let id = new.configuration.or(workspace.configuration_id).ok_or_else(none)?;
    let found = Entity::find_by_id(id).filter(Column::WorkspaceId.eq(workspace.id)).one(queue.tx.db()).await?;
    let found = found.ok_or_else(|| Error::unknown(FIELD, id))?;
    match found.status {
        Status::Uploaded => Ok(found),
        other => Err(Error::invalid(FIELD, format!("The configuration version {id} is {other}, and has no archive."))),
    }
}
