//! The module registry protocol, which the engines speak.

use std::time::Duration;

use actix_web::web::{self, Data, Json, Path};
use actix_web::{HttpRequest, HttpResponse, Scope, get};
use serde_json::{Value, json};

use super::Address;
use super::versions::{self, Version};
use super::versions_api::Numbered;
use crate::access::Bearer;
use crate::access::actions::InstallModule;
use crate::{App, Error, Result};

pub const BASE_PATH: &str = "/api/registry/v1/modules";
const LINK_LIFE: Duration = Duration::from_secs(300);

pub fn scope() -> Scope {
    web::scope(BASE_PATH).service((list, download))
}

#[get("/{organization}/{module}/{system}/versions")]
async fn list(app: Data<App>, Bearer(actor): Bearer, address: Path<Address>) -> Result<Json<Value>> {
    let all = versions::list(&app, &address.permit::<InstallModule>(&app, &actor).await?).await?;
    let describe = |version: &Version| json!({"version": version.number, "deprecation": version.deprecation});
    Ok(Json(json!({"modules": [{"versions": Vec::from_iter(all.iter().filter(|one| one.is_usable()).map(describe))}]})))
}

/// The engines send no token for the archive itself.
#[get("/{organization}/{module}/{system}/{version}/download")]
async fn download(
    app: Data<App>,
    Bearer(actor): Bearer,
    address: Path<Address>,
    numbered: Path<Numbered>,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let version =
        versions::read(&app, &address.permit::<InstallModule>(&app, &actor).await?, &numbered.version).await?;
    let id = version.is_usable().then_some(version.id).ok_or(Error::NotFound)?;
    let link = actor.links(&app, &request).signed("module", id, LINK_LIFE);
    Ok(HttpResponse::NoContent().insert_header(("X-Terraform-Get", link + "?archive=tar.gz")).finish())
}
