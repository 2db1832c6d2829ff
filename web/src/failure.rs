//! How a handler answers: with a page, a redirect, or a page that says what went wrong.

use actix_web::http::StatusCode;
use actix_web::http::header::{ContentType, LOCATION};
use actix_web::{HttpResponse, ResponseError};
use askama::Template;
use terrace_server::Error;

use crate::frame::Frame;

pub type Reply<T = HttpResponse> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    Refused(Error),
    /// With the address to come back to.
    SignInFirst(String),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::SignInFirst(_) => f.write_str("Sign in first."),
        }
    }
}

#[derive(Template)]
#[template(path = "failure.html")]
struct FailurePage {
    frame: Frame,
    message: String,
}

impl ResponseError for Failure {
    fn error_response(&self) -> HttpResponse {
        let error = match self {
            Self::Refused(error) => error,
            Self::SignInFirst(next) => {
                return redirect(format!(
                    "/sign-in?{}",
                    serde_urlencoded::to_string([("next", next)]).unwrap_or_default()
                ));
            }
        };
        error.log_if_internal();
        let (title, message) = match error {
            Error::NotFound => ("Nothing here", "This page does not exist, or you have no access to it.".to_owned()),
            other => ("That did not work", other.to_string()),
        };
        html(error.status(), &FailurePage { frame: Frame::signed_out(title), message })
    }
}

/// Why a form was refused, to be shown above it with what was typed.
#[derive(Default)]
pub struct Problem(Option<Error>);

impl Problem {
    /// Passes on the errors that filling the form in differently would not cure.
    pub fn of(error: Error) -> Reply<Self> {
        match error {
            Error::Invalid(_) | Error::Conflict(_) | Error::Denied(_) | Error::TooLarge(_) | Error::Throttled(_) => {
                Ok(Self(Some(error)))
            }
            other => Err(other.into()),
        }
    }

    /// For a form that deletes something once its name has been typed.
    pub fn unless_named(typed: &str, name: &str) -> Result<(), Error> {
        let message = format!("To delete it, type its name, {name}.");
        if typed.trim() == name { Ok(()) } else { Err(terrace_model::Invalid::new("confirmation", message).into()) }
    }

    pub fn message(&self) -> Option<String> {
        self.0.as_ref().map(Error::to_string)
    }

    pub fn concerns(&self, field: &str) -> bool {
        matches!(&self.0, Some(Error::Invalid(invalid)) if invalid.field == field)
    }

    pub fn status(&self) -> StatusCode {
        self.0.as_ref().map_or(StatusCode::OK, Error::status)
    }
}

pub fn page(template: &impl Template) -> Reply {
    Ok(html(StatusCode::OK, template))
}

pub fn html(status: StatusCode, template: &impl Template) -> HttpResponse {
    match template.render() {
        Ok(text) => HttpResponse::build(status).content_type(ContentType::html()).body(text),
        Err(cause) => {
            tracing::error!("cannot render a page: {cause}");
            HttpResponse::InternalServerError().finish()
        }
    }
}

pub fn redirect(to: impl Into<String>) -> HttpResponse {
    HttpResponse::SeeOther().insert_header((LOCATION, to.into())).finish()
}
