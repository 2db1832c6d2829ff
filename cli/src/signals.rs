//! SIGTERM and SIGINT: the first drains, the second interrupts the engines, the third exits.

use std::time::Duration;

use terrace_worker::Drain;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Returns only if someone insists on an exit before the drain is done.
    pub async fn drive(mut self, drain: &Drain, timeout: Duration) -> anyhow::Error {
        self.next().await;
        let time = humantime::format_duration(timeout);
        tracing::info!("Stopping. Running jobs get {time} to finish; signal again to interrupt them now.");
        drain.begun.cancel();
        drop(tokio::time::timeout(timeout, self.next()).await);
        tracing::info!("Interrupting the running jobs, so that they save.");
        drain.overdue.cancel();
        self.next().await;
        anyhow::anyhow!("Stopped before the jobs had ended. Start again with the same directories to deliver them.")
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
