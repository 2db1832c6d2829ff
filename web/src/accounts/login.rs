use actix_web::http::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use actix_web::web::Query;
use actix_web::{get, post};
use askama::Template;
use terrace_server::Error;
use terrace_server::accounts::login::{self, Request};

use crate::failure::{Reply, page, redirect};
use crate::frame::Frame;
use crate::guard::POLICY;
use crate::request::{Form, NoFields, Visitor};

#[derive(Template)]
#[template(path = "accounts/login.html")]
struct ConsentPage {
    frame: Frame,
    user: String,
}

#[get("/app/settings/authorize")]
pub async fn ask(visitor: Visitor, request: Query<Request>) -> Reply {
    // A browser applies `form-action` to the redirect that answers the form.
    let allowed = format!("form-action 'self' {}", request.destination()?.origin().ascii_serialization());
    let policy = HeaderValue::try_from(POLICY.replace("form-action 'self'", &allowed)).map_err(|_| Error::NotFound)?;
    let mut response = page(&ConsentPage { frame: visitor.frame("Log in", None), user: visitor.person.name.clone() })?;
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, policy);
    Ok(response)
}

#[post("/app/settings/authorize")]
pub async fn answer(visitor: Visitor, request: Query<Request>, _: Form<NoFields>) -> Reply {
    Ok(redirect(login::consent(&visitor.app, visitor.own().await?, &request).await?))
}
