//! Query parameters. Unknown ones are ignored, because clients send junk.

use std::collections::HashMap;
use std::future::{Ready, ready};
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};

use crate::platform::paging::PageRequest;
use crate::{Error, Result};

/// In one filter. A database refuses a condition that is nested too deeply.
const MOST_VALUES: usize = 100;

pub struct Query(HashMap<String, String>);

impl FromRequest for Query {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::of(request))
    }
}

/// The page that a list was asked for.
pub struct Paging(pub PageRequest);

impl FromRequest for Paging {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let page = |query: Query| Ok(PageRequest::new(query.parsed("page[number]")?, query.parsed("page[size]")?));
        ready(Query::of(request).and_then(page).map(Self))
    }
}

#[derive(Default)]
pub struct Includes(Vec<String>);

impl Includes {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|included| included.split('.').next() == Some(name))
    }

    /// What was asked for beneath `name`: `plan`, for `current_run.plan`.
    pub fn within(&self, name: &str) -> Self {
        Self(self.0.iter().filter_map(|path| Some(path.strip_prefix(name)?.strip_prefix('.')?.to_owned())).collect())
    }
}

impl Query {
    pub fn of(request: &HttpRequest) -> Result<Self> {
        let parameters = serde_urlencoded::from_str(request.query_string());
        parameters.map(Self).map_err(|cause| Error::Malformed(format!("The query is not valid: {cause}.")))
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|value| parse(name, value)).transpose()
    }

    /// A comma-separated filter.
    pub fn list<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        let values: Vec<_> = self.text(name).into_iter().flat_map(|values| values.split(',')).collect();
        if values.len() > MOST_VALUES {
            return Err(Error::Malformed(format!("`{name}` is over the limit of {MOST_VALUES} values.")));
        }
        values.into_iter().map(|value| parse(name, value)).collect()
    }

    pub fn owned(&self, name: &str) -> String {
        self.text(name).unwrap_or_default().to_owned()
    }

    pub fn includes(&self, offered: &[&str]) -> Result<Includes> {
        let names: Vec<_> = self.list::<String>("include")?.iter().map(|name| name.replace('-', "_")).collect();
        match names.iter().find(|name| !offered.contains(&name.as_str())) {
            // Clients recognise this error by the words "include parameter".
            Some(name) => Err(Error::Malformed(format!("Invalid include parameter: {name}."))),
            None => Ok(Includes(names)),
        }
    }
}

fn parse<T: FromStr>(name: &str, value: &str) -> Result<T> {
    value.trim().parse().map_err(|_| Error::Malformed(format!("{value:?} is not a valid value for `{name}`.")))
}
