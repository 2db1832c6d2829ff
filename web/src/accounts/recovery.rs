use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, get, post, routes};
use askama::Template;
use serde::Deserialize;
use terrace_model::secret::Secret;
use terrace_server::App;
use terrace_server::accounts::recovery::{self, Link};

use crate::failure::{Problem, Reply, html};
use crate::frame::Frame;
use crate::request::Form;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    username: String,
    password: Secret,
}

#[derive(Template)]
#[template(path = "accounts/forgot.html")]
struct AskPage {
    frame: Frame,
    sends_mail: bool,
    is_sent: bool,
    problem: Problem,
}

#[derive(Template)]
#[template(path = "accounts/link.html")]
struct LinkPage {
    frame: Frame,
    user: String,
    link: Link,
    problem: Problem,
}

fn render_ask(app: &App, is_sent: bool, problem: Problem) -> Reply {
    let frame = Frame::signed_out("Reset your password");
    Ok(html(problem.status(), &AskPage { frame, sends_mail: app.sends_mail(), is_sent, problem }))
}

#[get("/forgot-password")]
pub async fn ask(app: Data<App>) -> Reply {
    render_ask(&app, false, Problem::default())
}

#[post("/forgot-password")]
pub async fn send(app: Data<App>, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    match recovery::ask_for_reset(&app, &form.username, app.address_of(&request)).await {
        Ok(()) => render_ask(&app, true, Problem::default()),
        Err(error) => render_ask(&app, false, Problem::of(error)?),
    }
}

fn link_of(request: &HttpRequest) -> Link {
    if request.path().starts_with("/enter/") { Link::Enter } else { Link::ResetPassword }
}

async fn render_link(app: &App, link: Link, token: &Secret, problem: Problem) -> Reply {
    let (frame, user) = (Frame::signed_out("Sign in"), recovery::check(app, link, token).await?);
    Ok(html(problem.status(), &LinkPage { frame, user, link, problem }))
}

/// Only the form spends the link, so a mail scanner that opens it does no harm.
#[routes]
#[get("/enter/{token}")]
#[get("/reset-password/{token}")]
pub async fn show(app: Data<App>, token: Path<Secret>, request: HttpRequest) -> Reply {
    render_link(&app, link_of(&request), &token, Problem::default()).await
}

#[routes]
#[post("/enter/{token}")]
#[post("/reset-password/{token}")]
pub async fn submit(app: Data<App>, token: Path<Secret>, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    let (link, from) = (link_of(&request), app.address_of(&request));
    let cookie = match link {
        Link::Enter => recovery::enter(&app, &token, from).await,
        Link::ResetPassword => recovery::reset(&app, &token, form.password, from).await,
    };
    match cookie {
        Ok(cookie) => Ok(super::signed_in(&app, &request, &cookie, "")),
        Err(error) => render_link(&app, link, &token, Problem::of(error)?).await,
    }
}
