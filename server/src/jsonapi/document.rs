//! Responses.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::marker::PhantomData;

use actix_web::body::BoxBody;
use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, Responder};
use serde::Serialize;
use serde_json::{Value, json};

use super::Shape;
use crate::platform::paging::{Page, PageRequest};

#[derive(Serialize)]
#[serde(bound = "")]
pub struct Resource<S> {
    #[serde(rename = "type")]
    kind: &'static str,
    id: String,
    attributes: Value,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    relationships: BTreeMap<&'static str, Value>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    links: BTreeMap<&'static str, String>,
    #[serde(skip)]
    shape: PhantomData<S>,
}

impl<S: Shape> Resource<S> {
    pub fn new(id: impl Display, attributes: S) -> Self {
        let (relationships, links, shape) = Default::default();
        Self { kind: S::TYPE, id: id.to_string(), attributes: json!(attributes), relationships, links, shape }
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

    pub fn linked(mut self, name: &'static str, path: String) -> Self {
        self.links.insert(name, path);
        self
    }

    /// Links the resource to `/api/v2/TYPE/ID`.
    pub fn addressable(self) -> Self {
        let path = format!("{}/{}/{}", super::BASE_PATH, self.kind, self.id);
        self.linked("self", path)
    }
}

fn identifier(kind: &str, id: impl Display) -> Value {
    json!({"type": kind, "id": id.to_string()})
}

/// Resources of any type, each once.
#[derive(Default)]
pub struct Included(BTreeMap<(&'static str, String), Value>);

impl Included {
    pub fn add<S>(&mut self, resources: impl IntoIterator<Item = Resource<S>>) {
        self.0.extend(resources.into_iter().map(|resource| ((resource.kind, resource.id.clone()), json!(resource))));
    }

    pub fn add_all<S>(&mut self, presented: Presented<S>) {
        self.add(presented.resources);
        self.0.extend(presented.included.0);
    }
}

/// Resources, with those that they were asked to include.
pub struct Presented<S> {
    pub resources: Vec<Resource<S>>,
    pub included: Included,
}

pub struct Document<S>(pub Resource<S>, pub Included);

pub struct Created<S>(pub Document<S>);

pub struct List<S> {
    page: Page<Resource<S>>,
    included: Included,
    is_counted: bool,
    is_paged: bool,
}

/// An answer with no body.
pub struct Empty<const STATUS: u16>;

pub type Stored = Empty<200>;
pub type Accepted = Empty<202>;
pub type NoContent = Empty<204>;

impl<S> Resource<S> {
    pub fn document(self) -> Document<S> {
        Document(self, Included::default())
    }

    pub fn created(self) -> Created<S> {
        Created(self.document())
    }
}

impl<S> Presented<S> {
    pub fn one(mut self) -> crate::Result<Document<S>> {
        Ok(Document(self.resources.pop().ok_or(crate::Error::NotFound)?, self.included))
    }

    pub fn into_page<T>(self, page: &Page<T>) -> List<S> {
        let page = Page { items: self.resources, request: page.request, total: page.total };
        List { included: self.included, ..List::page(page) }
    }
}

impl<S> List<S> {
    pub fn page(page: Page<Resource<S>>) -> Self {
        Self { page, included: Included::default(), is_counted: true, is_paged: true }
    }

    /// A whole list, for clients that read only one page of it.
    pub fn all(resources: impl IntoIterator<Item = Resource<S>>) -> Self {
        let items: Vec<_> = resources.into_iter().collect();
        let (total, size) = (items.len() as u64, items.len().max(1) as u64);
        Self::page(Page { items, request: PageRequest { number: 1, size }, total })
    }

    pub fn including(self, included: Included) -> Self {
        Self { included, ..self }
    }

    /// For a list that HCP Terraform gives with no word of pages.
    pub fn unpaged(self) -> Self {
        Self { is_paged: false, ..self }
    }

    /// For a page that knows only whether another follows.
    pub fn uncounted(self) -> Self {
        Self { is_counted: false, ..self }
    }
}

#[derive(Serialize)]
struct Envelope<D> {
    data: D,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    included: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    meta: Option<Value>,
}

fn respond(status: StatusCode, data: impl Serialize, included: Included, meta: Option<Value>) -> HttpResponse {
    let envelope = Envelope { data, included: included.0.into_values().collect(), meta };
    HttpResponse::build(status).content_type(super::CONTENT_TYPE).json(envelope)
}

impl<S> Responder for Document<S> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        respond(StatusCode::OK, self.0, self.1, None)
    }
}

impl<S> Responder for Created<S> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        respond(StatusCode::CREATED, self.0.0, self.0.1, None)
    }
}

impl<S> Responder for List<S> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        let Self { page, included, is_counted, is_paged } = self;
        let mut pagination = json!({
            "current-page": page.request.number,
            "page-size": page.request.size,
            "prev-page": page.previous(),
            "next-page": page.next(),
        });
        if is_counted {
            (pagination["total-pages"], pagination["total-count"]) = (page.pages().into(), page.total.into());
        }
        respond(StatusCode::OK, page.items, included, is_paged.then(|| json!({"pagination": pagination})))
    }
}

impl<const STATUS: u16> Responder for Empty<STATUS> {
    type Body = BoxBody;

    fn respond_to(self, _: &HttpRequest) -> HttpResponse {
        HttpResponse::new(StatusCode::from_u16(STATUS).unwrap_or_default())
    }
}
