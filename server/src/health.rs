//! Probes for a load balancer or a service manager.

use actix_web::web::{Data, ServiceConfig};
use actix_web::{HttpResponse, get};

use crate::App;

pub fn routes(config: &mut ServiceConfig) {
    config.service(alive).service(ready);
}

#[get("/healthz")]
async fn alive() -> &'static str {
    "ok\n"
}

#[get("/readyz")]
async fn ready(app: Data<App>) -> HttpResponse {
    match tokio::join!(app.db.reader().ping(), app.blobs.ping()) {
        (Err(_), _) => HttpResponse::ServiceUnavailable().body("The database does not answer.\n"),
        (_, Err(_)) => HttpResponse::ServiceUnavailable().body("The blob store does not answer.\n"),
        _ => HttpResponse::Ok().body("ok\n"),
    }
}
