//! What servers share through Redis: the bus, and rate limits. Nothing in it needs to survive.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::StreamExt;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{AsyncCommands, AsyncConnectionConfig, Client, Script};
use serde::{Deserialize, Serialize};
use terrace_model::secret::Secret;
use tokio::sync::watch;
use tokio::time::timeout;

use super::bus::{Bus, Topic};
use super::keys::Keys;

const PATIENCE: Duration = Duration::from_secs(3);
/// A request waits no longer than this to hear whether it is over its limit.
const LIMIT_PATIENCE: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// The generic cell rate algorithm, on Redis's clock. It returns the milliseconds to wait.
static SPEND: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local time, step, burst = redis.call('TIME'), tonumber(ARGV[1]), tonumber(ARGV[2])
        local now = time[1] * 1000 + time[2] / 1000
        local paid_off = math.max(tonumber(redis.call('GET', KEYS[1]) or 0), now) + step
        local wait = math.floor(paid_off - now - step * burst)
        if wait > 0 then return wait end
        redis.call('SET', KEYS[1], paid_off, 'PX', math.ceil(paid_off - now) + 1)
        return 0",
    )
});

pub struct Redis {
    client: Client,
    keys: Keys,
    /// It follows from the main key, so that installations can share a Redis.
    channel: String,
    /// `None` while Redis is away.
    commands: watch::Sender<Option<MultiplexedConnection>>,
}

#[derive(Serialize, Deserialize)]
struct Message {
    from: u32,
    topics: Vec<Topic>,
    /// The sender has been cut off, so anything may have changed.
    is_back: bool,
}

impl Redis {
    pub async fn open(url: &Secret, keys: Keys) -> anyhow::Result<Self> {
        // The library's own complaint could repeat the password.
        let client = Client::open(url.expose().trim()).ok();
        let client = client.context("--redis-url must look like redis://:password@host:6379, or rediss:// for TLS.")?;
        let channel = format!("terrace:{:.16}", keys.sign("bus"));
        let redis = Self { client, keys, channel, commands: watch::Sender::new(None) };
        let refusal = |cause| anyhow::anyhow!("Cannot connect to the Redis that --redis-url names: {cause}");
        let (commands, _) = redis.connect().await.map_err(refusal)?;
        redis.commands.send_replace(Some(commands));
        Ok(redis)
    }

    pub fn is_up(&self) -> bool {
        self.commands.borrow().is_some()
    }

    /// Carries the bus between servers, for as long as it is polled.
    pub async fn relay(&self, bus: &Bus) {
        loop {
            let failure = match self.connect().await {
                Ok((commands, subscription)) => {
                    if self.commands.send_replace(Some(commands.clone())).is_none() {
                        tracing::info!("Redis is back");
                    }
                    self.carry(bus, commands, subscription).await
                }
                Err(failure) => failure,
            };
            bus.collect_outgoing(false);
            if self.commands.send_replace(None).is_some() {
                tracing::error!("Redis is away, so servers hear of each other's changes late: {failure}");
            }
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }

    /// Spends one of `burst` turns, of which one comes back every `step`. If none is left, says how long to wait.
    /// While Redis is away it refuses nothing.
    pub async fn spend(&self, name: &str, step: Duration, burst: u32) -> Option<Duration> {
        let mut commands = self.commands.borrow().clone()?;
        let mut script = SPEND.key(format!("{}:{:.32}", self.channel, self.keys.sign(&format!("limit/{name}"))));
        let spending = script.arg(step.as_secs_f64() * 1000.0).arg(burst).invoke_async(&mut commands);
        let wait: u64 = timeout(LIMIT_PATIENCE, spending).await.ok()?.ok()?;
        (wait > 0).then(|| Duration::from_millis(wait))
    }

    async fn connect(&self) -> anyhow::Result<(MultiplexedConnection, PubSub)> {
        let connecting = async {
            let patient =
                AsyncConnectionConfig::new().set_response_timeout(Some(PATIENCE)).set_connection_timeout(None);
            let commands = self.client.get_multiplexed_async_connection_with_config(&patient).await?;
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(&self.channel).await?;
            Ok((commands, subscription))
        };
        timeout(PATIENCE, connecting).await.context("it does not answer")?
    }

    /// Returns why it stopped. A server hears its own heartbeat, so silence means that a connection has died.
    async fn carry(&self, bus: &Bus, mut commands: MultiplexedConnection, subscription: PubSub) -> anyhow::Error {
        let (own, mut messages) = (rand::random(), subscription.into_on_message());
        bus.collect_outgoing(true);
        bus.wake_all();
        let sending = async {
            let mut message = Message { from: own, topics: Vec::new(), is_back: true };
            loop {
                commands.publish::<_, _, ()>(&self.channel, serde_json::to_string(&message)?).await?;
                let topics = timeout(HEARTBEAT, bus.take_outgoing()).await.unwrap_or_default();
                message = Message { from: own, topics: Vec::from_iter(topics), is_back: false };
            }
        };
        let hearing = async {
            while let Some(heard) = timeout(HEARTBEAT + PATIENCE, messages.next()).await.context("it is silent")? {
                match serde_json::from_slice(heard.get_payload_bytes()) {
                    Ok(Message { from, .. }) if from == own => {}
                    Ok(Message { topics, is_back: false, .. }) => topics.into_iter().for_each(|topic| bus.wake(topic)),
                    // A newer server may have topics that this one lacks.
                    Ok(_) | Err(_) => bus.wake_all(),
                }
            }
            bail!("it closed the connection")
        };
        let Err::<std::convert::Infallible, _>(failure) = tokio::select! {
            stopped = sending => stopped,
            stopped = hearing => stopped,
        };
        failure
    }
}
