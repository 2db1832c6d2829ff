//! `terraform login`: OAuth's authorization code flow, with PKCE.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::time::Duration;

use actix_web::http::header::{CacheControl, CacheDirective};
use actix_web::web::Data;
use actix_web::{HttpRequest, HttpResponse, post};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use sea_orm::EntityTrait;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};
use terrace_model::secret::Secret;
use url::Url;

use super::token::{self, Token, TokenKind};
use crate::access::Permit;
use crate::access::actions::CreateToken;
use crate::jsonapi::Body;
use crate::platform::db::now;
use crate::{App, Error, Result, audit};

pub const CLIENT: &str = "terraform-cli";
pub const PORTS: RangeInclusive<u16> = 10000..=10010;
const CODE_LIFETIME: Duration = Duration::from_secs(300);

/// The query with which a CLI sends the browser to the consent page.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Request {
    client_id: String,
    response_type: String,
    redirect_uri: String,
    state: String,
    code_challenge: String,
    code_challenge_method: String,
}

impl Request {
    /// Where the code would go. That is only ever a CLI on the person's own machine.
    pub fn destination(&self) -> Result<Url> {
        let is_cli = |url: &Url| {
            let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
            url.scheme() == "http" && is_local && url.port().is_some_and(|port| PORTS.contains(&port))
        };
        let wrong = [
            ("client_id", self.client_id != CLIENT),
            ("response_type", self.response_type != "code"),
            ("code_challenge_method", self.code_challenge_method != "S256"),
            ("code_challenge", self.code_challenge.len() != 43),
        ];
        let refuse = |field| Error::Malformed(format!("This is not a login from a CLI: its `{field}` is wrong."));
        match wrong.into_iter().find(|&(_, is_wrong)| is_wrong) {
            Some((field, _)) => Err(refuse(field)),
            None => Url::parse(&self.redirect_uri).ok().filter(is_cli).ok_or_else(|| refuse("redirect_uri")),
        }
    }
}

/// A code is stored with its challenge and its destination, so it is found only with both.
fn bound(code: &str, challenge: &str, redirect_uri: &str) -> Secret {
    json!([code, challenge, redirect_uri]).to_string().into()
}

/// Returns the address that hands the code to the CLI.
pub async fn consent(app: &App, permit: Permit<CreateToken>, request: &Request) -> Result<Url> {
    let mut destination = request.destination()?;
    let (token, code) = Token::generate(TokenKind::LoginCode, Some(permit.target()));
    let digest = bound(code.expose(), &request.code_challenge, &request.redirect_uri).digest();
    let tx = app.db.begin().await?;
    token::delete_expired(&tx, TokenKind::LoginCode, permit.target()).await?;
    tx.insert(&Token { digest, expires_at: Some(now() + CODE_LIFETIME), ..token }).await?;
    tx.commit().await?;
    destination.query_pairs_mut().append_pair("code", code.expose()).append_pair("state", &request.state);
    Ok(destination)
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exchange {
    grant_type: String,
    code: Secret,
    code_verifier: Secret,
    redirect_uri: String,
}

#[post("/oauth/token")]
pub(crate) async fn exchange(app: Data<App>, request: HttpRequest, body: Body) -> Result<HttpResponse> {
    let form: Exchange =
        serde_urlencoded::from_bytes(&body.bytes(app.settings.limits.request()).await?).unwrap_or_default();
    let refuse = |error, words| HttpResponse::BadRequest().json(json!({"error": error, "error_description": words}));
    if form.grant_type != "authorization_code" {
        return Ok(refuse("unsupported_grant_type", "`grant_type` must be authorization_code."));
    }
    match redeem(&app, &form, app.address_of(&request)).await {
        Ok(token) => Ok(HttpResponse::Ok()
            .insert_header(CacheControl(vec![CacheDirective::NoStore]))
            .json(json!({"access_token": token.expose(), "token_type": "bearer"}))),
        Err(Error::NotFound) => Ok(refuse("invalid_grant", "The code is wrong, used or expired. Log in again.")),
        Err(error) => Err(error),
    }
}

async fn redeem(app: &App, form: &Exchange, from: Option<IpAddr>) -> Result<Secret> {
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(form.code_verifier.expose()));
    let code = bound(form.code.expose(), &challenge, &form.redirect_uri);
    let (_, user) = token::with_holder(app, TokenKind::LoginCode, &code).await?.ok_or(Error::NotFound)?;
    let (id, actor) = (user.id, crate::access::Actor::at(user, from));
    let permit = actor.permit::<CreateToken>(app, id).await?;
    let (token, secret) = Token::for_api(id, Some("Command line login"), Some(token::usual_expiry()))?;
    let tx = app.db.begin().await?;
    // Of two who bring the same code, only one gets its row.
    let spent = tx.lock(token::valid(TokenKind::LoginCode, &code)).await?;
    token::Entity::delete_by_id(spent.id).exec(tx.db()).await?;
    tx.insert(&token).await?;
    audit::record(&tx, &permit, json!({"token": token.id, "description": token.description})).await?;
    tx.commit().await?;
    Ok(secret)
}
