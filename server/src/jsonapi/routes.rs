//! The table of routes. Both the router and the OpenAPI document are made from it, so they cannot differ.

use std::collections::BTreeMap;

use actix_web::http::Method;
use actix_web::{FromRequest, Handler, Resource, Responder, Route, Scope, web};

use super::openapi::{Described, Description};
use crate::Error;

#[derive(Default)]
pub struct Routes {
    pub(super) operations: Vec<Operation>,
    topic: &'static str,
}

pub struct Operation {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) topic: &'static str,
    pub(super) summary: &'static str,
    pub(super) filters: &'static [&'static str],
    pub(super) includes: &'static [&'static str],
    pub(super) relationships: &'static [&'static str],
    pub(super) describe: fn(&mut Description),
    route: Route,
}

macro_rules! methods {
    ($($name:ident: $method:ident),*) => {
        $(pub fn $name<H, A>(&mut self, path: &str, handler: H, summary: &'static str) -> &mut Operation
        where
            H: Handler<A, Output: Responder + Described + 'static>,
            A: FromRequest + Described + 'static,
        {
            self.operations.push_mut(Operation {
                method: Method::$method,
                path: path.to_owned(),
                topic: self.topic,
                summary,
                filters: &[],
                includes: &[],
                relationships: &[],
                describe: <(A, H::Output)>::describe,
                route: web::method(Method::$method).to(handler),
            })
        })*
    };
}

impl Routes {
    methods!(get: GET, post: POST, put: PUT, patch: PATCH, delete: DELETE);

    pub fn about(mut self, topic: &'static str, declare: fn(&mut Self)) -> Self {
        self.topic = topic;
        declare(&mut self);
        self
    }

    /// Routes are tried in turn, so those that share a first segment are put behind it.
    pub fn into_scope(self) -> Scope {
        let mut groups = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for Operation { path, route, .. } in self.operations {
            let (first, rest) = path.split_at(path[1..].find('/').map_or(path.len(), |at| at + 1));
            groups.entry(first.to_owned()).or_default().entry(rest.to_owned()).or_default().push(route);
        }
        let resource = |(path, routes): (String, Vec<Route>)| {
            routes.into_iter().fold(web::resource(path).default_service(unknown()), Resource::route)
        };
        let group = |(first, paths): (String, BTreeMap<_, _>)| {
            paths.into_iter().map(resource).fold(web::scope(&first).default_service(unknown()), Scope::service)
        };
        groups.into_iter().map(group).fold(web::scope(super::BASE_PATH), Scope::service)
    }
}

/// For an address that no route has.
pub fn unknown() -> Route {
    web::to(async || Err::<String, _>(Error::NotFound))
}

impl Operation {
    pub fn filtered(&mut self, parameters: &'static [&'static str]) -> &mut Self {
        self.filters = parameters;
        self
    }

    pub fn including(&mut self, names: &'static [&'static str]) -> &mut Self {
        self.includes = names;
        self
    }

    /// The relationships that its request may have.
    pub fn relating(&mut self, names: &'static [&'static str]) -> &mut Self {
        self.relationships = names;
        self
    }
}
