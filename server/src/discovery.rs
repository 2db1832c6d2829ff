//! What a client can learn before it has a token.

use actix_web::http::header::ContentDisposition;
use actix_web::web::{Data, Json, ServiceConfig};
use actix_web::{HttpResponse, get};
use serde_json::{Value, json};

use crate::accounts::login;
use crate::jsonapi::BASE_PATH;
use crate::{App, Error, Result};

pub(crate) fn routes(config: &mut ServiceConfig) {
    config.service((well_known, authority, login::exchange));
}

/// The services, at `base`. For plain http a person puts these in the CLI's configuration, since discovery needs TLS.
pub fn services(base: &str) -> Value {
    let api = format!("{base}{BASE_PATH}/");
    json!({
        "tfe.v2": api,
        "tfe.v2.1": api,
        "tfe.v2.2": api,
        "state.v2": api,
        "modules.v1": format!("{base}{}/", crate::registry::protocol::BASE_PATH),
        "login.v1": {
            "client": login::CLIENT,
            "grant_types": ["authz_code"],
            "authz": format!("{base}/app/settings/authorize"),
            "token": format!("{base}/oauth/token"),
            "ports": [login::PORTS.start(), login::PORTS.end()],
        },
    })
}

#[get("/.well-known/terraform.json")]
async fn well_known() -> Json<Value> {
    Json(services(""))
}

#[get("/tls/ca.pem")]
async fn authority(app: Data<App>) -> Result<HttpResponse> {
    let certificate = app.settings.own_authority.clone().ok_or(Error::NotFound)?;
    let name = ContentDisposition::attachment("terrace-ca.pem");
    Ok(HttpResponse::Ok().content_type("application/x-pem-file").insert_header(name).body(certificate))
}
