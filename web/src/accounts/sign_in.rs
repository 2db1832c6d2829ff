use actix_web::cookie::Cookie;
use actix_web::web::{Data, Query};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::secret::Secret;
use terrace_server::accounts::{first_run, policy, sign_in};
use terrace_server::sso::providers::{self, Choice};
use terrace_server::{App, Error};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{COOKIE, Form, NoFields, Visitor};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    username: String,
    password: Secret,
    next: String,
}

#[derive(Template)]
#[template(path = "accounts/sign_in.html")]
struct SignInPage {
    frame: Frame,
    form: Fields,
    problem: Problem,
    has_no_users: bool,
    allows_passwords: bool,
    providers: Vec<Choice>,
}

async fn render(app: &App, form: Fields, problem: Problem) -> Reply {
    let has_no_users = first_run::is_needed(app).await?;
    let (allows_passwords, providers) = (policy::read(app).await?.allows_passwords, providers::choices(app).await?);
    let frame = Frame::signed_out("Sign in");
    Ok(html(problem.status(), &SignInPage { frame, form, problem, has_no_users, allows_passwords, providers }))
}

pub async fn refuse(app: &App, error: Error) -> Reply {
    render(app, Fields::default(), Problem::of(error)?).await
}

#[get("/sign-in")]
pub async fn show(app: Data<App>, Query(form): Query<Fields>) -> Reply {
    render(&app, form, Problem::default()).await
}

#[post("/sign-in")]
pub async fn submit(app: Data<App>, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    match sign_in::with_password(&app, &form.username, form.password.clone(), app.address_of(&request)).await {
        Ok(cookie) => Ok(super::signed_in(&app, &request, &cookie, &form.next)),
        Err(error) => render(&app, form, Problem::of(error)?).await,
    }
}

#[post("/app/settings/sign-out")]
pub async fn sign_out(visitor: Visitor, _: Form<NoFields>) -> Reply {
    sign_in::end(&visitor.app, visitor.own().await?, &visitor.cookie).await?;
    let mut response = redirect("/sign-in");
    response.add_removal_cookie(&Cookie::build(COOKIE, "").path("/").finish()).ok();
    Ok(response)
}
