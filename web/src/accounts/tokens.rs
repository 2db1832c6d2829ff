use actix_web::web::{Path, Query};
use actix_web::{get, post};
use askama::Template;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Deserialize;
use terrace_model::id::TokenId;
use terrace_model::secret::Secret;
use terrace_server::accounts::token::{self, Token};

use crate::failure::{Problem, Reply, html, redirect};
use crate::frame::Frame;
use crate::request::{Form, NoFields, Visitor};
use crate::view::{Pager, Paging};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    description: String,
    days: Option<u16>,
}

#[derive(Template)]
#[template(path = "accounts/tokens.html")]
struct TokensPage {
    frame: Frame,
    tokens: Vec<Token>,
    pager: Pager,
    form: Fields,
    problem: Problem,
    created: Option<Secret>,
}

/// 0 is for ever.
pub fn expiry_after(days: Option<u16>) -> Option<DateTime<Utc>> {
    days.filter(|&days| days > 0).map(|days| Utc::now() + TimeDelta::days(days.into()))
}

async fn render(visitor: &Visitor, paging: &Paging, form: Fields, problem: Problem, created: Option<Secret>) -> Reply {
    let page = token::list(&visitor.app, &visitor.own().await?, paging.of(25)).await?;
    let (frame, pager) = (visitor.frame("API tokens", None), Pager::new(&page, &[]));
    Ok(html(problem.status(), &TokensPage { frame, tokens: page.items, pager, form, problem, created }))
}

#[get("/app/settings/tokens")]
pub async fn list(visitor: Visitor, paging: Query<Paging>) -> Reply {
    render(&visitor, &paging, Fields::default(), Problem::default(), None).await
}

#[post("/app/settings/tokens")]
pub async fn create(visitor: Visitor, paging: Query<Paging>, Form(form): Form<Fields>) -> Reply {
    match token::create(&visitor.app, visitor.own().await?, &form.description, expiry_after(form.days)).await {
        Ok((_, secret)) => render(&visitor, &paging, Fields::default(), Problem::default(), Some(secret)).await,
        Err(error) => render(&visitor, &paging, form, Problem::of(error)?, None).await,
    }
}

#[post("/app/settings/tokens/{id}/revoke")]
pub async fn revoke(visitor: Visitor, id: Path<TokenId>, _: Form<NoFields>) -> Reply {
    token::revoke(&visitor.app, visitor.actor().permit(&visitor.app, *id).await?).await?;
    Ok(redirect("/app/settings/tokens"))
}
