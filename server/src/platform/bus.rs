//! Says "look again". Everyone who waits also looks on a timer, so a lost message only delays.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use terrace_model::id::{OrganizationId, RunId, WorkspaceId};
use tokio::sync::watch;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    Jobs,
    Outbox,
    Mail,
    Errands,
    /// A state version is waiting to be indexed.
    States,
    /// Someone may have lost access to something.
    Access,
    Organization(OrganizationId),
    Workspace(WorkspaceId),
    Log(RunId),
}

#[derive(Clone, Default)]
pub struct Bus(Arc<Mutex<HashMap<Topic, watch::Sender<()>>>>);

impl Bus {
    /// Subscribe before looking, so that nothing falls between the look and the wait.
    pub fn subscribe(&self, topic: Topic) -> Subscription {
        let receiver = self.channels().entry(topic).or_default().subscribe();
        Subscription { bus: self.clone(), topic, receiver }
    }

    pub fn publish(&self, topic: Topic) {
        if let Some(channel) = self.channels().get(&topic) {
            channel.send_replace(());
        }
    }

    fn channels(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Subscription {
    bus: Bus,
    topic: Topic,
    receiver: watch::Receiver<()>,
}

impl Subscription {
    /// Waits for a message, and says whether one came in time.
    pub async fn wait(&mut self, at_most: Duration) -> bool {
        tokio::time::timeout(at_most, self.receiver.changed()).await.is_ok()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut channels = self.bus.channels();
        if channels.get(&self.topic).is_some_and(|channel| channel.receiver_count() == 1) {
            channels.remove(&self.topic);
        }
    }
}
