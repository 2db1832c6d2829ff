//! Absolute URLs, and the signed ones that clients call without a token.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use actix_web::HttpRequest;
use serde::Deserialize;
use terrace_model::id::UserId;

use super::db::now;
use crate::jsonapi::BASE_PATH;
use crate::{App, Error, Result};

/// Builds URLs that one client can reach.
pub struct Links<'a> {
    app: &'a App,
    base: String,
    reader: Option<UserId>,
}

impl App {
    pub fn base_url(&self, request: &HttpRequest) -> String {
        match &self.settings.public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => address_used(request),
        }
    }

    /// For a link that is made with no request at hand. `remembered` is the address that someone used earlier.
    pub(crate) fn base_url_or<'a>(&'a self, remembered: &'a str) -> &'a str {
        self.settings.public_url.as_ref().map_or(remembered, |url| url.as_str().trim_end_matches('/'))
    }

    /// Where a request came from: the nearest hop that is not a trusted proxy.
    pub fn address_of(&self, request: &HttpRequest) -> Option<IpAddr> {
        let headers = request.headers().get_all("x-forwarded-for").filter_map(|header| header.to_str().ok());
        let mut hops: Vec<_> = headers.flat_map(|header| header.split(',')).collect();
        let mut address = request.peer_addr()?.ip().to_canonical();
        while self.settings.trusted_proxies.iter().any(|range| range.contains(&address))
            && let Some(Ok(earlier)) = hops.pop().map(|hop| hop.trim().parse::<IpAddr>())
        {
            address = earlier.to_canonical();
        }
        Some(address)
    }
}

fn address_used(request: &HttpRequest) -> String {
    let connection = request.connection_info();
    format!("{}://{}", connection.scheme(), connection.host())
}

impl<'a> Links<'a> {
    pub fn public(app: &'a App, request: &HttpRequest) -> Self {
        Self { app, base: app.base_url(request), reader: None }
    }

    /// For an engine, which may reach the server by a private address and not by the public one.
    pub fn direct(app: &'a App, request: &HttpRequest) -> Self {
        let is_public = |url: &url::Url| url.authority() == request.connection_info().host();
        if app.settings.public_url.as_ref().is_some_and(is_public) {
            return Self::public(app, request);
        }
        Self { app, base: address_used(request), reader: None }
    }

    pub fn for_reader(self, reader: Option<UserId>) -> Self {
        Self { reader, ..self }
    }

    /// For a URL that must stop working when its reader loses access.
    pub fn reader(&self) -> String {
        self.reader.map_or("nobody".to_owned(), |id| id.to_string())
    }

    pub fn to(&self, path: impl Display) -> String {
        format!("{}{path}", self.base)
    }

    /// The signature is in the path, because the CLIs replace the query of a log URL.
    pub fn signed(&self, purpose: &str, subject: impl Display, lifetime: Duration) -> String {
        let grant = format!("{purpose}/{subject}/{}", (now() + lifetime).timestamp());
        self.to(format_args!("{BASE_PATH}/signed/{grant}/{}", self.app.keys.sign(&grant)))
    }
}

/// The path parameters of a route `/signed/PURPOSE/{subject}/{expires}/{signature}`.
#[derive(Deserialize)]
pub struct Signed<T> {
    subject: T,
    expires: i64,
    signature: String,
}

impl<T: Display + Copy> Signed<T> {
    pub fn verify(&self, app: &App, purpose: &str) -> Result<T> {
        let genuine = app.keys.verify(&format!("{purpose}/{}/{}", self.subject, self.expires), &self.signature);
        (genuine && self.expires >= now().timestamp()).then_some(self.subject).ok_or(Error::NotFound)
    }
}
