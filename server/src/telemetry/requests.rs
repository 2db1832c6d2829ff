//! Gives each request an id, which its answer and its log lines carry, and times it.

use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::middleware::Next;
use actix_web::web::Data;
use terrace_model::id::RunId;
use tracing::{Instrument, field};

use crate::App;

const HEADER: HeaderName = HeaderName::from_static("x-request-id");

pub async fn observe(
    app: Data<App>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let (began, id, area) = (Instant::now(), id_of(&request), area(request.path()));
    let run = request.path().split('/').find_map(|segment| segment.parse::<RunId>().ok());
    let span = tracing::info_span!("request", request_id = %id, run_id = run.map(field::display));
    let mut response = next.call(request).instrument(span.clone()).await?;
    let (status, time) = (response.status().as_u16(), began.elapsed());
    let class = ["1xx", "2xx", "3xx", "4xx", "5xx"].get(usize::from(status / 100) - 1).unwrap_or(&"5xx");
    app.metrics.answered(area, class, time);
    // The route and not the path, which may hold a token or a signature.
    tracing::debug!(
        target: "terrace::requests",
        parent: &span,
        method = %response.request().method(),
        route = response.request().match_pattern(),
        status,
        milliseconds = time.as_secs_f64() * 1000.0,
        "answered"
    );
    response.headers_mut().insert(HEADER, HeaderValue::from_str(&id)?);
    Ok(response)
}

/// A proxy's own id is kept, if it is a plain word.
fn id_of(request: &ServiceRequest) -> String {
    let is_plain = |id: &&str| {
        (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let given = request.headers().get(HEADER).and_then(|id| id.to_str().ok()).filter(is_plain);
    given.map_or_else(|| hex::encode(rand::random::<[u8; 8]>()), str::to_owned)
}

fn area(path: &str) -> &'static str {
    let areas = [("/api/worker/", "worker"), ("/api/", "api"), ("/webhooks/", "webhook"), ("/app", "page")];
    areas.into_iter().find(|(start, _)| path.starts_with(start)).map_or("other", |(_, area)| area)
}
