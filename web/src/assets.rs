//! The files in `static/`, built into the program.

use actix_web::http::header::{CACHE_CONTROL, ETAG, IF_NONE_MATCH};
use actix_web::web::Path;
use actix_web::{HttpRequest, HttpResponse, get};
use terrace_server::Error;

use crate::failure::Reply;

#[derive(rust_embed::Embed)]
#[folder = "../static"]
struct Assets;

#[get("/static/{name}")]
pub async fn serve(name: Path<String>, request: HttpRequest) -> Reply {
    let file = Assets::get(&name).ok_or(Error::NotFound)?;
    let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
    let is_cached = request.headers().get(IF_NONE_MATCH).is_some_and(|cached| *cached == *tag);
    let mut response = if is_cached { HttpResponse::NotModified() } else { HttpResponse::Ok() };
    response.insert_header((ETAG, tag)).insert_header((CACHE_CONTROL, "no-cache"));
    Ok(if is_cached { response.finish() } else { response.content_type(file.metadata.mimetype()).body(file.data) })
}
