//! Says "look again". Everyone who waits also looks on a timer, so a lost message only delays.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use terrace_model::id::{OrganizationId, RunId, WorkspaceId};
use tokio::sync::{Notify, watch};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Jobs,
    Outbox,
    Mail,
    Errands,
    /// A policy or a run task is to be asked.
    Checks,
    Notifications,
    /// A state version is waiting to be indexed.
    States,
    /// Someone may have lost access to something.
    Access,
    Organization(OrganizationId),
    Workspace(WorkspaceId),
    Log(RunId),
}

#[derive(Clone, Default)]
pub struct Bus(Arc<Shared>);

#[derive(Default)]
struct Shared {
    channels: Mutex<HashMap<Topic, watch::Sender<()>>>,
    /// What the other servers have yet to be told. `None` while there is no way to tell them.
    outgoing: Mutex<Option<HashSet<Topic>>>,
    has_outgoing: Notify,
}

impl Bus {
    /// Subscribe before looking, so that nothing falls between the look and the wait.
    pub fn subscribe(&self, topic: Topic) -> Subscription {
        let receiver = self.channels().entry(topic).or_default().subscribe();
        Subscription { bus: self.clone(), topic, receiver }
    }

    pub fn publish(&self, topic: Topic) {
        self.wake(topic);
        if let Some(outgoing) = &mut *self.outgoing() {
            outgoing.insert(topic);
            self.0.has_outgoing.notify_one();
        }
    }

    /// In this process alone.
    pub(super) fn wake(&self, topic: Topic) {
        if let Some(channel) = self.channels().get(&topic) {
            channel.send_replace(());
        }
    }

    pub(super) fn wake_all(&self) {
        self.channels().values().for_each(|channel| channel.send_replace(()));
    }

    pub(super) fn collect_outgoing(&self, is_on: bool) {
        *self.outgoing() = is_on.then(HashSet::new);
    }

    /// Waits for something to be published, and takes all that has been.
    pub(super) async fn take_outgoing(&self) -> HashSet<Topic> {
        self.0.has_outgoing.notified().await;
        self.outgoing().as_mut().map(std::mem::take).unwrap_or_default()
    }

    fn channels(&self) -> MutexGuard<'_, HashMap<Topic, watch::Sender<()>>> {
        self.0.channels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn outgoing(&self) -> MutexGuard<'_, Option<HashSet<Topic>>> {
        self.0.outgoing.lock().unwrap_or_else(PoisonError::into_inner)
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
