//! The program's own log, on stderr.

use std::io::IsTerminal;

use clap::ValueEnum;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format) {
    let filter = EnvFilter::try_from_env("TERRACE_LOG").unwrap_or_else(|_| "error,terrace=info".into());
    let (log, stderr) = (tracing_subscriber::registry().with(filter), std::io::stderr);
    match format {
        Format::Text => {
            let text = tracing_subscriber::fmt::layer().with_target(false).log_internal_errors(false);
            log.with(text.with_writer(stderr).with_ansi(stderr().is_terminal())).init()
        }
        Format::Json => {
            // One flat object for each line, so that an id is the same field wherever it came from.
            let json = json_subscriber::layer().flatten_event(true).with_current_span(false).with_span_list(false);
            log.with(json.flatten_span_list_on_top_level(true).log_internal_errors(false).with_writer(stderr)).init()
        }
    }
}
