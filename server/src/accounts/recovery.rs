//! Ways back into an account: a link that sets a new password, and one that signs in without any.

use std::net::IpAddr;
use std::time::Duration;

use serde_json::json;
use terrace_model::names;
use terrace_model::secret::Secret;

use super::token::{self, TokenKind};
use super::{emails, password, policy, profile, sign_in};
use crate::access::actions::ManageUser;
use crate::access::{Actor, Permit};
use crate::platform::mail::{self, Letter};
use crate::{App, Result, audit};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Link {
    ResetPassword,
    Enter,
}

impl Link {
    fn kind(self) -> TokenKind {
        if self == Self::Enter { TokenKind::SignInLink } else { TokenKind::PasswordReset }
    }

    fn path(self, secret: &Secret) -> Secret {
        format!("/{self}/{}", secret.expose()).into()
    }
}

const LIFETIME: Duration = Duration::from_secs(3600);

/// Returns the link's path, for an admin to hand over.
pub async fn issue(app: &App, permit: Permit<ManageUser>, link: Link) -> Result<Secret> {
    let tx = app.db.begin().await?;
    let user = super::lock(&tx, permit.target()).await?;
    let secret = token::issue_link(&tx, link.kind(), user.id, LIFETIME).await?;
    audit::record_event(&tx, permit.actor(), None, "user.issue_link", user.id, json!({"kind": link.kind()})).await?;
    tx.commit().await?;
    Ok(link.path(&secret))
}

/// Its answer is the same whether or not there is such an account. Only a verified address gets the link.
pub async fn ask_for_reset(app: &App, login: &str, from: Option<IpAddr>) -> Result<()> {
    policy::read(app).await?.require_passwords()?;
    app.throttles.stranger(from).await?;
    let Some(user) = super::by_login(app, &names::line("username", login, 254)?).await? else { return Ok(()) };
    let is_reachable = app.sends_mail() && !user.suspended && emails::is_verified(app.db.reader(), &user).await?;
    if !is_reachable || app.throttles.letter(&user.email).is_err() {
        return Ok(());
    }
    let tx = app.db.begin().await?;
    let path = Link::ResetPassword.path(&token::issue_link(&tx, TokenKind::PasswordReset, user.id, LIFETIME).await?);
    let letter = |base: &str| Letter {
        to: user.email.clone(),
        subject: "Reset your Terrace password".to_owned(),
        text: format!(
            "To choose a new password for {}, open this link within an hour:\n\n{base}{}\n\n\
             If you did not ask for it, ignore it. Your password stays as it is.\n",
            user.name,
            path.expose()
        ),
    };
    mail::post(app, &tx, letter).await?;
    let id = user.id;
    audit::record_event(&tx, &Actor::at(user, from), None, "account.ask_reset", id, json!({})).await?;
    tx.commit().await
}

/// The name of the account that the link is for.
pub async fn check(app: &App, link: Link, secret: &Secret) -> Result<String> {
    Ok(token::with_holder(app, link.kind(), secret).await?.ok_or_else(token::spent)?.1.name)
}

/// Returns a sign-in cookie. Every other browser is signed out.
pub async fn reset(app: &App, secret: &Secret, new: Secret, from: Option<IpAddr>) -> Result<Secret> {
    policy::read(app).await?.require_passwords()?;
    check(app, Link::ResetPassword, secret).await?;
    let (hash, tx) = (password::hash(new).await?, app.db.begin().await?);
    let user = token::spend_link(&tx, TokenKind::PasswordReset, secret).await?;
    profile::set_password(&tx, user.clone(), hash).await?;
    let cookie = sign_in::begin(&tx, user, from, "password reset").await?;
    tx.commit().await.map(|()| cookie)
}

/// Returns a sign-in cookie.
pub async fn enter(app: &App, secret: &Secret, from: Option<IpAddr>) -> Result<Secret> {
    let tx = app.db.begin().await?;
    let user = token::spend_link(&tx, TokenKind::SignInLink, secret).await?;
    let cookie = sign_in::begin(&tx, user, from, "sign-in link").await?;
    tx.commit().await.map(|()| cookie)
}
