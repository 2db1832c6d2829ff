//! The one error type of every service.

use std::time::Duration;

use actix_web::http::StatusCode;
use terrace_model::Invalid;
use terrace_model::lifecycle::Refused;
use terrace_model::limits::Limit;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Malformed(String),
    #[error("The token is missing, wrong or expired.")]
    Unauthorized,
    #[error("You do not have permission to do this.")]
    Forbidden,
    /// Forbidden, for a reason that the caller may know.
    #[error("{0}")]
    Denied(String),
    #[error("Not found.")]
    NotFound,
    /// What a request is about was named in its body, and is not found.
    #[error("`{0}` names nothing that you can reach.")]
    NotFoundIn(&'static str),
    #[error("{0}")]
    Conflict(String),
    #[error("This job is no longer yours.")]
    LeaseLost,
    #[error(transparent)]
    TooLarge(#[from] Limit),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("Too many attempts. Try again in {} s.", .0.as_secs() + 1)]
    Throttled(Duration),
    /// The cause is logged, never shown.
    #[error("Something went wrong on our side.")]
    Internal(#[from] anyhow::Error),
}

impl Error {
    pub(crate) fn conflict(message: impl Into<String>) -> Self {
        Self::Conflict(message.into())
    }

    pub(crate) fn invalid(field: &'static str, message: impl Into<String>) -> Self {
        Self::Invalid(Invalid::new(field, message))
    }

    /// An id in a request's body that names nothing in the organization.
    pub(crate) fn unknown(field: &'static str, id: impl std::fmt::Display) -> Self {
        Self::invalid("", format!("`{field}` names \"{id:.40}\", which is not found here."))
    }

    /// Turns a broken unique index into a message about the field that it guards.
    pub(crate) fn if_taken(self, field: &'static str, message: String) -> Self {
        let Self::Internal(cause) = &self else { return self };
        match cause.downcast_ref::<sea_orm::DbErr>().and_then(sea_orm::DbErr::sql_err) {
            Some(sea_orm::SqlErr::UniqueConstraintViolation(_)) => Self::invalid(field, message),
            _ => self,
        }
    }

    pub fn status(&self) -> StatusCode {
        match self {
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Unauthorized => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::Denied(_) => StatusCode::FORBIDDEN,
            Self::NotFound | Self::NotFoundIn(_) => StatusCode::NOT_FOUND,
            Self::Conflict(_) => StatusCode::CONFLICT,
            Self::LeaseLost => StatusCode::GONE,
            Self::TooLarge(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Invalid(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Throttled(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Internal(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }

    /// The whole story, for the server's log and the operator's terminal.
    pub fn into_cause(self) -> anyhow::Error {
        match self {
            Self::Internal(cause) => cause,
            other => other.into(),
        }
    }

    pub fn log_if_internal(&self) {
        if let Self::Internal(cause) = self {
            tracing::error!("{cause:#}");
        }
    }
}

impl From<Refused> for Error {
    fn from(refused: Refused) -> Self {
        Self::Conflict(refused.to_string())
    }
}

macro_rules! internal {
    ($($cause:ty),*) => {
        $(impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::Internal(cause.into())
            }
        })*
    };
}

impl From<sea_orm::DbErr> for Error {
    fn from(cause: sea_orm::DbErr) -> Self {
        match cause.sql_err() {
            // Clients would retry a 500 for minutes.
            Some(sea_orm::SqlErr::ForeignKeyConstraintViolation(_)) => {
                Self::conflict("Something that this depends on was changed or deleted at the same moment.")
            }
            _ => Self::Internal(cause.into()),
        }
    }
}

internal!(std::io::Error, serde_json::Error, object_store::Error, tokio::task::JoinError);
