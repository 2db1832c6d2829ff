//! The `terrace` program: flags and wiring.

mod admin;
mod flags;
mod import;
mod listen;
mod logging;
mod serve;
mod signals;
mod tls;
mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use terrace_worker::supervisor;

#[derive(Parser)]
#[command(name = "terrace", version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The form of the log on stderr
    #[arg(long, env = "TERRACE_LOG_FORMAT", default_value = "text", value_name = "FORMAT", global = true)]
    log_format: logging::Format,
}

#[derive(Subcommand)]
enum Command {
    /// Runs the server, with a worker inside it
    Serve(Box<serve::Serve>),
    /// Runs a worker for a server elsewhere
    Worker(Box<worker::Standalone>),
    /// Manages an installation from its own machine
    Admin(Box<admin::Admin>),
    /// Copies an organization from HCP Terraform, Terraform Enterprise or another Terrace
    Import(Box<import::Import>),
}

fn main() -> ExitCode {
    let first = std::env::args_os().nth(1).unwrap_or_default();
    let (outcome, format) = if first == supervisor::ARGUMENT {
        (supervisor::main(), logging::Format::Text)
    } else if first == terrace_model::policy::ARGUMENT {
        (terrace_policy::main(), logging::Format::Text)
    } else {
        let Cli { command, log_format } = Cli::parse();
        logging::start(log_format);
        (run(command), log_format)
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match format {
        logging::Format::Text => eprintln!("Error: {error:#}"),
        logging::Format::Json => tracing::error!("{error:#}"),
    }
    ExitCode::FAILURE
}

fn run(command: Command) -> anyhow::Result<()> {
    #[allow(deprecated, reason = "the database driver uses ring, and one provider is enough")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(serve) => serve.run().await,
            Command::Worker(worker) => worker.run().await,
            Command::Admin(admin) => admin.run().await,
            Command::Import(import) => import.run().await,
        }
    });
    // A thread may still be waiting for an engine, which its supervisor looks after.
    runtime.shutdown_background();
    outcome
}
