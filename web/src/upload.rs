//! A form that ends in a file, which is streamed to the handler.

use actix_multipart::{Field, Multipart};
use actix_web::dev::Payload;
use actix_web::{FromRequest, HttpRequest};
use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use futures_util::{Stream, TryStreamExt};
use serde::de::DeserializeOwned;
use terrace_model::limits::Limit;
use terrace_server::Result;
use terrace_server::platform::body;

use crate::failure::{Failure, Reply};
use crate::request::{Form, Pairs, invalid};

const MOST_FIELDS: usize = 8;
const FIELD_BYTES: usize = 1024;
/// The other fields, and the headers of each part.
const ENVELOPE_BYTES: u64 = 16 * 1024;

pub struct Upload<T> {
    pub fields: T,
    file: Field,
    request: HttpRequest,
    /// The file can be read only while this lives.
    _parts: Multipart,
}

impl<T> Upload<T> {
    pub fn file(&mut self, limit: Limit) -> Result<impl Stream<Item = Result<Bytes>>> {
        body::part(&self.request, &mut self.file, limit, ENVELOPE_BYTES)
    }
}

impl<T: DeserializeOwned> FromRequest for Upload<T> {
    type Error = Failure;
    type Future = LocalBoxFuture<'static, Reply<Self>>;

    fn from_request(request: &HttpRequest, payload: &mut Payload) -> Self::Future {
        let (request, mut parts) = (request.clone(), Multipart::new(request.headers(), payload.take()));
        Box::pin(async move {
            let mut pairs = Vec::new();
            while let Some(mut part) = parts.try_next().await.map_err(invalid)? {
                let name = part.name().unwrap_or_default().to_owned();
                if name == "file" {
                    let Form(fields) = Form::checked(&request, &Pairs(pairs).encoded())?;
                    return Ok(Self { fields, file: part, request, _parts: parts });
                }
                if pairs.len() == MOST_FIELDS {
                    return Err(invalid("it has too many fields").into());
                }
                let value = part.bytes(FIELD_BYTES).await.map_err(invalid)?.map_err(invalid)?;
                pairs.push((name, String::from_utf8_lossy(&value).into_owned()));
            }
            Err(invalid("it has no file").into())
        })
    }
}
