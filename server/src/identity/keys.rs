//! The keys that sign identity tokens. One is published before it signs, and until its last token has expired.

use std::time::Duration;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
pub use entity::Model as Key;
use jsonwebtoken::EncodingKey;
use rsa::RsaPrivateKey;
use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::traits::PublicKeyParts;
use sea_orm::{ColumnTrait, EntityTrait, QueryFilter, QueryOrder};
use serde_json::json;
use terrace_model::id::IdentityKeyId;
use tokio::sync::Mutex;

use self::entity::{Column, Entity};
use crate::access::Permit;
use crate::access::actions::{AdministerSite, RotateIdentityKey, TrimIdentityKeys};
use crate::platform::db::now;
use crate::{App, Result, audit};

/// Clouds keep an issuer's keys for hours.
const NOTICE: Duration = Duration::from_secs(24 * 3600);

/// Making a key takes a moment of a core, and anyone may ask for the first.
static MAKING: Mutex<()> = Mutex::const_new(());

pub(crate) mod entity {
    use sea_orm::entity::prelude::*;
    use terrace_model::id::IdentityKeyId;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "identity_keys")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: IdentityKeyId,
        pub sealed_key: Vec<u8>,
        /// In base64url, as is the exponent.
        pub modulus: String,
        pub exponent: String,
        pub signs_from: DateTimeUtc,
    }

    crate::plain_entity!();
}

/// Oldest first.
pub async fn list(app: &App, _: &Permit<AdministerSite>) -> Result<Vec<Key>> {
    all(app).await
}

async fn all(app: &App) -> Result<Vec<Key>> {
    Ok(Entity::find().order_by_asc(Column::SignsFrom).all(app.db.reader()).await?)
}

/// The first is made when it is first needed.
pub(super) async fn published(app: &App) -> Result<Vec<Key>> {
    let _alone = MAKING.lock().await;
    if all(app).await?.is_empty() {
        add(app, now()).await?;
    }
    all(app).await
}

pub fn signing(keys: &[Key]) -> Option<&Key> {
    keys.iter().rfind(|key| key.signs_from <= now()).or(keys.first())
}

pub(super) async fn signer(app: &App) -> Result<(IdentityKeyId, EncodingKey)> {
    let keys = published(app).await?;
    let key = signing(&keys).context("there is no identity key")?;
    Ok((key.id, EncodingKey::from_rsa_der(&app.keys.open(&key.sealed_key)?)))
}

/// Announces the next key in good time, and withdraws those that no living token needs.
pub(crate) async fn tend(app: &App) -> Result<()> {
    let (keys, life, limits) = (all(app).await?, app.settings.identity_key_life, &app.settings.limits);
    let notice = NOTICE.min(life / 2);
    if keys.last().is_some_and(|newest| newest.signs_from + life - notice <= now()) {
        add(app, now() + notice).await?;
    }
    let long_signing = keys.iter().rfind(|key| key.signs_from + limits.plan_time.max(limits.apply_time) < now());
    match long_signing.filter(|key| key.signs_from > keys[0].signs_from) {
        Some(key) => {
            let tx = app.db.begin().await?;
            Entity::delete_many().filter(Column::SignsFrom.lt(key.signs_from)).exec(tx.db()).await?;
            tx.commit().await
        }
        None => Ok(()),
    }
}

/// A new key signs at once. One that was announced is withdrawn, since it has signed nothing.
pub async fn rotate(app: &App, permit: Permit<RotateIdentityKey>) -> Result<()> {
    let key = generate(app, now()).await?;
    let tx = app.db.begin().await?;
    Entity::delete_many().filter(Column::SignsFrom.gt(now())).exec(tx.db()).await?;
    tx.insert(&key).await?;
    audit::record(&tx, &permit, json!({"key": key.id})).await?;
    tx.commit().await
}

/// Withdraws the keys that signed before the present one. Their tokens stop working once a cloud looks again.
pub async fn trim(app: &App, permit: Permit<TrimIdentityKeys>) -> Result<()> {
    let Some(present) = signing(&all(app).await?).cloned() else { return Ok(()) };
    let tx = app.db.begin().await?;
    Entity::delete_many().filter(Column::SignsFrom.lt(present.signs_from)).exec(tx.db()).await?;
    audit::record(&tx, &permit, json!({"kept": present.id})).await?;
    tx.commit().await
}

async fn add(app: &App, signs_from: DateTime<Utc>) -> Result<()> {
    let (key, tx) = (generate(app, signs_from).await?, app.db.begin().await?);
    tx.insert(&key).await?;
    audit::record_for_site(&tx, "identity_key.create", json!({"key": key.id, "signs_from": signs_from})).await?;
    tx.commit().await
}

async fn generate(app: &App, signs_from: DateTime<Utc>) -> Result<Key> {
    let key = tokio::task::spawn_blocking(|| RsaPrivateKey::new(&mut rsa::rand_core::OsRng, 2048)).await?;
    let key = key.context("cannot make an identity key")?;
    let [modulus, exponent] = [key.n(), key.e()].map(|number| BASE64_URL_SAFE_NO_PAD.encode(number.to_bytes_be()));
    let sealed_key = app.keys.seal(key.to_pkcs1_der().context("cannot encode an identity key")?.as_bytes())?;
    Ok(Key { id: IdentityKeyId::generate(), sealed_key, modulus, exponent, signs_from })
}
