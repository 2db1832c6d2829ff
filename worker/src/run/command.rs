//! Runs one engine command under a supervisor, in a sandbox of its own.

use std::path::Path;
use std::time::Duration;

use anyhow::anyhow;
use futures_util::FutureExt;
use terrace_model::wire::Directive;

use super::inputs::{self, Mounts};
use super::{Context, Setback, apply, supervision};
use crate::blocking;
use crate::engines::Installed;
use crate::sandbox::Mount;
use crate::supervisor::{Exit, Launch, Outcome};

/// How long a command that has no state to save may ignore an interrupt.
const GRACE: Duration = Duration::from_secs(10);

pub struct Command<'a> {
    pub context: &'a Context<'a>,
    pub engine: &'a Installed,
    /// Names its files in the job's directory, so no two commands of a job share it.
    pub name: &'static str,
    /// The subcommand comes first.
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub mounts: Mounts,
    /// Keeps this many bytes of stdout for the worker, in place of logging it.
    pub capture: Option<u64>,
    /// Runs in place of the engine, which it may call.
    pub wrapper: Option<Mount>,
}

impl<'a> Command<'a> {
    pub fn new(context: &'a Context, engine: &'a Installed, name: &'static str, arguments: &[&str]) -> Self {
        let arguments = [name].iter().chain(arguments).map(|&argument| argument.to_owned()).collect();
        Self {
            context,
            engine,
            name,
            arguments,
            environment: Vec::new(),
            mounts: Mounts::of(context),
            capture: None,
            wrapper: None,
        }
    }

    /// Returns the exit code if it is one of those expected.
    pub async fn expect(self, codes: &[i32]) -> anyhow::Result<i32> {
        let program = self.wrapper.clone().unwrap_or_else(|| engine_mount(self.context, self.engine)).target;
        let title = format!("{} {}", program.file_name().unwrap_or_default().display(), self.arguments[0]);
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
        let (mut child, control) = blocking(move || {
            let (control, streams) = supervision::prepare(&dir, name)?;
            if name == apply::COMMAND {
                dir.sync()?;
            }
            let child = worker.sandbox.spawn_supervisor(&mounts, streams)?;
            control.tell(&launch);
            Ok((child, control))
        })
        .await?;

        let mut stopped = None;
        let direct = async {
            stopped = Some(context.stop_requested().await);
            control.tell(&Directive::Interrupt);
            context.heartbeat.asks_for(Directive::Kill).await;
            control.tell(&Directive::Kill);
            std::future::pending().await
        };
        let ending = async {
            blocking(move || Ok(child.wait()?)).await?;
            supervision::outcome(context.dir, name).await
        };
        let outcome = tokio::select! {
            outcome = ending => outcome?,
            never = direct => never,
        };
        Ok((outcome, stopped))
    }

    fn launch(&self, temporary: &Path) -> (Launch, Vec<Mount>) {
        let (Context { worker, journal, .. }, mounts) = (self.context, &self.mounts);
        let inside = |mount| worker.sandbox.inside(mount).to_owned();
        let engine = engine_mount(self.context, self.engine);
        let launch = Launch {
            program: inside(self.wrapper.as_ref().unwrap_or(&engine)),
            arguments: self.arguments.clone(),
            environment: inputs::environment(self.context, mounts, temporary)
                .into_iter()
                .chain(self.environment.clone())
                .collect(),
            directory: inside(&mounts.tree).join(&journal.working_directory),
            capture: self.capture,
            grace: (self.name != apply::COMMAND).then_some(GRACE),
            allowance: worker.config.allowance,
            writable: mounts.own().into_iter().map(inside).collect(),
        };
        (
            launch,
            mounts
                .own()
                .into_iter()
                .chain(&mounts.providers)
                .chain([&mounts.cache, &engine])
                .chain(&self.wrapper)
                .cloned()
                .collect(),
        )
    }
}

pub fn engine_mount(context: &Context, engine: &Installed) -> Mount {
    Mount::read_only(&engine.program, Path::new(inputs::ENGINE_DIR).join(context.job.engine.to_string()))
}
