//! A GitHub App signs its own requests, and trades them for the tokens of one installation.

use chrono::{DateTime, Utc};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::{Value, json};
use terrace_model::forge::{encoded, text};
use terrace_model::git;
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;

use super::Connection;
use super::grant::Grant;
use crate::platform::db::now;
use crate::platform::keys::Keys;
use crate::vcs::client::{call, unexpected};
use crate::vcs::trouble::{Kind, Outcome, Trouble};
use crate::{App, Error, Result};

pub fn private_key(pasted: &str) -> Result<String> {
    let key = git::private_key(pasted).ok().filter(|key| sign("", key).is_ok());
    let message = "The private key must be the whole of the app's .pem file, from `-----BEGIN` to its end.";
    Ok(key.ok_or_else(|| Error::invalid("private-key", message))?.expose().to_owned())
}

/// Finds the app's installation, and points the app's one webhook here.
pub async fn install(app: &App, connection: &mut Connection) -> Outcome<()> {
    let (rule, proof) = (&app.settings.outbound, proof(&app.keys, connection)?);
    let all = call(rule, connection, &proof, "GET", "/app/installations?per_page=100", &Value::Null).await?.body;
    let all = all.as_array().into_iter().flatten().map(|one| (text(&one["id"]), text(&one["account"]["login"])));
    let is_meant = |(id, account): &(String, String)| {
        *id == connection.installation
            || connection.account.is_empty()
            || account.eq_ignore_ascii_case(&connection.account)
    };
    (connection.installation, connection.account) = match all.filter(is_meant).collect::<Vec<_>>().as_slice() {
        [only] => only.clone(),
        [] => {
            return Err(Trouble::new(
                Kind::Refused,
                "The app is not installed on the account. Install it, and try again.",
            ));
        }
        several => {
            let names = several.iter().map(|(_, account)| account.as_str()).collect::<Vec<_>>().join(", ");
            return Err(Trouble::new(
                Kind::Refused,
                format!("The app is installed on {names}. Give one as the account."),
            ));
        }
    };
    let hook = json!({"url": connection.hook_url(app), "secret": connection.hook_secret(app)?.expose(), "content_type": "json"});
    match call(rule, connection, &proof, "PATCH", "/app/hook/config", &hook).await {
        // The app's webhook is turned off, which leaves polling.
        Err(refusal) if refusal.kind == Kind::Missing => Ok(()),
        other => other.map(drop),
    }
}

pub async fn mint(rule: &OutboundRule, keys: &Keys, connection: &Connection) -> Outcome<Grant> {
    let path = format!("/app/installations/{}/access_tokens", encoded(&connection.installation));
    let answer = call(rule, connection, &proof(keys, connection)?, "POST", &path, &json!({})).await;
    let answer = answer.map_err(|refusal| match refusal.kind {
        Kind::Missing | Kind::Forbidden => Trouble::new(Kind::Revoked, "The GitHub App was uninstalled or suspended."),
        _ => refusal,
    })?;
    let token = answer.body["token"].as_str().ok_or_else(|| unexpected(connection, &path))?;
    let expiry = text(&answer.body["expires_at"]).parse::<DateTime<Utc>>().ok();
    Ok(Grant::lasting(token.into()).expiring_in(expiry.and_then(|at| (at - now()).to_std().ok())))
}

fn proof(keys: &Keys, connection: &Connection) -> anyhow::Result<Secret> {
    sign(&connection.key, &keys.open_json(connection.sealed_secret.as_deref().unwrap_or_default())?)
}

/// It begins a minute ago, in case the clocks differ.
fn sign(app_id: &str, key: &Secret) -> anyhow::Result<Secret> {
    let claims = json!({"iss": app_id, "iat": now().timestamp() - 60, "exp": now().timestamp() + 480});
    Ok(jsonwebtoken::encode(
        &Header::new(Algorithm::RS256),
        &claims,
        &EncodingKey::from_rsa_pem(key.expose().as_bytes())?,
    )?
    .into())
}
