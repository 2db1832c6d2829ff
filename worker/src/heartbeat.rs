//! Keeps a lease alive, and hears what the server wants of its job.

use terrace_model::wire::Directive;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::client::Lease;

pub struct Heartbeat {
    directives: watch::Receiver<Directive>,
    _renewing: AbortOnDropHandle<()>,
}

impl Heartbeat {
    pub fn start(lease: Lease) -> Self {
        let (sender, directives) = watch::channel(Directive::Continue);
        let renewing = async move {
            let mut seen = Directive::Continue;
            while let Ok(directive) = lease.renew(seen).await {
                seen = seen.max(directive);
                sender.send_replace(seen);
            }
            // The server no longer knows the job. That is no reason to kill an engine that could still save.
            sender.send_replace(seen.max(Directive::Interrupt));
            sender.closed().await;
        };
        Self { directives, _renewing: AbortOnDropHandle::new(tokio::spawn(renewing)) }
    }

    pub async fn asks_for(&self, directive: Directive) {
        drop(self.directives.clone().wait_for(|&asked| asked >= directive).await);
    }
}
