//! Rate limits.

use std::net::IpAddr;
use std::num::NonZeroU32;

use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::{Error, Result};

const SIGN_INS_A_MINUTE: NonZeroU32 = NonZeroU32::new(10).expect("ten is not zero");

const SIGN_INS_A_MINUTE_FROM_ONE_ADDRESS: NonZeroU32 = NonZeroU32::new(100).expect("it is not zero");
const LETTERS_AN_HOUR: NonZeroU32 = NonZeroU32::new(5).expect("five is not zero");

pub struct Throttles {
    addresses: DefaultKeyedRateLimiter<String>,
    letters: DefaultKeyedRateLimiter<String>,
    requests: Option<DefaultKeyedRateLimiter<String>>,
    sign_ins: DefaultKeyedRateLimiter<String>,
}

impl Throttles {
    pub fn new(requests_a_second: Option<NonZeroU32>) -> Self {
        Self {
            requests: requests_a_second.map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            addresses: RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE_FROM_ONE_ADDRESS)),
            letters: RateLimiter::keyed(Quota::per_hour(LETTERS_AN_HOUR)),
            sign_ins: RateLimiter::keyed(Quota::per_minute(SIGN_INS_A_MINUTE)),
        }
    }

    pub fn request(&self, token_digest: String) -> Result<()> {
        self.requests.as_ref().map_or(Ok(()), |limiter| check(limiter, token_digest))
    }

    pub fn sign_in(&self, account: String) -> Result<()> {
        check(&self.sign_ins, account)
    }

    /// For whatever someone who is not signed in can make the server work at.
    pub fn stranger(&self, address: Option<IpAddr>) -> Result<()> {
        address.map_or(Ok(()), |address| check(&self.addresses, address.to_string()))
    }

    pub fn letter(&self, to: &str) -> Result<()> {
        check(&self.letters, to.to_lowercase())
    }

    pub fn forget_idle(&self) {
        self.requests
            .iter()
            .chain([&self.sign_ins, &self.addresses, &self.letters])
            .for_each(|limiter| limiter.retain_recent());
    }
}

fn check(limiter: &DefaultKeyedRateLimiter<String>, key: String) -> Result<()> {
    limiter.check_key(&key).map_err(|refusal| Error::Throttled(refusal.wait_time_from(limiter.clock().now())))
}
