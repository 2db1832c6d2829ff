//! Adding a connection, and authorizing it.

use actix_web::web::{Path, Query};
use actix_web::{HttpRequest, get, post};
use askama::Template;
use serde::Deserialize;
use terrace_model::forge::Service;
use terrace_model::id::ConnectionId;
use terrace_model::secret::Secret;
use terrace_server::Error;
use terrace_server::access::actions::CreateConnection;
use terrace_server::accounts::sign_in;
use terrace_server::sso::flow::Answer;
use terrace_server::vcs::connections::{self, Changes, Method, oauth};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, Item, Member, Visitor};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    pub name: String,
    pub url: String,
    pub token: Secret,
    pub username: String,
    pub key: String,
    pub secret: Secret,
    pub private_key: Secret,
    pub account: String,
    #[serde(deserialize_with = "crate::request::or_none")]
    pub pool: Option<terrace_model::id::PoolId>,
}

impl Fields {
    pub fn changes(&self) -> Changes {
        Changes {
            name: Some(self.name.clone()),
            http_url: Some(self.url.clone()),
            oauth_token_string: Some(self.token.clone()),
            username: Some(self.username.clone()),
            key: Some(self.key.clone()),
            secret: Some(self.secret.clone()),
            private_key: Some(self.private_key.clone()),
            account: Some(self.account.clone()),
            pool: Some(self.pool),
            ..Changes::default()
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Kind {
    service: Service,
    method: Method,
}

#[derive(Template)]
#[template(path = "vcs/new.html")]
struct NewPage {
    frame: Frame,
    service: Service,
    method: Method,
    callback: String,
    form: Fields,
    problem: Problem,
}

impl NewPage {
    fn methods(&self) -> impl Iterator<Item = (Method, &'static str)> {
        let all = [(Method::Token, "Token"), (Method::Oauth, "OAuth application"), (Method::App, "GitHub App")];
        all.into_iter().filter(|(method, _)| *method != Method::App || self.service.has_apps())
    }

    /// Where the credential is made, and what it must be given.
    fn directions(&self) -> (&'static str, &'static str) {
        use Service::*;
        match (self.service, self.method) {
            (Github | GithubEnterprise, Method::App) => (
                "Settings → Developer settings → GitHub Apps",
                "Contents: read; Commit statuses: write; Pull requests: write; the events Push and Pull request",
            ),
            (Github | GithubEnterprise, Method::Oauth) => ("Settings → Developer settings → OAuth Apps", ""),
            (Github | GithubEnterprise, _) => {
                ("Settings → Developer settings → Personal access tokens", "repo, admin:repo_hook")
            }
            (BitbucketHosted, Method::Oauth) => (
                "Workspace settings → OAuth consumers",
                "Account: read; Repositories: read; Pull requests: write; Webhooks: read and write",
            ),
            (BitbucketHosted, _) => (
                "Workspace settings → Access tokens, or your Atlassian account's API tokens",
                "Repositories: read; Pull requests: write; Webhooks: read and write",
            ),
            (Gitea | Forgejo, Method::Oauth) => ("Settings → Applications → Manage OAuth2 applications", ""),
            (Gitea | Forgejo, _) => {
                ("Settings → Applications", "write:repository, write:issue, read:user, read:organization")
            }
            (_, Method::Oauth) => ("Edit profile → Applications", "api"),
            _ => ("Edit profile → Access tokens", "api"),
        }
    }
}

fn render(
    member: &Member,
    request: &HttpRequest,
    Kind { service, method }: Kind,
    form: Fields,
    problem: Problem,
) -> Reply {
    member.permit.also::<CreateConnection>()?;
    let (frame, callback) = (member.frame("vcs", "New connection"), oauth::callback(&member.app().base_url(request)));
    let method = if method == Method::App && !service.has_apps() { Method::Token } else { method };
    Ok(html(problem.status(), &NewPage { frame, service, method, callback, form, problem }))
}

#[get("/app/{organization}/new-connection")]
pub async fn blank(member: Member, request: HttpRequest, Query(kind): Query<Kind>) -> Reply {
    let url = kind.service.home().unwrap_or_default().to_owned();
    render(&member, &request, kind, Fields { url, ..Fields::default() }, Problem::default())
}

#[post("/app/{organization}/new-connection")]
pub async fn create(
    member: Member,
    request: HttpRequest,
    Query(kind): Query<Kind>,
    Form(mut form): Form<Fields>,
) -> Reply {
    let changes = Changes { service_provider: Some(kind.service), ..form.changes() };
    match connections::create(member.app(), member.permit.also()?, member.app().base_url(&request), changes).await {
        Ok(connection) => Ok(redirect(member.path(format_args!("/vcs/{}", connection.id)))),
        Err(error) => {
            // What comes before an `@` may be a password.
            form.url = form.url.rsplit('@').next().unwrap_or_default().to_owned();
            render(&member, &request, kind, form, Problem::of(error)?)
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Proof {
    csrf: String,
}

/// A link and not a form, because a browser applies `form-action` to redirects too.
#[get("/app/{organization}/vcs/{id}/authorize")]
pub async fn depart(
    member: Member,
    item: Path<Item<ConnectionId>>,
    proof: Query<Proof>,
    request: HttpRequest,
) -> Reply {
    let (app, permit) = (member.app(), member.child(item.id).await?);
    if !sign_in::is_form_token(app, &member.visitor.cookie, &proof.csrf) {
        return Err(Error::Conflict("This link has expired. Open the connection's page again.".to_owned()).into());
    }
    Ok(redirect(oauth::begin(app, permit, &app.base_url(&request)).await?))
}

#[get("/app/settings/vcs-callback")]
pub async fn arrive(visitor: Visitor, answer: Query<Answer>, request: HttpRequest) -> Reply {
    let arrival = oauth::arrive(&visitor.app, &visitor.actor(), &answer).await?;
    let (id, permit) = (arrival.permit.target(), arrival.permit.on_organization()?);
    let finished = oauth::finish(&visitor.app, arrival, &answer, &visitor.app.base_url(&request)).await;
    let member = Member { visitor, permit };
    match finished {
        Ok(()) => Ok(redirect(member.path(format_args!("/vcs/{id}")))),
        Err(error) => super::connections::render(&member, id, &Default::default(), Problem::of(error)?).await,
    }
}
