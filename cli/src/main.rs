//! The `terrace` program: flags and wiring.

mod admin;
mod flags;
mod listen;
mod serve;
mod signals;
mod tls;
mod worker;

use std::io::IsTerminal;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use terrace_worker::supervisor;
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(name = "terrace", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs the server, with a worker inside it
    Serve(Box<serve::Serve>),
    /// Runs a worker for a server elsewhere
    Worker(Box<worker::Standalone>),
    /// Manages an installation from its own machine
    Admin(Box<admin::Admin>),
}

fn main() -> ExitCode {
    let is_supervisor = std::env::args_os().nth(1).is_some_and(|argument| argument == supervisor::ARGUMENT);
    match if is_supervisor { supervisor::main() } else { run(Cli::parse().command) } {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("Error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> anyhow::Result<()> {
    let filter = EnvFilter::try_from_env("TERRACE_LOG").unwrap_or_else(|_| "error,terrace=info".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    log.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
    #[allow(deprecated, reason = "the database driver uses ring, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(serve) => serve.run().await,
            Command::Worker(worker) => worker.run().await,
            Command::Admin(admin) => admin.run().await,
        }
    });
    // A thread may still be waiting for an engine, which its supervisor looks after.
    runtime.shutdown_background();
    outcome
}
