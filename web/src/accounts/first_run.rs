use actix_web::web::{Data, Path};
use actix_web::{HttpRequest, HttpResponse, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::secret::Secret;
use terrace_server::App;
use terrace_server::accounts::{NewUser, first_run};

use crate::failure::{Problem, Reply, html};
use crate::frame::Frame;
use crate::request::Form;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    username: String,
    email: String,
    password: Secret,
}

#[derive(Template)]
#[template(path = "accounts/first_run.html")]
struct FirstRunPage {
    frame: Frame,
    form: Fields,
    problem: Problem,
}

fn render(form: Fields, problem: Problem) -> HttpResponse {
    html(problem.status(), &FirstRunPage { frame: Frame::signed_out("Welcome"), form, problem })
}

#[get("/setup/{token}")]
pub async fn show(app: Data<App>, token: Path<Secret>) -> Reply {
    first_run::check(&app, &token).await?;
    Ok(render(Fields::default(), Problem::default()))
}

#[post("/setup/{token}")]
pub async fn submit(app: Data<App>, token: Path<Secret>, request: HttpRequest, Form(form): Form<Fields>) -> Reply {
    let admin = NewUser {
        name: form.username.clone(),
        email: form.email.clone(),
        password: form.password.clone(),
        site_admin: true,
    };
    match first_run::complete(&app, &token, admin, app.address_of(&request)).await {
        Ok(cookie) => Ok(super::signed_in(&app, &request, &cookie, "")),
        Err(error) => Ok(render(form, Problem::of(error)?)),
    }
}
