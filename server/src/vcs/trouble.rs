//! The ways in which a call to a service fails.

use std::time::Duration;

use chrono::{DateTime, Utc};
use oauth2::HttpResponse;
use serde_json::Value;
use terrace_model::names::plain;

use crate::Error;
use crate::platform::db::now;

const USUAL_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub type Outcome<T> = Result<T, Trouble>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// Someone must give a new token, or authorize again.
    Revoked,
    Limited(DateTime<Utc>),
    Missing,
    Moved,
    Forbidden,
    Refused,
    /// It may work the next time.
    Passing,
}

/// Its message may be shown to members.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Trouble {
    pub kind: Kind,
    pub message: String,
}

impl Trouble {
    pub fn new(kind: Kind, message: impl AsRef<str>) -> Self {
        Self { kind, message: plain(message.as_ref()) }
    }

    pub fn of_answer(service: &str, request: &str, answer: &HttpResponse) -> Self {
        let number = |name| answer.headers().get(name)?.to_str().ok()?.parse::<u64>().ok();
        let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let wait = number("retry-after").or(reset.map(|at| at.saturating_sub(now().timestamp() as u64)));
        let said = complaint(answer.body());
        let kind = match answer.status().as_u16() {
            status @ (403 | 429) if status == 429 || wait.is_some() || said.contains("rate limit") => Kind::Limited(
                now() + wait.map_or(USUAL_PAUSE, |wait| Duration::from_secs(wait.max(1))).min(LONGEST_PAUSE),
            ),
            401 => Kind::Revoked,
            403 => Kind::Forbidden,
            404 | 410 => Kind::Missing,
            408 | 409 | 500.. => Kind::Passing,
            300..=399 => Kind::Moved,
            _ => Kind::Refused,
        };
        let what = match kind {
            Kind::Revoked => "does not accept the connection's token, which may have been revoked".to_owned(),
            Kind::Limited(_) => "is limiting the rate of requests".to_owned(),
            _ => format!("answered {} to {request}", answer.status()),
        };
        Self::new(kind, format!("{service} {what}{}{said:.300}.", if said.is_empty() { "" } else { ": " }))
    }

    /// Whether asking again, as things are, would get the same answer.
    pub fn is_lasting(&self) -> bool {
        !matches!(self.kind, Kind::Limited(_) | Kind::Passing)
    }
}

/// Only the fields that the services use, so that no other server's page can be read through an error.
fn complaint(body: &[u8]) -> String {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let parts = [&body["message"], &body["error"]["message"], &body["error"], &body["errors"][0]["message"]];
    parts.into_iter().filter_map(Value::as_str).map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join(": ")
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        error.log_if_internal();
        Self::new(Kind::Passing, error.to_string())
    }
}

impl From<sea_orm::DbErr> for Trouble {
    fn from(cause: sea_orm::DbErr) -> Self {
        Error::from(cause).into()
    }
}

impl From<anyhow::Error> for Trouble {
    fn from(cause: anyhow::Error) -> Self {
        Error::from(cause).into()
    }
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Self {
        Self::conflict(trouble.message)
    }
}
