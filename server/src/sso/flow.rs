//! The round trip to a provider. What must come back with it stays in the browser, sealed.

use std::net::IpAddr;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use oauth2::basic::{
    BasicErrorResponse, BasicRevocationErrorResponse, BasicTokenIntrospectionResponse, BasicTokenType,
};
use oauth2::*;
use serde::{Deserialize, Serialize};
use terrace_model::id::{ProviderId, UserId};
use terrace_model::secret::Secret;

use super::providers::{self, Kind, Provider};
use super::{Claims, Endpoints, arrival, forges, oidc};
use crate::access::Permit;
use crate::access::actions::UpdateAccount;
use crate::platform::db::now;
use crate::platform::outbound;
use crate::{App, Error, Result};

pub const LIFETIME: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Trip {
    provider: ProviderId,
    state: String,
    nonce: String,
    verifier: String,
    redirect: String,
    expires_at: DateTime<Utc>,
    /// The page to go on to.
    pub next: String,
    /// The account that asked to be linked.
    pub linking: Option<UserId>,
}

pub struct Departure<'a> {
    pub base_url: String,
    pub next: String,
    pub linking: Option<&'a Permit<UpdateAccount>>,
    pub from: Option<IpAddr>,
}

/// The query with which a provider sends the browser back.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub(crate) code: Secret,
    pub(crate) state: Secret,
    pub(crate) error: String,
}

#[derive(Debug, Serialize, Deserialize)]
struct IdToken {
    id_token: Option<String>,
}

impl ExtraTokenFields for IdToken {}

type Tokens = StandardTokenResponse<IdToken, BasicTokenType>;
type OAuth<Set = EndpointNotSet> = Client<
    BasicErrorResponse,
    Tokens,
    BasicTokenIntrospectionResponse,
    StandardRevocableToken,
    BasicRevocationErrorResponse,
    Set,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    Set,
>;

/// Returns the provider's address, and the cookie that [`finish`] needs.
pub async fn begin(app: &App, provider: &str, departure: Departure<'_>) -> Result<(String, Secret)> {
    app.throttles.stranger(departure.from).await?;
    let provider = providers::named(app, provider).await?;
    let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
    let trip = Trip {
        provider: provider.id,
        state: CsrfToken::new_random().into_secret(),
        nonce: CsrfToken::new_random().into_secret(),
        verifier: verifier.into_secret(),
        redirect: departure.base_url + &provider.callback_path(),
        expires_at: now() + LIFETIME,
        // A cookie holds 4 KB.
        next: Some(departure.next).filter(|next| next.len() < 2000).unwrap_or_default(),
        linking: departure.linking.map(Permit::target),
    };
    let (client, _) = connect(app, &provider, &trip).await.map_err(|cause| failed(&provider, &cause))?;
    let scopes = provider.scopes.split([' ', ',']).filter(|one| !one.is_empty()).map(|one| Scope::new(one.to_owned()));
    let request =
        client.authorize_url(|| CsrfToken::new(trip.state.clone())).add_scopes(scopes).set_pkce_challenge(challenge);
    let (address, _) = request.add_extra_param("nonce", &trip.nonce).url();
    Ok((address.into(), BASE64_URL_SAFE_NO_PAD.encode(app.keys.seal_json(&trip)?).into()))
}

/// Who is coming back.
pub struct Traveller {
    pub cookie: Secret,
    pub signed_in: Option<UserId>,
    pub from: Option<IpAddr>,
}

/// Returns a sign-in cookie, and the page to go on to.
pub async fn finish(app: &App, provider: &str, answer: &Answer, who: Traveller) -> Result<(Secret, String)> {
    app.throttles.stranger(who.from).await?;
    let provider = providers::named(app, provider).await?;
    let trip = BASE64_URL_SAFE_NO_PAD
        .decode(who.cookie.expose())
        .ok()
        .and_then(|sealed| app.keys.open_json::<Trip>(&sealed).ok());
    let is_ours = |trip: &Trip| trip.provider == provider.id && answer.state == trip.state.as_str().into();
    let is_current = |trip: &Trip| trip.expires_at > now() && trip.linking.is_none_or(|id| Some(id) == who.signed_in);
    let trip = trip.filter(is_ours).filter(is_current).ok_or_else(|| {
        Error::conflict("This sign-in was not started in this browser, or has been used or has expired. Start again.")
    })?;
    if !answer.error.is_empty() {
        return Err(Error::conflict(format!("{} did not let you in ({:.100}).", provider.label, answer.error)));
    }
    let claims = redeem(app, &provider, &trip, answer).await.map_err(|cause| failed(&provider, &cause))?;
    Ok((arrival::admit(app, &provider, &trip, claims, who.from).await?, trip.next))
}

async fn connect(
    app: &App,
    provider: &Provider,
    trip: &Trip,
) -> anyhow::Result<(OAuth<EndpointSet>, Option<oidc::Discovered>)> {
    let discovered = if provider.kind == Kind::Oidc { Some(oidc::discover(app, &provider.url).await?) } else { None };
    let Endpoints { authorize, token, secret_goes_in_body } =
        discovered.as_ref().map_or_else(|| Ok(forges::endpoints(provider)), oidc::Discovered::endpoints)?;
    let client = OAuth::new(ClientId::new(provider.client_id.clone()))
        .set_client_secret(ClientSecret::new(provider.secret(app)?))
        .set_auth_type(if secret_goes_in_body { AuthType::RequestBody } else { AuthType::BasicAuth })
        .set_redirect_uri(RedirectUrl::new(trip.redirect.clone())?)
        .set_auth_uri(AuthUrl::new(authorize)?)
        .set_token_uri(TokenUrl::new(token)?);
    Ok((client, discovered))
}

async fn redeem(app: &App, provider: &Provider, trip: &Trip, answer: &Answer) -> anyhow::Result<Claims> {
    let (client, discovered) = connect(app, provider, trip).await?;
    let exchange = client.exchange_code(AuthorizationCode::new(answer.code.expose().to_owned()));
    let send = |request| outbound::send(app.settings.outbound.clone(), request);
    let tokens = exchange.set_pkce_verifier(PkceCodeVerifier::new(trip.verifier.clone())).request_async(&send).await;
    let tokens = tokens.map_err(|error| match error {
        // GitHub refuses with a 200.
        RequestTokenError::Parse(_, body) => {
            let said = serde_json::from_slice::<serde_json::Value>(&body).unwrap_or_default();
            anyhow::anyhow!("it refused the code ({:.100})", said["error"].as_str().unwrap_or("with an unknown answer"))
        }
        RequestTokenError::ServerResponse(refusal) => anyhow::anyhow!("it refused the code ({refusal})"),
        other => other.into(),
    })?;
    let (access_token, id_token) = (tokens.access_token().secret(), tokens.extra_fields().id_token.as_deref());
    let claims = match discovered {
        Some(oidc) => oidc.claims(app, provider, (id_token.unwrap_or_default(), access_token), &trip.nonce).await?,
        None => forges::claims(app, provider, access_token).await?,
    };
    anyhow::ensure!((1..=255).contains(&claims.subject.len()), "it did not say who you are");
    Ok(claims)
}

fn failed(provider: &Provider, cause: &anyhow::Error) -> Error {
    tracing::warn!(provider = provider.name, "a sign-in failed: {cause:#}");
    Error::conflict(format!("Signing in with {} failed: {cause:#}.", provider.label))
}
