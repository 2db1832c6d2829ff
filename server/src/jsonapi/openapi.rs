//! The OpenAPI document. What an operation takes and gives is read from the types in its handler's signature.

use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::routes::Operation;
use super::*;
use crate::access::Bearer;

pub struct Description<'a> {
    operation: &'a Operation,
    schemas: &'a mut SchemaGenerator,
    fields: Value,
    parameters: Vec<Value>,
}

/// An argument or the result of a handler.
pub trait Described {
    fn describe(_: &mut Description) {}
}

impl Routes {
    pub fn openapi(&self) -> Value {
        let settings = SchemaSettings::draft2020_12().with(|all| all.definitions_path = "/components/schemas".into());
        let (mut schemas, mut paths) = (settings.into_generator(), json!({}));
        for operation in &self.operations {
            paths[&operation.path][operation.method.as_str().to_lowercase()] = describe(operation, &mut schemas);
        }
        let mut schemas = schemas.take_definitions(true);
        schemas.extend(shared_schemas());
        json!({
            "openapi": "3.1.0",
            "info": {"title": "Terrace", "version": env!("CARGO_PKG_VERSION")},
            "servers": [{"url": BASE_PATH}],
            "paths": paths,
            "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        })
    }
}

fn describe(operation: &Operation, schemas: &mut SchemaGenerator) -> Value {
    let refusal = json!({"description": "Refused", "content": {CONTENT_TYPE: {"schema": shared("Errors")}}});
    let fields = json!({"summary": operation.summary, "tags": [operation.topic], "responses": {"4XX": refusal}});
    let mut description = Description { operation, schemas, fields, parameters: Vec::new() };
    for name in operation.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        description
            .parameters
            .push(json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    }
    operation.filters.iter().for_each(|name| description.query(name, json!({"type": "string"})));
    if !operation.includes.is_empty() {
        description.query("include", json!({"type": "array", "items": {"enum": operation.includes}}));
    }
    (operation.describe)(&mut description);
    description.fields["parameters"] = description.parameters.into();
    description.fields
}

fn shared(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn shared_schemas() -> [(String, Value); 4] {
    let (text, count) = (json!({"type": "string"}), json!({"type": ["integer", "null"]}));
    let pages = ["current-page", "page-size", "prev-page", "next-page", "total-pages", "total-count"];
    let linkage = json!({"oneOf": [{"type": "null"}, shared("Member"), list(shared("Member"))]});
    [
        ("Member", object(json!({"type": text, "id": text, "attributes": {"type": "object"}}))),
        ("Relationship", object(json!({"data": linkage}))),
        ("Pagination", object(pages.into_iter().map(|name| (name, count.clone())).collect())),
        ("Errors", object(json!({"errors": list(object(json!({"status": text, "title": text, "detail": text})))}))),
    ]
    .map(|(name, schema)| (name.to_owned(), schema))
}

impl Description<'_> {
    fn query(&mut self, name: &str, schema: Value) {
        self.parameters.push(json!({"name": name, "in": "query", "explode": false, "schema": schema}));
    }

    fn takes(&mut self, data: Value) {
        self.fields["requestBody"] = json!({"content": {CONTENT_TYPE: {"schema": object(json!({"data": data}))}}});
    }

    fn gives(&mut self, status: u16, content: Value) {
        let meaning = StatusCode::from_u16(status).unwrap_or_default().canonical_reason();
        self.fields["responses"][status.to_string()] = json!({"description": meaning, "content": content});
    }

    fn gives_document(&mut self, status: u16, mut properties: Value) {
        properties["included"] = list(shared("Member"));
        self.gives(status, json!({CONTENT_TYPE: {"schema": object(properties)}}));
    }

    fn resource<S: Shape>(&mut self) -> Value {
        object(json!({
            "type": {"const": S::TYPE},
            "id": {"type": "string"},
            "attributes": self.schemas.subschema_for::<S>(),
            "relationships": {"type": "object", "additionalProperties": shared("Relationship")},
            "links": {"type": "object", "additionalProperties": {"type": "string"}},
        }))
    }
}

impl<T> Described for Data<T> {}
impl<T> Described for Path<T> {}
impl Described for Query {}
impl Described for HttpRequest {}

impl Described for Bearer {
    fn describe(description: &mut Description) {
        description.fields["security"] = json!([{"token": []}]);
    }
}

impl Described for Paging {
    fn describe(description: &mut Description) {
        description.query("page[number]", json!({"type": "integer", "default": 1}));
        description.query("page[size]", json!({"type": "integer", "default": 20, "maximum": 100}));
    }
}

impl Described for Body<Raw> {
    fn describe(description: &mut Description) {
        description.fields["requestBody"] = json!({"content": {"application/octet-stream": {}}});
    }
}

impl Described for Body<Members> {
    fn describe(description: &mut Description) {
        description.takes(list(shared("Member")));
    }
}

impl<A: JsonSchema> Described for Body<A> {
    fn describe(description: &mut Description) {
        let names = description.operation.relationships.iter();
        let relationships: Map<_, _> = names.map(|&name| (name.to_owned(), shared("Relationship"))).collect();
        let attributes = description.schemas.subschema_for::<A>();
        description.takes(object(json!({"attributes": attributes, "relationships": object(relationships.into())})));
    }
}

impl<S: Shape> Described for Document<S> {
    fn describe(description: &mut Description) {
        let data = description.resource::<S>();
        description.gives_document(200, json!({"data": data}));
    }
}

impl<S: Shape> Described for Created<S> {
    fn describe(description: &mut Description) {
        let data = description.resource::<S>();
        description.gives_document(201, json!({"data": data}));
    }
}

impl<S: Shape> Described for List<S> {
    fn describe(description: &mut Description) {
        let data = list(description.resource::<S>());
        description
            .gives_document(200, json!({"data": data, "meta": object(json!({"pagination": shared("Pagination")}))}));
    }
}

impl<const STATUS: u16> Described for Empty<STATUS> {
    fn describe(description: &mut Description) {
        description.gives(STATUS, json!({}));
    }
}

/// A file or a log.
impl Described for HttpResponse {
    fn describe(description: &mut Description) {
        description.gives(200, json!({"*/*": {}}));
    }
}

impl<T: Described> Described for crate::Result<T> {
    fn describe(description: &mut Description) {
        T::describe(description);
    }
}

macro_rules! tuples {
    () => {
        impl Described for () {}
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Described, $($rest: Described),*> Described for ($first, $($rest),*) {
            fn describe(description: &mut Description) {
                $first::describe(description);
                $($rest::describe(description);)*
            }
        }

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G);
