use actix_web::web::{Data, Path, Query};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::secret::Secret;
use terrace_server::accounts::{policy, sign_in};
use terrace_server::members::invitations::{self, Invitation, Newcomer, Proof};
use terrace_server::sso::providers::{self, Choice};
use terrace_server::{App, Error};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Visitor};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Mailed {
    proof: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    csrf: String,
    username: String,
    password: Secret,
}

#[derive(Template)]
#[template(path = "accounts/invitation.html")]
struct InvitationPage {
    frame: Frame,
    invitation: Invitation,
    address: String,
    allows_passwords: bool,
    providers: Vec<Choice>,
    form: Fields,
    problem: Problem,
}

async fn render(app: &App, token: &Secret, request: &HttpRequest, form: Fields, problem: Problem) -> Reply {
    let visitor = Visitor::of(request).await;
    let page = InvitationPage {
        invitation: invitations::open(app, token).await?,
        frame: visitor.map_or_else(|_| Frame::signed_out("Invitation"), |visitor| visitor.frame("Invitation", None)),
        address: request.uri().path_and_query().map(ToString::to_string).unwrap_or_default(),
        allows_passwords: policy::read(app).await?.allows_passwords,
        providers: providers::choices(app).await?,
        form,
        problem,
    };
    Ok(html(page.problem.status(), &page))
}

#[get("/invitations/{token}")]
pub async fn show(app: Data<App>, token: Path<Secret>, request: HttpRequest) -> Reply {
    render(&app, &token, &request, Fields::default(), Problem::default()).await
}

#[post("/invitations/{token}")]
pub async fn accept(
    app: Data<App>,
    token: Path<Secret>,
    mailed: Query<Mailed>,
    request: HttpRequest,
    Form(form): Form<Fields>,
) -> Reply {
    let accepted = match Visitor::of(&request).await {
        Ok(visitor) if !sign_in::is_form_token(&app, &visitor.cookie, &form.csrf) => Err(Error::Forbidden),
        Ok(visitor) => {
            let joined = invitations::accept(&app, visitor.own().await?, Proof::Link(&token, &mailed.proof)).await;
            joined.map(|organization| redirect(format!("/app/{organization}/workspaces")))
        }
        Err(_) => {
            let newcomer = Newcomer {
                name: form.username.clone(),
                password: form.password.clone(),
                from: app.address_of(&request),
            };
            let cookie = invitations::accept_as_new(&app, &token, &mailed.proof, newcomer).await;
            cookie.map(|cookie| super::signed_in(&app, &request, &cookie, ""))
        }
    };
    match accepted {
        Ok(response) => Ok(response),
        Err(error) => render(&app, &token, &request, form, Problem::of(error)?).await,
    }
}
