//! Passwords, hashed with Argon2id.

use anyhow::anyhow;
use argon2::password_hash::phc::PasswordHash;
use argon2::{Argon2, Params, PasswordHasher, PasswordVerifier};
use terrace_model::secret::Secret;
use tokio::sync::Semaphore;

use crate::{Error, Result};

const LENGTH: std::ops::RangeInclusive<usize> = 8..=1024;

/// One of OWASP's recommended costs. At this size the allocator also returns the memory after each hash.
const MEMORY_KIB: u32 = 46 * 1024;

/// Bounds the memory that a flood of sign-ins can take.
static HASHING: Semaphore = Semaphore::const_new(2);

async fn with_argon2<T: Send + 'static>(work: impl FnOnce(Argon2<'static>) -> T + Send + 'static) -> Result<T> {
    let params = Params::new(MEMORY_KIB, 1, 1, None).map_err(|cause| anyhow!("{cause}"))?;
    let turn = HASHING.acquire().await;
    Ok(tokio::task::spawn_blocking(move || (work(params.into()), turn)).await?.0)
}

pub async fn hash(password: Secret) -> Result<String> {
    if !LENGTH.contains(&password.expose().chars().count()) {
        let message = format!("The password must have {} to {} characters.", LENGTH.start(), LENGTH.end());
        return Err(Error::invalid("password", message));
    }
    let hash = with_argon2(move |argon2| argon2.hash_password(password.expose().as_bytes())).await?;
    Ok(hash.map_err(|cause| anyhow!("cannot hash a password: {cause}"))?.to_string())
}

/// Takes as long without a hash as with one, so the time does not tell whether an account exists.
pub async fn verify(password: Secret, hash: Option<String>) -> Result<bool> {
    with_argon2(move |argon2| match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => argon2.verify_password(password.expose().as_bytes(), &hash).is_ok(),
        None => {
            std::hint::black_box(argon2.hash_password(password.expose().as_bytes()).ok());
            false
        }
    })
    .await
}
