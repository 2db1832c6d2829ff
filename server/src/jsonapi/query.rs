//! Query parameters. Unknown ones are ignored, because clients send junk.

use std::collections::HashMap;
use std::future::{Ready, ready};
use std::str::FromStr;

use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};

use crate::platform::paging::PageRequest;
use crate::{Error, Result};

pub struct Query(HashMap<String, String>);

impl FromRequest for Query {
    type Error = Error;
    type Future = Ready<Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let parameters = serde_urlencoded::from_str(request.query_string());
        ready(parameters.map(Self).map_err(|cause| Error::Malformed(format!("The query is not valid: {cause}."))))
    }
}

pub struct Includes(Vec<String>);

impl Includes {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|included| included == name)
    }
}

impl Query {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|value| parse(name, value)).transpose()
    }

    /// A comma-separated filter.
    pub fn list<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        self.text(name).into_iter().flat_map(|values| values.split(',')).map(|value| parse(name, value)).collect()
    }

    pub fn page(&self) -> Result<PageRequest> {
        Ok(PageRequest::new(self.parsed("page[number]")?, self.parsed("page[size]")?))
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
