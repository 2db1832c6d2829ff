//! Responses.

use std::collections::BTreeMap;
use std::fmt::Display;

use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, Responder};
use serde::Serialize;
use serde_json::{Value, json};

use crate::platform::paging::Page;

#[derive(Serialize)]
pub struct Resource {
    #[serde(rename = "type")]
    kind: &'static str,
    id: String,
    attributes: Value,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    relationships: BTreeMap<&'static str, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    links: BTreeMap<&'static str, String>,
}

impl Resource {
    pub fn new(kind: &'static str, id: impl Display, attributes: Value) -> Self {
        Self { kind, id: id.to_string(), attributes, relationships: BTreeMap::new(), links: BTreeMap::new() }
    }

    pub fn with(self, name: &'static str, kind: &str, id: impl Display) -> Self {
        self.maybe_with(name, kind, Some(id))
    }

    pub fn maybe_with(mut self, name: &'static str, kind: &str, id: Option<impl Display>) -> Self {
        self.relationships.insert(name, json!({"data": id.map(|id| identifier(kind, id))}));
        self
    }

    pub fn with_many(mut self, name: &'static str, kind: &str, ids: impl Iterator<Item: Display>) -> Self {
        self.relationships.insert(name, json!({"data": ids.map(|id| identifier(kind, id)).collect::<Vec<_>>()}));
        self
    }

    /// Links the resource to `/api/v2/TYPE/ID`.
    pub fn addressable(mut self) -> Self {
        self.links.insert("self", format!("/api/v2/{}/{}", self.kind, self.id));
        self
    }
}

fn identifier(kind: &str, id: impl Display) -> Value {
    json!({"type": kind, "id": id.to_string()})
}

#[derive(Serialize)]
#[serde(untagged)]
enum Data {
    One(Resource),
    Many(Vec<Resource>),
}

#[derive(Serialize)]
pub struct Document {
    data: Data,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    included: Vec<Resource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<Value>,
    #[serde(skip)]
    status: StatusCode,
}

impl Document {
    pub fn one(resource: Resource) -> Self {
        Self { data: Data::One(resource), included: Vec::new(), meta: None, status: StatusCode::OK }
    }

    pub fn created(resource: Resource) -> Self {
        Self { status: StatusCode::CREATED, ..Self::one(resource) }
    }

    /// A whole list, for clients that read only one page of it.
    pub fn all(resources: Vec<Resource>) -> Self {
        let (total, size) = (resources.len() as u64, resources.len().max(1) as u64);
        Self::page(Page { items: resources, request: crate::platform::paging::PageRequest { number: 1, size }, total })
    }

    pub fn page(page: Page<Resource>) -> Self {
        let meta = json!({"pagination": {
            "current-page": page.request.number,
            "page-size": page.request.size,
            "prev-page": page.previous(),
            "next-page": page.next(),
            "total-pages": page.pages(),
            "total-count": page.total,
        }});
        Self { data: Data::Many(page.items), included: Vec::new(), meta: Some(meta), status: StatusCode::OK }
    }

    pub fn including(mut self, resources: impl IntoIterator<Item = Resource>) -> Self {
        self.included.extend(resources);
        self.included.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
        self.included.dedup_by(|a, b| (a.kind, &a.id) == (b.kind, &b.id));
        self
    }
}

impl Responder for Document {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        HttpResponse::build(self.status).content_type(super::CONTENT_TYPE).json(self)
    }
}
