use actix_web::get;
use actix_web::web::{Data, Json, ServiceConfig};
use serde_json::{Value, json};

use super::keys;
use crate::access::Bearer;
use crate::jsonapi::*;
use crate::{App, Error, Result};

pub fn routes(api: &mut Routes) {
    api.post(
        "/admin/oidc-settings/actions/rotate-key",
        rotate,
        "Signs the runs' identity tokens with a new key from now on",
    );
    api.post("/admin/oidc-settings/actions/trim-key", trim, "Withdraws the keys that signed before the present one");
}

pub fn discovery(config: &mut ServiceConfig) {
    config.service((configuration, key_set));
}

async fn rotate(app: Data<App>, Bearer(actor): Bearer) -> Result<NoContent> {
    keys::rotate(&app, actor.permit_site(&app).await?).await.map(|()| Empty)
}

async fn trim(app: Data<App>, Bearer(actor): Bearer) -> Result<NoContent> {
    keys::trim(&app, actor.permit_site(&app).await?).await.map(|()| Empty)
}

#[get("/.well-known/openid-configuration")]
async fn configuration(app: Data<App>) -> Result<Json<Value>> {
    let issuer = super::issuer(&app).ok_or(Error::NotFound)?;
    let own = [
        "organization_id",
        "organization_name",
        "project_id",
        "project_name",
        "workspace_id",
        "workspace_name",
        "full_workspace",
        "run_id",
        "run_phase",
    ];
    let claims = ["iss", "aud", "sub", "jti", "iat", "nbf", "exp"].map(str::to_owned);
    Ok(Json(json!({
        "issuer": issuer,
        "jwks_uri": format!("{issuer}/.well-known/jwks"),
        "response_types_supported": ["id_token"],
        "subject_types_supported": ["public"],
        "id_token_signing_alg_values_supported": ["RS256"],
        "scopes_supported": ["openid"],
        "claims_supported": Vec::from_iter(claims.into_iter().chain(own.map(|name| format!("terraform_{name}")))),
    })))
}

#[get("/.well-known/jwks")]
async fn key_set(app: Data<App>) -> Result<Json<Value>> {
    super::issuer(&app).ok_or(Error::NotFound)?;
    let public = |key: keys::Key| json!({"kty": "RSA", "use": "sig", "alg": "RS256", "kid": key.id, "n": key.modulus, "e": key.exponent});
    Ok(Json(json!({"keys": Vec::from_iter(keys::published(&app).await?.into_iter().map(public))})))
}
