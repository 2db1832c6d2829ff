//! Runs one engine command under a supervisor, in a sandbox of its own.

use std::fs::File;
use std::io::{BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::ChildStdin;
use std::time::Duration;

use anyhow::{Context as _, anyhow};
use futures_util::FutureExt;
use serde::Serialize;
use terrace_model::wire::Directive;

use super::inputs::{self, Mounts};
use super::{Context, Setback, apply};
use crate::blocking;
use crate::engines::Installed;
use crate::sandbox::Mount;
use crate::supervisor::{Exit, Launch, Outcome};

/// How long a command that has no state to save may ignore an interrupt.
const GRACE: Duration = Duration::from_secs(10);

pub struct Command<'a> {
    pub context: &'a Context<'a>,
    pub engine: &'a Installed,
    pub name: &'static str,
    pub arguments: Vec<String>,
    pub mounts: Mounts,
    /// A file in the scratch directory that takes the place of the log for stdout.
    pub stdout: Option<&'static str>,
}

impl<'a> Command<'a> {
    pub fn new(context: &'a Context, engine: &'a Installed, name: &'static str, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Self { context, engine, name, arguments, mounts: Mounts::of(context), stdout: None }
    }

    /// Returns the exit code if it is one of those expected.
    pub async fn expect(self, codes: &[i32]) -> anyhow::Result<i32> {
        let title = format!("{} {}", self.context.job.engine, self.name);
        match self.run().await? {
            (_, Some(reason)) => Err(reason),
            (Some(Outcome { excess: Some(excess), .. }), _) => Err(anyhow!(excess)),
            (Some(Outcome { exit: Exit::Code(code), .. }), _) if codes.contains(&code) => Ok(code),
            (Some(Outcome { exit: Exit::Signal(signal), .. }), _) => {
                Err(anyhow!("`{title}` was killed by signal {signal}."))
            }
            _ => Err(Setback::Engine(title).into()),
        }
    }

    /// Returns once every process of the command is gone: how it ended, and why we stopped it if we did.
    pub async fn run(self) -> anyhow::Result<(Option<Outcome>, Option<anyhow::Error>)> {
        let context = self.context;
        if let Some(reason) = context.stop_requested().now_or_never() {
            return Err(reason);
        }
        // Providers open sockets here, and fail if its path is long.
        let short = (!context.worker.sandbox.is_on()).then(tempfile::tempdir).transpose()?;
        let (launch, mounts) = self.launch(short.as_ref().map_or(Path::new("/tmp"), |directory| directory.path()));
        let (worker, dir, name) = (context.worker.clone(), context.dir.clone(), self.name);
        let (mut child, mut control) = blocking(move || {
            let (log, outcome) = (dir.append_to_log()?, File::create_new(dir.outcome(name))?);
            outcome.lock()?;
            // Takes its space now, so that a full disk cannot keep the supervisor from reporting.
            outcome.write_all_at(&[b' '; 1024], 0)?;
            if name == apply::COMMAND {
                dir.sync()?;
            }
            let mut child = worker.sandbox.spawn_supervisor(&mounts, outcome, log)?;
            let mut control = child.stdin.take().context("the supervisor has no input")?;
            tell(&mut control, &launch);
            Ok((child, control))
        })
        .await?;

        let mut stopped = None;
        let direct = async {
            stopped = Some(context.stop_requested().await);
            tell(&mut control, &Directive::Interrupt);
            context.heartbeat.asks_for(Directive::Kill).await;
            tell(&mut control, &Directive::Kill);
            std::future::pending().await
        };
        let ending = async {
            blocking(move || Ok(child.wait()?)).await?;
            await_outcome(context.dir.outcome(name)).await
        };
        let outcome = tokio::select! {
            outcome = ending => outcome?,
            never = direct => never,
        };
        Ok((outcome, stopped))
    }

    fn launch(&self, temporary: &Path) -> (Launch, Vec<Mount>) {
        let (Context { worker, job, .. }, mounts) = (self.context, &self.mounts);
        let inside = |mount| worker.sandbox.inside(mount).to_owned();
        let engine = Mount::read_only(&self.engine.program, Path::new(inputs::ENGINE_DIR).join(job.engine.to_string()));
        let launch = Launch {
            program: inside(&engine),
            arguments: [self.name.to_owned()].into_iter().chain(self.arguments.iter().cloned()).collect(),
            environment: inputs::environment(self.context, mounts, temporary),
            directory: inside(&mounts.tree).join(&job.working_directory),
            stdout: self.stdout.map(|name| inside(&mounts.scratch).join(name)),
            grace: (self.name != apply::COMMAND).then_some(GRACE),
            allowance: worker.config.allowance,
            writable: mounts.own().into_iter().map(inside).collect(),
        };
        (launch, mounts.own().into_iter().chain(&mounts.providers).chain([&engine]).cloned().collect())
    }
}

/// A supervisor that cannot hear has ended, and its outcome says how.
fn tell(control: &mut ChildStdin, message: &impl Serialize) {
    drop(control.write_all(format!("{}\n", serde_json::json!(message)).as_bytes()));
}

/// Waits for a supervisor, even one that an earlier worker started. `None` if it was killed.
pub async fn await_outcome(path: PathBuf) -> anyhow::Result<Option<Outcome>> {
    blocking(move || {
        let file = File::open(path)?;
        file.lock()?;
        Ok(serde_json::from_reader(BufReader::new(file)).ok())
    })
    .await
}
