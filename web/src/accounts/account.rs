use actix_web::web::Query;
use actix_web::{get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::secret::Secret;
use terrace_server::accounts::profile::{self, Changes, Profile};
use terrace_server::accounts::{emails, policy};
use terrace_server::sso::identities::{self, Link};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Visitor};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Notice {
    /// From the link in a letter.
    proof: Option<String>,
    sent: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Change {
    #[default]
    Profile,
    Password,
    SendProof,
    Prove,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    change: Change,
    username: Option<String>,
    email: Option<String>,
    current: Secret,
    password: Secret,
    proof: Secret,
    unlink: Option<String>,
}

#[derive(Template)]
#[template(path = "accounts/account.html")]
struct AccountPage {
    frame: Frame,
    username: String,
    email: String,
    profile: Profile,
    links: Vec<Link>,
    allows_passwords: bool,
    sends_mail: bool,
    notice: Notice,
    problem: Problem,
}

async fn render(visitor: &Visitor, notice: Notice, typed: Fields, problem: Problem) -> Reply {
    let (app, permit) = (&visitor.app, visitor.own().await?);
    let page = AccountPage {
        frame: visitor.frame("Account", None),
        username: typed.username.unwrap_or_else(|| visitor.person.name.clone()),
        email: typed.email.unwrap_or_else(|| visitor.person.email.clone()),
        profile: profile::read(app, &permit).await?,
        links: identities::list(app, &permit).await?,
        allows_passwords: policy::read(app).await?.allows_passwords,
        sends_mail: app.sends_mail(),
        notice,
        problem,
    };
    Ok(html(page.problem.status(), &page))
}

#[get("/app/settings/account")]
pub async fn show(visitor: Visitor, Query(notice): Query<Notice>) -> Reply {
    render(&visitor, notice, Fields::default(), Problem::default()).await
}

#[post("/app/settings/account")]
pub async fn save(visitor: Visitor, Form(form): Form<Fields>) -> Reply {
    let (app, permit, changes) =
        (&visitor.app, visitor.own().await?, Changes { username: form.username.clone(), email: form.email.clone() });
    let done = match (&form.unlink, &form.change) {
        (Some(provider), _) => identities::unlink(app, permit, provider).await,
        (None, Change::Profile) => profile::update(app, permit, changes).await.map(drop),
        (None, Change::Password) => {
            profile::change_password(app, permit, form.current.clone(), form.password.clone()).await
        }
        (None, Change::SendProof) => emails::ask_for_proof(app, permit).await,
        (None, Change::Prove) => emails::prove(app, permit, &form.proof).await,
    };
    match done {
        Ok(()) => Ok(redirect(format!(
            "/app/settings/account{}",
            if matches!(form.change, Change::SendProof) { "?sent" } else { "#saved" }
        ))),
        Err(error) => render(&visitor, Notice::default(), form, Problem::of(error)?).await,
    }
}
