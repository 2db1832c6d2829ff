//! Request documents. Clients differ in what they wrap and leave out, so unknown and missing parts are tolerated.

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use terrace_model::id::{Id, Kind};
use terrace_model::limits::Limit;

use crate::platform::body;
use crate::{App, Error, Result};

/// An unread request body. Reading it after the permit means that strangers cannot make the server parse anything.
pub struct Body(HttpRequest, Payload);

impl FromRequest for Body {
    type Error = Error;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        Box::pin(std::future::ready(Ok(Self(request.clone(), payload.take()))))
    }
}

pub struct Input<A> {
    pub attributes: A,
    relationships: Value,
}

impl Body {
    pub fn stream(self, limit: Limit) -> Result<impl futures_util::Stream<Item = Result<bytes::Bytes>>> {
        body::stream(&self.0, self.1, limit)
    }

    pub async fn bytes(self, limit: Limit) -> Result<Vec<u8>> {
        body::collect(self.stream(limit)?).await
    }

    pub async fn read<A: DeserializeOwned>(self, app: &App) -> Result<Input<A>> {
        self.read_within(app.settings.limits.request()).await
    }

    pub async fn read_within<A: DeserializeOwned>(self, limit: Limit) -> Result<Input<A>> {
        Input::parse(&self.bytes(limit).await?)
    }
}

impl<A: DeserializeOwned> Input<A> {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        let mut document = match serde_json::from_slice(bytes) {
            _ if bytes.is_empty() => json!({}),
            Ok(Value::Null) => json!({}),
            Ok(document @ Value::Object(_)) => document,
            Ok(_) => return Err(Error::Malformed("The body must be a JSON object.".to_owned())),
            Err(cause) => return Err(Error::Malformed(format!("The body is not JSON: {cause}."))),
        };
        if let Some(field) = field_with_nul(&document, "") {
            return Err(Error::Malformed(format!("`{field}` contains a NUL character.")));
        }
        let mut take = |pointer| document.pointer_mut(pointer).map(Value::take).filter(|part| !part.is_null());
        let (relationships, attributes) = (take("/data/relationships"), take("/data/attributes"));
        // Actions take their few fields bare from some clients, and wrapped from others.
        let attributes = serde_path_to_error::deserialize(attributes.unwrap_or(document)).map_err(unusable)?;
        Ok(Self { attributes, relationships: relationships.unwrap_or_default() })
    }
}

impl<A> Input<A> {
    pub fn related<K: Kind>(&self, name: &'static str) -> Result<Option<Id<K>>> {
        match &self.relationships[name]["data"]["id"] {
            Value::Null => Ok(None),
            // Like any other id that names nothing.
            id => Id::deserialize(id).map(Some).map_err(|_| Error::NotFound),
        }
    }
}

/// The parser quotes a value of the wrong type, which may be a secret, so only what it expected is kept.
fn unusable(cause: serde_path_to_error::Error<serde_json::Error>) -> Error {
    let problem = cause.inner().to_string();
    let problem = problem.rfind("expected ").map_or(problem.as_str(), |at| &problem[at..]);
    Error::invalid("", format!("`{}` is not valid: {problem}.", cause.path()))
}

/// PostgreSQL cannot store one, and no program accepts one in an argument.
fn field_with_nul<'a>(value: &'a Value, name: &'a str) -> Option<&'a str> {
    match value {
        Value::String(text) => text.contains('\0').then_some(name),
        Value::Array(items) => items.iter().find_map(|item| field_with_nul(item, name)),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| field_with_nul(field, name)),
        _ => None,
    }
}

/// For `#[serde(deserialize_with)]` on a field where null clears and absence keeps.
pub fn nullable<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(field: D) -> Result<Option<T>, D::Error> {
    Ok(Some(Option::deserialize(field)?.unwrap_or_default()))
}
