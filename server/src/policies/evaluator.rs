//! Starts the process that parses and evaluates Rego, and keeps its time.

use std::process::Stdio;
use std::sync::LazyLock;

use anyhow::Context;
use futures_util::TryStreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use terrace_model::policy::{ARGUMENT, Answer, Bundle, Outcome, Request, Rule, Work};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};

use crate::platform::blobs::Blob;
use crate::{App, Result};

/// All of one plan's policies may take this many times as long as one.
const WHOLE_TIME: u32 = 10;

static TURNS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(at_once() * 2));

/// How many runs have their policies evaluated at a time. As many processes again are left for trials and parsing.
pub fn at_once() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).max(4)
}

/// What policies are asked about.
pub struct Subject {
    pub plan: Blob,
    pub run: Value,
    /// To be masked in what the policies say.
    pub secrets: Vec<String>,
}

struct Process {
    _child: Child,
    _turn: SemaphorePermit<'static>,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Process {
    async fn start(app: &App, work: Work, plan: Option<&Blob>) -> Result<Self> {
        let turn = TURNS.acquire().await.context("no evaluator can start")?;
        // The link still leads to this program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let mut command = Command::new(program);
        command.arg(ARGUMENT).env_clear().current_dir("/").kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the evaluator has no pipes")?;
        let request = serde_json::to_string(&Request { memory: app.settings.limits.policy_memory, work })? + "\n";
        // One that stops reading has run out of memory, which its silence will show.
        let mut is_reading = input.write_all(request.as_bytes()).await.is_ok();
        if let Some(plan) = plan {
            let mut bytes = app.blobs.download(plan).await?.bytes;
            while is_reading && let Some(piece) = bytes.try_next().await? {
                is_reading = input.write_all(&piece).await.is_ok();
            }
        }
        Ok(Self { _child: child, _turn: turn, answers: BufReader::new(output).lines() })
    }

    async fn answer<T: DeserializeOwned>(&mut self, app: &App) -> Result<T, String> {
        let limits = &app.settings.limits;
        let Ok(line) = timeout(limits.policy_time, self.answers.next_line()).await else {
            let time = humantime::format_duration(limits.policy_time);
            return Err(format!("The policy took more than {time} (--max-policy-time)."));
        };
        line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok()).ok_or_else(|| {
            "The evaluator stopped without an answer. The policy needs more memory than it may have \
             (--max-policy-memory), or is nested too deeply."
                .to_owned()
        })
    }
}

/// The bundle's rules, or what is wrong with it.
pub async fn inspect(app: &App, bundle: Bundle) -> Result<Result<Vec<Rule>, String>> {
    Ok(Process::start(app, Work::Inspect(bundle), None).await?.answer(app).await.flatten())
}

/// An outcome for every rule, in order. After one that brings its process down, a new process does the rest.
pub async fn evaluate(app: &App, bundles: &[Bundle], subject: &Subject) -> Result<Vec<Outcome>> {
    let (mut outcomes, mut process) = (Vec::new(), None);
    let end = Instant::now() + app.settings.limits.policy_time * WHOLE_TIME;
    for rule in bundles.iter().flat_map(|bundle| &bundle.rules) {
        let (run, secrets) = (&subject.run, &subject.secrets);
        let work = || Work::Evaluate {
            bundles: bundles.to_vec(),
            skip: outcomes.len(),
            run: run.clone(),
            secrets: secrets.clone(),
        };
        let answer = match &mut process {
            _ if Instant::now() > end => {
                Err(format!("The policies before it took over {WHOLE_TIME} times --max-policy-time."))
            }
            Some(running) => Process::answer(running, app).await,
            none => none.insert(Process::start(app, work(), Some(&subject.plan)).await?).answer(app).await,
        };
        process = process.filter(|_| answer.is_ok());
        outcomes.push(Outcome { rule: rule.clone(), answer: answer.unwrap_or_else(Answer::error) });
    }
    Ok(outcomes)
}
