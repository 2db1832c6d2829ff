//! What operators watch: Prometheus metrics, and an id on each request and its log lines.

mod gauges;
mod metrics;
mod requests;

use actix_web::web::{self, Data, ServiceConfig};
use actix_web::{FromRequest, HttpRequest, HttpResponse, get};
pub(crate) use metrics::Metrics;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
pub use requests::observe;

use crate::access::actions::AdministerSite;
use crate::access::{Bearer, bearer_token};
use crate::{App, Result};

pub(crate) fn routes(config: &mut ServiceConfig) {
    config.service(guarded);
}

/// For a port that only the monitoring can reach.
pub fn open_routes(config: &mut ServiceConfig) {
    config.route("/metrics", web::get().to(scrape));
}

#[get("/metrics")]
async fn guarded(app: Data<App>, request: HttpRequest) -> actix_web::Result<HttpResponse> {
    if app.settings.metrics_token != Some(bearer_token(&request)?) {
        Bearer::extract(&request).await?.0.permit_site::<AdministerSite>(&app).await?;
    }
    Ok(scrape(app).await?)
}

async fn scrape(app: Data<App>) -> Result<HttpResponse> {
    let (mut text, gauges) = (String::new(), gauges::read(&app).await);
    let encoded = [app.metrics.registry(), gauges].iter().try_for_each(|registry| encode_registry(&mut text, registry));
    encoded.and_then(|()| encode_eof(&mut text)).map_err(anyhow::Error::from)?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}
