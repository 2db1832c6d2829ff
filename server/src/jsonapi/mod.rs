//! JSON:API in HCP Terraform's dialect: documents, paging, filters, includes and errors.

mod document;
mod input;
mod openapi;
mod query;
mod routes;
mod shape;

use actix_web::http::StatusCode;
use actix_web::http::header::RETRY_AFTER;
use actix_web::middleware::DefaultHeaders;
use actix_web::{HttpResponse, ResponseError};
pub use document::*;
pub use input::{Body, Input, Member, Members, Raw, id_in, nullable};
pub use query::{Includes, Paging, Query};
pub use routes::{Routes, unknown};
use serde_json::json;
pub use shape::Shape;
pub(crate) use shape::shape;

use crate::Error;

pub const BASE_PATH: &str = "/api/v2";
const CONTENT_TYPE: &str = "application/vnd.api+json";

/// The CLIs read these to decide which features they may use.
pub fn version_headers() -> DefaultHeaders {
    DefaultHeaders::new()
        .add(("TFP-API-Version", "2.6"))
        .add(("X-TFE-Version", "v202507-1"))
        .add(("TFP-AppName", "Terraform Enterprise"))
        // Without it an engine saves only at the end of an apply. It saves no more often than this in any case.
        .add(("X-Terraform-Snapshot-Interval", "20"))
}

impl ResponseError for Error {
    fn status_code(&self) -> StatusCode {
        self.status()
    }

    fn error_response(&self) -> HttpResponse {
        self.log_if_internal();
        let (status, mut response) = (self.status(), HttpResponse::build(self.status()));
        // With a numeric `status`, the CLIs would show only the HTTP status line.
        let mut error =
            json!({"status": status.as_str(), "title": status.canonical_reason(), "detail": self.to_string()});
        match self {
            Self::Invalid(invalid) if !invalid.field.is_empty() => {
                error["title"] = "invalid attribute".into();
                error["source"] = json!({"pointer": format!("/data/attributes/{}", invalid.field)});
            }
            Self::Invalid(_) => error["title"] = "unprocessable entity".into(),
            Self::Throttled(wait) => {
                response.insert_header(("X-RateLimit-Reset", format!("{:.3}", wait.as_secs_f64())));
                response.insert_header((RETRY_AFTER, wait.as_secs() + 1));
            }
            _ => {}
        }
        response.content_type(CONTENT_TYPE).json(json!({"errors": [error]}))
    }
}
