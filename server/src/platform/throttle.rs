//! Rate limits.

use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::{Error, Result};

const SIGN_INS_A_MINUTE: NonZeroU32 = NonZeroU32::new(10).expect("ten is not zero");

pub struct Throttles {
    requests: Option<DefaultKeyedRateLimiter<String>>,
    sign_ins: DefaultKeyedRateLimiter<String>,
}

impl Throttles {
    pub fn new(requests_a_second: Option<NonZeroU32>) -> Self {
        Self {
            requests: requests_a_second.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            sign_ins: RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE)),
        }
    }

    pub fn request(&self, token_digest: String) -> Result<()> {
        self.requests.as_ref().map_or(Ok(()), |limiter| check(limiter, token_digest))
    }

    pub fn sign_in(&self, account: String) -> Result<()> {
        check(&self.sign_ins, account)
    }

    pub fn forget_idle(&self) {
        self.requests.iter().chain([&self.sign_ins]).for_each(|limiter| limiter.retain_recent());
    }
}

fn check(limiter: &DefaultKeyedRateLimiter<String>, key: String) -> Result<()> {
    limiter.check_key(&key).map_err(|refusal| Error::Throttled(refusal.wait_time_from(limiter.clock().now())))
}
