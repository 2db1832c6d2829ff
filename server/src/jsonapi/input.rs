//! Request documents. Clients differ in what they wrap and leave out, so unknown and missing parts are tolerated.

use std::future::{Ready, ready};
use std::marker::PhantomData;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};
use terrace_model::id::{Id, Kind};
use terrace_model::limits::Limit;

use crate::platform::body;
use crate::{App, Error, Result};

/// An unread request body. Reading it after the permit means that strangers cannot make the server parse anything.
pub struct Body<A = Raw>(HttpRequest, Payload, PhantomData<A>);

/// Bytes, and no document.
pub enum Raw {}

/// A document whose `data` is a list.
pub enum Members {}

impl<A> FromRequest for Body<A> {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        ready(Ok(Self(request.clone(), payload.take(), PhantomData)))
    }
}

pub struct Input<A> {
    pub attributes: A,
    relationships: Value,
}

/// One of a list of resources. Clients name it by its id, or describe a new one.
#[derive(Deserialize)]
pub struct Member<A = serde::de::IgnoredAny> {
    pub id: Option<String>,
    pub attributes: Option<A>,
}

impl<A> Body<A> {
    pub fn stream(self, limit: Limit) -> Result<impl futures_util::Stream<Item = Result<bytes::Bytes>>> {
        body::stream(&self.0, self.1, limit)
    }

    pub async fn bytes(self, limit: Limit) -> Result<Vec<u8>> {
        body::collect(self.stream(limit)?).await
    }

    async fn document(self, limit: Limit) -> Result<Value> {
        let bytes = self.bytes(limit).await?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii();
        let document = match serde_json::from_slice(bytes) {
            _ if bytes.is_empty() => json!({}),
            Ok(Value::Null) => json!({}),
            Ok(document @ Value::Object(_)) => document,
            Ok(_) => return Err(Error::Malformed("The body must be a JSON object.".to_owned())),
            Err(cause) => return Err(Error::Malformed(format!("The body is not JSON: {cause}."))),
        };
        match field_with_nul(&document, "") {
            Some(field) => Err(Error::Malformed(format!("`{field}` contains a NUL character."))),
            None => Ok(document),
        }
    }
}

impl<A: DeserializeOwned> Body<A> {
    pub async fn read(self, app: &App) -> Result<Input<A>> {
        self.read_within(app.settings.limits.request()).await
    }

    pub async fn read_within(self, limit: Limit) -> Result<Input<A>> {
        let mut document = self.document(limit).await?;
        let mut data = object(&mut document, "data")?.unwrap_or_default();
        let (relationships, attributes) = (object(&mut data, "relationships")?, object(&mut data, "attributes")?);
        // Actions take their few fields bare from some clients, and wrapped from others.
        Ok(Input {
            attributes: parse("", attributes.unwrap_or(document))?,
            relationships: relationships.unwrap_or_default(),
        })
    }
}

impl Body<Members> {
    pub async fn members<A: DeserializeOwned>(self, app: &App) -> Result<Vec<Member<A>>> {
        parse("data", self.document(app.settings.limits.request()).await?["data"].take())
    }

    pub async fn ids<K: Kind>(self, app: &App) -> Result<Vec<Id<K>>> {
        ids("data", self.members(app).await?)
    }
}

impl<A> Input<A> {
    pub fn related<K: Kind>(&self, name: &'static str) -> Result<Option<Id<K>>> {
        self.relationship::<Member>(name)?.and_then(|member| member.id).map(|id| id_in(name, &id)).transpose()
    }

    /// Whether the relationship is given, even as null.
    pub fn relates(&self, name: &str) -> bool {
        self.relationships.get(name).is_some()
    }

    /// The type of a relationship that can have several.
    pub fn related_type(&self, name: &str) -> Option<&str> {
        self.relationships[name]["data"]["type"].as_str()
    }

    pub fn related_ids<K: Kind>(&self, name: &'static str) -> Result<Option<Vec<Id<K>>>> {
        self.relationship(name)?.map(|members| ids(name, members)).transpose()
    }

    pub fn relationship<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let linkage: Option<serde_json::Map<_, _>> = parse(name, self.relationships[name].clone())?;
        parse(name, linkage.and_then(|mut linkage| linkage.remove("data")).unwrap_or_default())
    }
}

fn ids<K: Kind>(field: &'static str, members: Vec<Member>) -> Result<Vec<Id<K>>> {
    members.into_iter().map(|member| id_in(field, &member.id.unwrap_or_default())).collect()
}

pub fn id_in<K: Kind>(field: &'static str, id: &str) -> Result<Id<K>> {
    id.parse().map_err(|_| Error::unknown(field, id))
}

fn object(parent: &mut Value, name: &str) -> Result<Option<Value>> {
    match parent.get_mut(name).map(Value::take) {
        None | Some(Value::Null) => Ok(None),
        Some(object @ Value::Object(_)) => Ok(Some(object)),
        Some(_) => Err(Error::invalid("", format!("`{name}` is not valid: expected an object."))),
    }
}

/// The parser quotes a value of the wrong type, which may be a secret, so only what it expected is kept.
fn parse<T: DeserializeOwned>(within: &str, value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|cause| {
        let (problem, path) = (cause.inner().to_string(), format!("{within}.{}", cause.path()).replace(".[", "["));
        let problem = problem.rfind("expected ").map_or(problem.as_str(), |at| &problem[at..]);
        let path = Some(path.trim_matches('.')).filter(|path| !path.is_empty()).unwrap_or("attributes");
        Error::invalid("", format!("`{path}` is not valid: {problem}."))
    })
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
