//! A plan or an apply, from its job to its report.

mod apply;
mod backend;
mod cli_config;
mod command;
mod describe;
mod edit;
mod identity;
mod init;
mod inputs;
mod lint;
mod log;
mod module_key;
mod plan;
mod sources;
mod supervision;
mod terragrunt;
mod vault;

use std::fs::{self, File};
use std::io::Write;
use std::sync::Arc;

use anyhow::Context as _;
use cap_std::ambient_authority;
use cap_std::fs::Dir;
use terrace_model::lifecycle::Phase;
use terrace_model::secret::Secret;
use terrace_model::variable::Variable;
use terrace_model::wire::{Artifact, Directive, Report, RunJob};
use tokio::time::Instant;

use self::log::{Digest, Pump};
use crate::archive::{self, Symlinks};
use crate::client::Lease;
use crate::engines::Installed;
use crate::heartbeat::Heartbeat;
use crate::job_dir::{JobDir, Journal};
use crate::{Worker, blocking};

/// One job in progress.
struct Context<'a> {
    worker: &'a Arc<Worker>,
    lease: &'a Lease,
    heartbeat: &'a Heartbeat,
    dir: &'a JobDir,
    job: RunJob,
    token: Secret,
    journal: Journal,
    identity: identity::Identity,
    unit: Option<terragrunt::Unit>,
    deadline: Instant,
}

/// Why a job did not succeed.
#[derive(Debug, thiserror::Error)]
enum Setback {
    /// The engine's log says why.
    #[error("`{0}` failed. See the log.")]
    Engine(String),
    #[error("The run was canceled.")]
    Canceled,
    #[error("The worker was stopped.")]
    WorkerStopped,
    #[error("{0}")]
    Unsaved(String),
}

/// An error means that the job's files must stay, for a later try to deliver.
pub async fn perform(
    worker: &Arc<Worker>,
    lease: &Lease,
    heartbeat: &Heartbeat,
    dir: &JobDir,
    job: RunJob,
    token: Secret,
) -> anyhow::Result<Report> {
    tracing::info!("Starting the {} of {}", job.phase, job.run);
    let credentials =
        job.module_key.iter().map(|key| &key.private_key).chain([&token]).map(|secret| secret.expose().to_owned());
    let journal = Journal {
        run: job.run,
        phase: job.phase,
        tree: if worker.sandbox.is_on() {
            dir.path("tree")
        } else {
            worker.work_dir.stable_tree(job.run, job.plan_attempt)
        },
        working_directory: job.working_directory.clone(),
        log_offset: job.log_offset,
        log_limit: job.limits.log,
        secrets: job.variables.iter().flat_map(Variable::secrets).chain(credentials).collect(),
    };
    let deadline = Instant::now() + job.limits.time_for(job.phase);
    let mut context = Context {
        worker,
        lease,
        heartbeat,
        dir,
        job,
        token,
        journal,
        identity: Default::default(),
        unit: None,
        deadline,
    };
    let prepared = context.prepare().await;
    let pump = Pump::start(lease.clone(), dir, &context.journal);
    let result = match (prepared, context.job.phase) {
        (Ok(engine), Phase::Plan) => match &context.job.options.edit {
            Some(edit) => edit::perform(&context, &engine, edit).await,
            None => plan::perform(&context, &engine).await,
        },
        (Ok(engine), Phase::Apply) => apply::perform(&context, &engine).await,
        (Err(error), _) => Err(error),
    };
    context.identity.end().await;
    conclude(worker, lease, dir, &context.journal, pump, result).await
}

/// Finishes a job that an earlier life of this worker began. Its supervisor has interrupted the engine.
pub async fn recover(worker: &Worker, lease: &Lease, heartbeat: &Heartbeat, dir: &JobDir) -> anyhow::Result<Report> {
    let Some(mut journal) = dir.journal()? else { return Ok(Report::Abandoned) };
    for name in terragrunt::COMMANDS.into_iter().filter(|name| dir.outcome(name).exists()) {
        supervision::rejoin(dir, name, heartbeat).await?;
    }
    journal.secrets.extend(terragrunt::secrets_left(dir));
    let pump = Pump::start(lease.clone(), dir, &journal);
    let mut result = Ok(Report::Abandoned);
    for name in init::COMMANDS
        .into_iter()
        .chain(["plan", edit::COMMAND])
        .chain(describe::COMMANDS)
        .chain(lint::COMMANDS)
        .chain([apply::COMMAND])
        .filter(|name| dir.outcome(name).exists())
    {
        let outcome = supervision::rejoin(dir, name, heartbeat).await?;
        if name == apply::COMMAND {
            let stopped =
                outcome.as_ref().is_some_and(|outcome| outcome.interrupted).then(|| Setback::WorkerStopped.into());
            result = apply::judge(outcome, stopped);
        }
    }
    conclude(worker, lease, dir, &journal, pump, result).await
}

async fn conclude(
    worker: &Worker,
    lease: &Lease,
    dir: &JobDir,
    journal: &Journal,
    pump: Pump,
    mut result: anyhow::Result<Report>,
) -> anyhow::Result<Report> {
    if result.is_err()
        && dir.outcome(apply::COMMAND).exists()
        && let Some(refusal) = apply::deliver_errored_state(worker, lease, journal).await?
    {
        result = Err(Setback::Unsaved(refusal).into());
    }
    let setback = result.as_ref().err().and_then(|error| error.downcast_ref::<Setback>());
    let will_be_retried = matches!(setback, Some(Setback::WorkerStopped)) && journal.phase == Phase::Plan;
    let last_words = match (&result, setback) {
        (Ok(_), _) | (_, Some(Setback::Engine(_))) => None,
        _ if will_be_retried => None,
        (Err(error), _) => Some(format!("{error:#}")),
    };
    let Digest { first_error, counts, last_words } = pump.finish(last_words).await;
    Ok(match (result.as_ref(), setback) {
        _ if will_be_retried => Report::Abandoned,
        (Ok(Report::Applied { .. }), _) => Report::Applied { counts },
        (Ok(_), _) => return result,
        (Err(_), Some(Setback::Unsaved(_))) => Report::Unsaved { message: last_words.unwrap_or_default() },
        (Err(error), _) => Report::Failed {
            message: last_words.or(first_error).unwrap_or_else(|| error.to_string()),
            counts: (journal.phase == Phase::Apply).then_some(counts),
        },
    })
}

impl Context<'_> {
    /// Gets the engine, the masks and the files, unless the job is stopped first.
    async fn prepare(&mut self) -> anyhow::Result<Installed> {
        let requirement = self.job.engine_version.parse()?;
        let gathering = async {
            let engine = self.worker.engines.obtain(self.job.engine, &requirement);
            tokio::try_join!(engine, self.further_secrets(), self.download_files())
        };
        let (engine, secrets, ()) = tokio::select! {
            gathered = gathering => gathered?,
            reason = self.stop_requested() => return Err(reason),
        };
        // Last, so that a short-lived token is not spent on waiting for downloads.
        let mut identity = identity::Identity::default();
        let signed_in = identity.obtain(self).await;
        self.journal.secrets.extend(secrets.into_iter().chain(identity.secrets.clone()));
        self.identity = identity;
        signed_in?;
        self.dir.write_journal(&self.journal).context("Cannot write to the worker's disk")?;

        let (archive, tree, limits) =
            (File::open(self.dir.path("archive"))?, self.journal.tree.clone(), self.job.limits);
        let symlinks =
            if self.job.phase == Phase::Plan { Symlinks::MustStayInside } else { Symlinks::MayPointAnywhere };
        blocking(move || {
            fs::create_dir(&tree)?;
            archive::unpack(archive, &Dir::open_ambient_dir(tree, ambient_authority())?, limits, symlinks)
        })
        .await?;
        fs::remove_file(self.dir.path("archive"))?;
        inputs::write(self)?;
        module_key::write(self)?;
        if self.job.terragrunt.is_some() {
            terragrunt::enter_unit(self, &engine).await?;
        }
        if self.job.phase == Phase::Plan {
            backend::replace(self)?;
        }
        self.hand_over().await.map(|()| engine)
    }

    async fn hand_over(&self) -> anyhow::Result<()> {
        let (worker, mounts) = (self.worker.clone(), inputs::Mounts::of(self));
        blocking(move || mounts.own().into_iter().try_for_each(|mount| worker.sandbox.hand_over(&mount.source))).await
    }

    async fn download_files(&self) -> anyhow::Result<()> {
        let (mounts, archive) = (inputs::Mounts::of(self), self.dir.path("archive"));
        for mount in [&mounts.input, &mounts.plan, &mounts.scratch] {
            fs::create_dir_all(&mount.source).context("Cannot write to the worker's disk")?;
        }
        if self.job.options.edit.is_some() {
            edit::download_state(self).await?;
        }
        match self.job.phase {
            Phase::Plan => Ok(self.lease.download(Artifact::Configuration, &archive).await.map(drop)?),
            Phase::Apply => apply::download_reviewed(self, &archive, &mounts.plan.source.join(inputs::PLAN_FILE)).await,
        }
    }

    /// The sensitive values of the prior state for a plan, and all that the plan found for an apply.
    async fn further_secrets(&self) -> anyhow::Result<Vec<String>> {
        let (path, phase) = (self.dir.path("secrets"), self.job.phase);
        match phase {
            Phase::Plan if !self.job.has_state => return Ok(Vec::new()),
            Phase::Plan => self.lease.download(Artifact::PriorState, &path).await?,
            Phase::Apply => self.lease.download(Artifact::Secrets, &path).await?,
        };
        blocking(move || {
            let file = File::open(&path)?;
            fs::remove_file(path)?;
            let secrets = match phase {
                Phase::Plan => terrace_model::state::secrets(file),
                Phase::Apply => serde_json::from_reader(std::io::BufReader::new(file)),
            };
            // The parser's own message could quote a secret.
            secrets.ok().context("Cannot read which values are sensitive, so the log could not be masked.")
        })
        .await
    }

    /// Resolves, with the reason, when the engine should be interrupted.
    async fn stop_requested(&self) -> anyhow::Error {
        tokio::select! {
            biased;
            () = self.heartbeat.asks_for(Directive::Interrupt) => Setback::Canceled.into(),
            () = self.worker.drain.overdue.cancelled() => Setback::WorkerStopped.into(),
            () = tokio::time::sleep_until(self.deadline) => {
                let (phase, limit) = (self.job.phase, humantime::format_duration(self.job.limits.time_for(self.job.phase)));
                anyhow::anyhow!("The {phase} was stopped for passing the limit of {limit} (--max-{phase}-time).")
            }
        }
    }

    fn say(&self, line: &str) -> std::io::Result<()> {
        self.dir.append_to_log()?.write_all(format!("{line}\n").as_bytes())
    }
}

impl Journal {
    /// Everything that is opened through this stays inside the tree, whatever links the run made.
    fn open_tree(&self) -> std::io::Result<Dir> {
        Dir::open_ambient_dir(&self.tree, ambient_authority())
    }

    fn open_working_directory(&self) -> std::io::Result<Dir> {
        self.open_tree()?.open_dir(format!("./{}", self.working_directory))
    }

    /// Where in the tree a file of the working directory is.
    fn place_of(&self, name: &str) -> String {
        format!("./{}/{name}", self.working_directory)
    }
}

/// Opens a file that a run wrote, unless it is a link, a pipe or anything else.
fn open_regular(directory: &Dir, name: &str) -> std::io::Result<File> {
    if !directory.symlink_metadata(name)?.is_file() {
        return Err(std::io::Error::new(std::io::ErrorKind::NotFound, format!("{name} is not a regular file")));
    }
    Ok(directory.open(name)?.into_std())
}
