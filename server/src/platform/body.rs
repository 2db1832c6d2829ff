//! Request and response bodies, bounded and streamed.

use actix_web::http::header::{self, ContentDisposition};
use actix_web::{HttpRequest, HttpResponse};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use terrace_model::limits::Limit;

use super::Download;
use crate::{Error, Result};

/// The body, refused at once if it declares too much, and cut off if it sends too much.
pub fn stream<E: std::fmt::Display, P: Stream<Item = Result<Bytes, E>>>(
    request: &HttpRequest,
    payload: P,
    limit: Limit,
) -> Result<impl Stream<Item = Result<Bytes>> + use<E, P>> {
    part(request, payload, limit, 0)
}

/// The same for a part of a body, which may have up to `envelope` other bytes.
pub fn part<E: std::fmt::Display, P: Stream<Item = Result<Bytes, E>>>(
    request: &HttpRequest,
    payload: P,
    limit: Limit,
    envelope: u64,
) -> Result<impl Stream<Item = Result<Bytes>> + use<E, P>> {
    let declared = request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    limit.check(declared.unwrap_or(0u64).saturating_sub(envelope))?;
    let mut received = 0;
    Ok(payload.map(move |piece| {
        let piece = piece.map_err(|cause| Error::Malformed(format!("The request was cut short: {cause}")))?;
        received += piece.len() as u64;
        limit.check(received)?;
        Ok(piece)
    }))
}

pub async fn collect(bytes: impl Stream<Item = Result<Bytes>>) -> Result<Vec<u8>> {
    let append = async |mut all: Vec<u8>, piece: Bytes| {
        all.extend_from_slice(&piece);
        Ok(all)
    };
    bytes.try_fold(Vec::new(), append).await
}

impl Download {
    pub fn respond(self, content_type: &'static str, file_name: &str) -> HttpResponse {
        HttpResponse::Ok()
            .content_type(content_type)
            .insert_header(ContentDisposition::attachment(file_name))
            .body(actix_web::body::SizedStream::new(self.size, self.bytes))
    }
}
