//! Authorizing a connection at its service. The `state` is sealed, and good only for the person who set out.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use oauth2::basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse};
use oauth2::*;
use sea_orm::EntityTrait;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use terrace_model::forge::text;
use terrace_model::id::{ConnectionId, UserId};
use terrace_model::outbound::OutboundRule;
use terrace_model::secret::Secret;

use super::grant::Grant;
use super::{Connection, Entity, Method, health};
use crate::access::actions::UpdateConnection;
use crate::access::{Actor, Permit};
use crate::platform::db::now;
use crate::platform::keys::Keys;
use crate::platform::outbound;
use crate::sso::flow::{self, Answer};
use crate::vcs::trouble::{Kind, Outcome, Trouble};
use crate::{App, Error, Result, audit};

/// The same for every connection, because a service asks for it before it gives a client id.
pub const CALLBACK_PATH: &str = "/app/settings/vcs-callback";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Trip {
    connection: ConnectionId,
    user: Option<UserId>,
    verifier: String,
    expires_at: DateTime<Utc>,
}

/// Someone who is back from the service, and may change the connection.
pub struct Arrival {
    pub permit: Permit<UpdateConnection>,
    verifier: String,
}

type OAuth = BasicClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

/// Where to send the browser.
pub async fn begin(app: &App, permit: Permit<UpdateConnection>, base_url: &str) -> Result<String> {
    let connection = super::find(app.db.reader(), permit.target()).await?;
    if connection.method != Method::Oauth {
        return Err(Error::conflict("This connection is not an OAuth application."));
    }
    let ((challenge, verifier), expires_at) = (PkceCodeChallenge::new_random_sha256(), now() + flow::LIFETIME);
    let trip = Trip {
        connection: connection.id,
        user: permit.actor().user_id(),
        verifier: verifier.into_secret(),
        expires_at,
    };
    let (state, client) = (
        BASE64_URL_SAFE_NO_PAD.encode(app.keys.seal_json(&trip)?),
        client(&app.keys, &connection, &callback(base_url))?,
    );
    let scopes = connection.service.forge().dialect().scopes.split_whitespace().map(|one| Scope::new(one.to_owned()));
    Ok(client.authorize_url(|| CsrfToken::new(state)).add_scopes(scopes).set_pkce_challenge(challenge).url().0.into())
}

pub async fn arrive(app: &App, actor: &Actor, answer: &Answer) -> Result<Arrival> {
    let trip = BASE64_URL_SAFE_NO_PAD
        .decode(answer.state.expose())
        .ok()
        .and_then(|sealed| app.keys.open_json::<Trip>(&sealed).ok());
    let trip = trip.filter(|trip| trip.user == actor.user_id() && trip.expires_at > now());
    let trip =
        trip.ok_or_else(|| Error::conflict("You did not start this authorization, or it has expired. Start again."))?;
    Ok(Arrival { permit: actor.permit(app, trip.connection).await?, verifier: trip.verifier })
}

pub async fn finish(app: &App, Arrival { permit, verifier }: Arrival, answer: &Answer, base_url: &str) -> Result<()> {
    let (connection, redirect) = (super::find(app.db.reader(), permit.target()).await?, callback(base_url));
    if !answer.error.is_empty() {
        return Err(Error::conflict(format!(
            "{} did not authorize Terrace ({:.100}).",
            connection.service.title(),
            answer.error
        )));
    }
    let (client, code) =
        (client(&app.keys, &connection, &redirect)?, AuthorizationCode::new(answer.code.expose().to_owned()));
    let exchange = client.exchange_code(code).set_pkce_verifier(PkceCodeVerifier::new(verifier));
    let tokens = exchange.request_async(&Sender(app.settings.outbound.clone())).await;
    let grant = granted(&connection, tokens, Secret::default(), redirect)?;
    let tx = app.db.begin().await?;
    let row = tx.lock(Entity::find_by_id(connection.id)).await?;
    tx.save(&Connection {
        sealed_grant: Some(app.keys.seal_json(&grant)?),
        granted_at: Some(now()),
        problem: None,
        ..row
    })
    .await?;
    audit::record_event(
        &tx,
        permit.actor(),
        permit.organization_id(),
        "vcs_connection.authorize",
        connection.id,
        json!({}),
    )
    .await?;
    tx.commit().await?;
    health::identify(app, crate::vcs::client::Client::of(app, connection.id).await?).await
}

pub(super) async fn refresh(rule: &OutboundRule, keys: &Keys, connection: &Connection, old: Grant) -> Outcome<Grant> {
    let (client, token) =
        (client(keys, connection, &old.redirect)?, RefreshToken::new(old.refresh.expose().to_owned()));
    let exchange = client.exchange_refresh_token(&token).add_extra_param("redirect_uri", old.redirect.clone());
    granted(connection, exchange.request_async(&Sender(rule.clone())).await, old.refresh, old.redirect)
}

pub fn callback(base_url: &str) -> String {
    format!("{base_url}{CALLBACK_PATH}")
}

fn client(keys: &Keys, connection: &Connection, redirect: &str) -> anyhow::Result<OAuth> {
    let (dialect, url) = (connection.service.forge().dialect(), &connection.http_url);
    Ok(BasicClient::new(ClientId::new(connection.key.clone()))
        .set_client_secret(keys.open_json(connection.sealed_secret.as_deref().unwrap_or_default())?)
        .set_auth_type(if dialect.has_basic_client { AuthType::BasicAuth } else { AuthType::RequestBody })
        .set_redirect_uri(RedirectUrl::new(redirect.to_owned())?)
        .set_auth_uri(AuthUrl::new(format!("{url}{}", dialect.authorize_path))?)
        .set_token_uri(TokenUrl::new(format!("{url}{}", dialect.token_path))?))
}

/// An answer with no refresh token leaves the old one in use.
fn granted(
    by: &Connection,
    answer: Result<BasicTokenResponse, BasicRequestTokenError<Trouble>>,
    refresh: Secret,
    redirect: String,
) -> Outcome<Grant> {
    let service = by.service.title();
    let refused = |why: &str| {
        Trouble::new(
            Kind::Revoked,
            format!("{service} refused the authorization ({why:.200}). Authorize the connection again."),
        )
    };
    let tokens = answer.map_err(|error| match error {
        RequestTokenError::Request(trouble) => trouble,
        RequestTokenError::ServerResponse(refusal) => refused(&refusal.to_string()),
        // GitHub refuses with a 200.
        RequestTokenError::Parse(_, body)
            if let Ok(Value::Object(said)) = serde_json::from_slice(&body)
                && let Some(why) = said.get("error") =>
        {
            refused(&text(why))
        }
        _ => Trouble::new(Kind::Passing, format!("{service} gave no token.")),
    })?;
    let mut grant = Grant::lasting(tokens.access_token().secret().as_str().into()).expiring_in(tokens.expires_in());
    (grant.refresh, grant.redirect) =
        (tokens.refresh_token().map_or(refresh, |new| new.secret().as_str().into()), redirect);
    Ok(grant)
}

/// Tells an outage from a refusal, before the library reads the answer.
struct Sender(OutboundRule);

impl<'a> AsyncHttpClient<'a> for Sender {
    type Error = Trouble;
    type Future = futures_util::future::BoxFuture<'a, Outcome<HttpResponse>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let answer = outbound::send(self.0.clone(), request).await;
            let answer =
                answer.map_err(|cause| Trouble::new(Kind::Passing, format!("No token could be fetched: {cause}.")))?;
            let trouble = Trouble::of_answer("The service", "a request for a token", &answer);
            if answer.status().is_success() || trouble.is_lasting() { Ok(answer) } else { Err(trouble) }
        })
    }
}
