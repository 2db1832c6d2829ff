//! Signing in and out, the first-run link, API tokens, and the CLIs' login.

mod first_run;
mod login;
mod sign_in;
pub mod tokens;

use actix_web::cookie::{Cookie, SameSite};
use actix_web::web::ServiceConfig;
use actix_web::{HttpRequest, HttpResponse};
use terrace_model::secret::Secret;
use terrace_server::App;
use terrace_server::accounts::sign_in::LIFETIME;

use crate::failure::redirect;
use crate::request::COOKIE;

pub fn routes(config: &mut ServiceConfig) {
    config.service((sign_in::show, sign_in::submit, sign_in::sign_out, first_run::show, first_run::submit));
    config.service((tokens::list, tokens::create, tokens::revoke, login::ask, login::answer));
}

fn signed_in(app: &App, request: &HttpRequest, token: &Secret, next: &str) -> HttpResponse {
    let cookie = Cookie::build(COOKIE, token.expose()).path("/").http_only(true).same_site(SameSite::Lax);
    let cookie =
        cookie.secure(app.base_url(request).starts_with("https:")).max_age(LIFETIME.try_into().unwrap_or_default());
    // Only our own pages, so that a link cannot send someone elsewhere after they sign in.
    let is_ours = next.starts_with("/app/") && next.bytes().all(|byte| byte.is_ascii_graphic());
    let mut response = redirect(if is_ours { next } else { "/app" });
    response.add_cookie(&cookie.finish()).ok();
    response
}
