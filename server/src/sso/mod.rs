//! Signing in through OpenID Connect, GitHub or GitLab.

pub(crate) mod api;
mod arrival;
pub mod flow;
mod forges;
mod groups;
pub mod identities;
mod oidc;
pub mod providers;

use anyhow::{Context, bail};
use oauth2::http::Request;
use oauth2::http::header::{ACCEPT, AUTHORIZATION};
use serde_json::Value;

use crate::App;
use crate::platform::outbound;

/// What a provider says of someone.
struct Claims {
    subject: String,
    login: String,
    /// Their main address, verified or not.
    email: String,
    verified_emails: Vec<String>,
    groups: Vec<String>,
}

struct Endpoints {
    authorize: String,
    token: String,
    secret_goes_in_body: bool,
}

async fn get_json(app: &App, url: &str, token: &str) -> anyhow::Result<Value> {
    let request = Request::get(url).header(AUTHORIZATION, format!("Bearer {token}")).header(ACCEPT, "application/json");
    let answer = outbound::send(app.settings.outbound.clone(), request.body(Vec::new())?).await?;
    if !answer.status().is_success() {
        bail!("{url} answered {}", answer.status());
    }
    serde_json::from_slice(answer.body()).with_context(|| format!("{url} did not answer with JSON"))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('\0', "")
}

/// Some providers send a lone group as text.
fn texts(value: &Value) -> Vec<String> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .map(text)
        .filter(|one| !one.is_empty())
        .collect()
}
