//! Rate limits. Each server keeps its own count, and with Redis they also share one.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use super::redis::Redis;
use crate::{Error, Result};

const SIGN_INS_A_MINUTE: NonZeroU32 = NonZeroU32::new(10).expect("ten is not zero");

const SIGN_INS_A_MINUTE_FROM_ONE_ADDRESS: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");
const LETTERS_AN_HOUR: NonZeroU32 = NonZeroU32::new(5).expect("five is not zero");

pub struct Throttles {
    addresses: Throttle,
    letters: Throttle,
    requests: Option<Throttle>,
    sign_ins: Throttle,
}

struct Throttle {
    name: &'static str,
    quota: Quota,
    own: DefaultKeyedRateLimiter<String>,
    shared: Option<Arc<Redis>>,
}

impl Throttles {
    pub fn new(requests_a_second: Option<NonZeroU32>, redis: Option<&Arc<Redis>>) -> Self {
        let throttle = |name, quota| Throttle { name, quota, own: RateLimiter::keyed(quota), shared: redis.cloned() };
        Self {
            requests: requests_a_second.map(|rate| throttle("request", Quota::per_second(rate))),
            addresses: throttle("address", Quota::per_minute(SIGN_INS_A_MINUTE_FROM_ONE_ADDRESS)),
            letters: throttle("letter", Quota::per_hour(LETTERS_AN_HOUR)),
            sign_ins: throttle("sign-in", Quota::per_minute(SIGN_INS_A_MINUTE)),
        }
    }

    pub async fn request(&self, token_digest: String) -> Result<()> {
        let Some(requests) = &self.requests else { return Ok(()) };
        requests.check(token_digest).await
    }

    pub async fn sign_in(&self, account: String) -> Result<()> {
        self.sign_ins.check(account).await
    }

    /// For whatever someone who is not signed in can make the server work at.
    pub async fn stranger(&self, address: Option<IpAddr>) -> Result<()> {
        let Some(address) = address else { return Ok(()) };
        self.addresses.check(address.to_string()).await
    }

    /// Counted by each server alone, since it is asked inside transactions.
    pub fn letter(&self, to: &str) -> Result<()> {
        self.letters.check_own(&to.to_lowercase())
    }

    pub fn forget_idle(&self) {
        self.requests
            .iter()
            .chain([&self.sign_ins, &self.addresses, &self.letters])
            .for_each(|throttle| throttle.own.retain_recent());
    }
}

impl Throttle {
    fn check_own(&self, key: &String) -> Result<()> {
        self.own.check_key(key).map_err(|refusal| Error::Throttled(refusal.wait_time_from(self.own.clock().now())))
    }

    async fn check(&self, key: String) -> Result<()> {
        self.check_own(&key)?;
        let Some(redis) = &self.shared else { return Ok(()) };
        let (step, burst) = (self.quota.replenish_interval(), self.quota.burst_size().get());
        redis
            .spend(&format!("{}/{key}", self.name), step, burst)
            .await
            .map_or(Ok(()), |wait| Err(Error::Throttled(wait)))
    }
}
