//! Ways in, people's own accounts, API tokens, and the CLIs' login.

mod account;
mod first_run;
mod invitations;
mod login;
mod providers;
mod recovery;
mod sign_in;
pub mod tokens;

use std::time::Duration;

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
    config.service((
        account::show,
        account::save,
        providers::depart,
        providers::arrive,
        invitations::show,
        invitations::accept,
    ));
    config.service((recovery::ask, recovery::send, recovery::show, recovery::submit));
}

fn cookie<'a>(app: &App, request: &HttpRequest, name: &'a str, value: &'a Secret, lifetime: Duration) -> Cookie<'a> {
    let cookie = Cookie::build(name, value.expose()).path("/").http_only(true).same_site(SameSite::Lax);
    cookie.secure(app.base_url(request).starts_with("https:")).max_age(lifetime.try_into().unwrap_or_default()).finish()
}

fn signed_in(app: &App, request: &HttpRequest, token: &Secret, next: &str) -> HttpResponse {
    // Only our own pages, so that a link cannot send someone elsewhere after they sign in.
    let is_ours = ["/app/", "/invitations/"].iter().any(|ours| next.starts_with(ours))
        && next.bytes().all(|byte| byte.is_ascii_graphic());
    let mut response = redirect(if is_ours { next } else { "/app" });
    response.add_cookie(&cookie(app, request, COOKIE, token, LIFETIME)).ok();
    response
}
