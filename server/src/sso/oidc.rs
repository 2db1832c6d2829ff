//! OpenID Connect: discovery, and what a verified ID token says.

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreClientAuthMethod, CoreIdToken, CoreIdTokenVerifier, CoreJwsSigningAlgorithm, CoreProviderMetadata,
};
use openidconnect::{ClientId, ClientSecret, IssuerUrl, Nonce};
use serde_json::Value;

use super::providers::Provider;
use super::{Claims, Endpoints, get_json, text, texts};
use crate::App;
use crate::platform::outbound;

/// Read for each sign-in, so that a provider's new keys work at once.
pub struct Discovered(CoreProviderMetadata);

pub async fn discover(app: &App, issuer: &str) -> anyhow::Result<Discovered> {
    let client = |request| outbound::send(app.settings.outbound.clone(), request);
    Ok(Discovered(CoreProviderMetadata::discover_async(IssuerUrl::new(issuer.to_owned())?, &client).await?))
}

impl Discovered {
    pub(super) fn endpoints(&self) -> anyhow::Result<Endpoints> {
        let methods = self.0.token_endpoint_auth_methods_supported();
        Ok(Endpoints {
            authorize: self.0.authorization_endpoint().to_string(),
            token: self.0.token_endpoint().context("it has no token endpoint")?.to_string(),
            secret_goes_in_body: methods.is_some_and(|all| !all.contains(&CoreClientAuthMethod::ClientSecretBasic)),
        })
    }

    pub(super) async fn claims(
        &self,
        app: &App,
        of: &Provider,
        tokens: (&str, &str),
        nonce: &str,
    ) -> anyhow::Result<Claims> {
        let (id_token, access_token) = tokens;
        let (id, secret) = (ClientId::new(of.client_id.clone()), ClientSecret::new(of.secret(app)?));
        let algorithms =
            self.0.id_token_signing_alg_values_supported().iter().filter(|&one| *one != CoreJwsSigningAlgorithm::None);
        let verifier =
            CoreIdTokenVerifier::new_confidential_client(id, secret, self.0.issuer().clone(), self.0.jwks().clone())
                .set_allowed_algs(algorithms.cloned())
                // It came to us for our own code and nonce, whoever else may also accept it.
                .set_other_audience_verifier_fn(|_| true);
        let token: CoreIdToken = id_token.parse().context("it sent no ID token")?;
        token.claims(&verifier, &Nonce::new(nonce.to_owned())).context("its ID token is not valid")?;

        // The name of the groups claim is a setting, so the verified payload is read again as plain JSON.
        let mut said: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1).unwrap_or_default())?)?;
        let is_thin = said["email"].is_null() || said[&of.groups_claim].is_null();
        if let Some(endpoint) = self.0.userinfo_endpoint().filter(|_| is_thin) {
            let more = get_json(app, endpoint.as_str(), access_token).await?;
            ensure!(more["sub"] == said["sub"], "its userinfo is about someone else");
            if said["email"].is_null() {
                (said["email"], said["email_verified"]) = (more["email"].clone(), more["email_verified"].clone());
            }
            for name in ["preferred_username", &of.groups_claim].into_iter().filter(|&name| !more[name].is_null()) {
                said[name] = more[name].clone();
            }
        }
        let is_verified = said["email_verified"] == true || said["email_verified"] == "true";
        Ok(Claims {
            subject: text(&said["sub"]),
            login: text(&said["preferred_username"]),
            email: text(&said["email"]),
            verified_emails: if is_verified { texts(&said["email"]) } else { Vec::new() },
            groups: texts(&said[&of.groups_claim]),
        })
    }
}
